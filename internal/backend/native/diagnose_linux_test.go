package native

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/wire"
)

func TestEveryFailureToStartHasANextStep(t *testing.T) {
	unset := func(string) string { return "" }
	for _, errno := range []unix.Errno{unix.EAGAIN, unix.EINVAL, unix.ENOENT, unix.EACCES} {
		for _, err := range []error{diagnoseStart(errno, unset), diagnoseSetup(&wire.Failed{Cause: "mounting /a", Errno: int(errno)}, nil, unset)} {
			if fault.HintOf(err) == "" {
				t.Errorf("%v: %v", errno, err)
			}
		}
	}
}

func TestARestrictedMachineGetsItsOwnFix(t *testing.T) {
	t.Setenv("CORDON_BOX", "")
	self, _ := os.Executable()
	only := func(name, value string) func(string) string {
		return func(asked string) string { return map[string]string{name: value}[asked] }
	}
	ubuntu := only("sys/kernel/apparmor_restrict_unprivileged_userns", "1")
	noMounts := &wire.Failed{Cause: "making the box's root: permission denied", Errno: int(unix.EACCES)}
	for want, err := range map[string]error{
		`profile cordon "` + self + `"`: diagnoseStart(unix.EPERM, ubuntu),
		"  userns,":                     diagnoseSetup(noMounts, nil, ubuntu),
		"apparmor=unconfined":           diagnoseSetup(noMounts, nil, only("", "")),
		"seccomp=unconfined":            diagnoseStart(unix.EPERM, only("self/status", "\nSeccomp:\t2\n")),
		"unprivileged_userns_clone=1":   diagnoseStart(unix.EPERM, only("sys/kernel/unprivileged_userns_clone", "0")),
		"cordon gc":                     diagnoseSetup(&wire.Failed{Errno: int(unix.ENOSPC)}, nil, ubuntu),
	} {
		if hint := fault.HintOf(err); !strings.Contains(hint, want) {
			t.Errorf("%v: want %q in %q", err, want, hint)
		} else if offers := strings.Contains(hint, "--backend landlock"); offers != (want != "cordon gc") {
			t.Errorf("%v: offers the landlock backend: %v", err, offers)
		}
	}
}
