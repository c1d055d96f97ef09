package native

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/apparmor"
	"cordon/internal/backend/native/clone"
	"cordon/internal/fault"
	"cordon/internal/mountinfo"
	"cordon/internal/wire"
)

// orLandlock ends each fix that needs more rights than the user may have.
const orLandlock = "\nor use --backend landlock, which needs no namespaces and is weaker; `cordon doctor` says how"

const containerFix = `start the container with
  docker run --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined ...
  podman run --security-opt unmask=ALL ...` + orLandlock

// diagnoseStart explains why the namespaces could not be made. setting reads a
// file beneath /proc.
func diagnoseStart(err error, setting func(string) string) error {
	const cannot = "cannot make the box's namespaces: "
	switch {
	case setting("sys/user/max_user_namespaces") == "0":
		return fault.New(cannot + "user namespaces are switched off on this machine").
			Hint("as root: sysctl -w user.max_user_namespaces=15000" + orLandlock)
	case errors.Is(err, unix.ENOSPC):
		return fault.New(cannot + "the limit on their number or nesting is reached").
			Hint("as root, raise the limits that `sysctl user` lists" + orLandlock)
	case errors.Is(err, unix.EAGAIN):
		return fault.New("cannot start the box: a limit on processes is reached").
			Hint("end some of yours, or raise `ulimit -u` or the pids.max of cordon's cgroup")
	case !errors.Is(err, os.ErrPermission) && !errors.Is(err, unix.ENOSYS):
		return fault.New(cannot+"%w", err).Hint("`cordon doctor` lists the backends that this machine has")
	case os.Getenv("CORDON_BOX") != "":
		return fault.New(cannot + "this is already a box, and by policy a box allows no new ones").
			Hint("run the command as it is, or run cordon outside")
	case setting("sys/kernel/unprivileged_userns_clone") == "0":
		return fault.New(cannot + "this machine keeps user namespaces for root").
			Hint("as root: sysctl -w kernel.unprivileged_userns_clone=1" + orLandlock)
	case clone.Field(setting("self/status"), "Seccomp") == "2":
		return fault.New(cannot+"a seccomp filter around cordon forbids them, as a container's does (%w)", err).Hint(containerFix)
	case appArmorRestricts(setting):
		return appArmorError()
	}
	return fault.New(cannot+"%w", err).Hint("a chroot or a security module forbids user namespaces; in a container,\n" + containerFix)
}

// diagnoseSetup explains why a guest that has its namespaces could not use them.
func diagnoseSetup(f *wire.Failed, mounts mountinfo.Table, setting func(string) string) error {
	plain := fault.New("cannot build the box: %w", f).Hint("`cordon run --plan` lists what a box would be given, and `cordon doctor` tries each layer")
	switch errno := unix.Errno(f.Errno); {
	case errno == unix.ENOSPC || errno == unix.EDQUOT:
		return plain.Hint("free some disk space; `cordon gc` removes old boxes")
	case errno == unix.ENOSYS:
		return plain.Hint("cordon needs Linux 5.12 or later")
	case !errors.Is(errno, os.ErrPermission):
		return plain
	case strings.HasPrefix(f.Cause, "mounting /proc") && mounts.Beneath("/proc") != "":
		return fault.New("cannot give the box its own /proc: parts of this one are masked, as in a container, so the kernel refuses a new one").
			Hint(containerFix)
	case !strings.HasPrefix(f.Cause, "making the box's root"):
		return plain
	case appArmorRestricts(setting):
		return appArmorError()
	}
	return plain.Hint("a security module forbids mounts in user namespaces; in a container,\n" + containerFix)
}

func appArmorRestricts(setting func(string) string) bool {
	return setting("sys/kernel/apparmor_restrict_unprivileged_userns") == "1"
}

func appArmorError() error {
	self, _ := os.Executable()
	profile := apparmor.Profile("cordon", self)
	return fault.New("AppArmor keeps this program from using user namespaces (kernel.apparmor_restrict_unprivileged_userns is 1)").
		Hint("allow them for this one binary. Save this as /etc/apparmor.d/cordon:\n%s\nthen run: sudo apparmor_parser -r /etc/apparmor.d/cordon"+orLandlock, profile)
}
