package container

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/clone"
	"cordon/internal/freeze"
	"cordon/internal/wire"
)

// process is a container's first process, seen from the host. Nil stands for one
// that cannot be seen.
type process struct{ pid, fd int }

// findLocal looks for it by its arguments, which hold a name that was never used
// before. To ask the engine would take another call.
func findLocal(l launch) *process {
	want := l.entrypoint() + "\x00" + wire.ContainerArg + "\x00" + l.name + "\x00"
	is := func(pid int) bool { return clone.ReadProc(strconv.Itoa(pid)+"/cmdline") == want }
	for _, pid := range processes() {
		if !is(pid) || !strings.HasSuffix(clone.Field(clone.ReadProc(strconv.Itoa(pid)+"/status"), "NSpid"), "\t1") {
			continue
		}
		if fd, err := unix.PidfdOpen(pid, 0); err == nil && is(pid) {
			return &process{pid, fd}
		} else if err == nil {
			_ = unix.Close(fd)
		}
	}
	return nil
}

func (p *process) id() int {
	if p == nil {
		return 0
	}
	return p.pid
}

func (p *process) name() string { return strconv.Itoa(p.pid) }

// facts reads them from the host's kernel. What that keeps from the supervisor is
// taken from what the process said of itself.
func (p *process) facts(said facts) facts {
	f := factsOf(p.name())
	if f.Unprivileged = said.Unprivileged; len(f.Namespaces) == 0 {
		f.Namespaces = said.Namespaces
	}
	return f
}

// kill reports whether the process has ended, and with it all in the container.
func (p *process) kill() bool {
	if p == nil {
		return false
	}
	if err := unix.PidfdSendSignal(p.fd, unix.SIGKILL, nil, 0); err != nil && !errors.Is(err, unix.ESRCH) {
		return false
	}
	for began := time.Now(); time.Since(began) < patience; {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.fd), Events: unix.POLLIN}}, 1000); n > 0 {
			return true
		}
	}
	return false
}

func (p *process) pause() (resume func(), processes int, err error) {
	if p == nil || unix.PidfdSendSignal(p.fd, 0, nil, 0) != nil {
		return nil, 0, errors.ErrUnsupported
	}
	return freeze.Namespace(p.pid)
}

func (p *process) release() {
	if p != nil {
		_ = unix.Close(p.fd)
	}
}

// ownUlimits gives a container no more than cordon has. Podman's defaults are
// higher, and fail where not even root may raise a limit.
func ownUlimits() (args []string) {
	const podmans = 1 << 20
	add := func(name string, resource int, most uint64) {
		var l unix.Rlimit
		if unix.Getrlimit(resource, &l) == nil {
			args = append(args, fmt.Sprintf("--ulimit=%s=%d:%[2]d", name, min(l.Max, most)))
		}
	}
	add("nofile", unix.RLIMIT_NOFILE, podmans)
	// Podman lowers its own to this.
	pids, _ := strconv.ParseUint(clone.ReadProc("sys/kernel/pid_max"), 10, 64)
	add("nproc", unix.RLIMIT_NPROC, min(cmp.Or(pids, podmans), podmans))
	return args
}
