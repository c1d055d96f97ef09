package native

import (
	"math"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/guest"
	"cordon/internal/wire"
)

// Spare is a guest that was started before anything was known of its run. Making
// namespaces and starting Go take longer than all that the supervisor does first.
// One that is never taken ends with the supervisor.
type Spare struct{ started chan *process }

// StartSpare starts a guest in the background.
func StartSpare() *Spare {
	s := &Spare{started: make(chan *process, 1)}
	go func() {
		g, _ := start(nil) // a failure comes again, where it can be reported
		s.started <- g
		close(s.started)
	}()
	return s
}

// take returns the guest, once, if it fits. One that does not is ended.
func (s *Spare) take(fits bool) *process {
	if s == nil {
		return nil
	}
	g := <-s.started
	if g == nil || fits {
		return g
	}
	g.Kill()
	_ = unix.Close(g.socket)
	return nil
}

// start starts a guest, in a version 2 cgroup if that is not nil.
func start(cgroup *os.File) (*process, error) {
	// Whatever the caller's shell left open must not reach the guest.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, fault.New("cannot close inherited descriptors: %w", err).Hint("cordon needs Linux 5.12 or later")
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(pair[1])
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(null)

	attr := &syscall.SysProcAttr{
		// Go borrows the parent's memory until exec for every child but one in
		// a new user namespace, which waits for the parent to map its ids. A
		// real fork costs milliseconds, so the ids are mapped after exec: the
		// guest does nothing before it is asked to.
		Cloneflags: unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
			unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWNET,
		Setsid:    true,
		Pdeathsig: unix.SIGKILL,
		// What set-up needs must be ambient to outlast exec. An overlay keeps
		// the capabilities of its maker, and uses them to copy files up.
		AmbientCaps: []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_SETUID, unix.CAP_SETGID,
			unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_CHOWN, unix.CAP_SETFCAP,
		},
	}
	if cgroup != nil {
		attr.UseCgroupFD, attr.CgroupFD = true, int(cgroup.Fd())
	}
	g := &process{}
	g.pid, err = syscall.ForkExec("/proc/self/exe", []string{guest.Name}, &syscall.ProcAttr{
		// A fixed GOMAXPROCS keeps the guest's threads few on any machine.
		Env:   []string{"GOMAXPROCS=4"},
		Files: []uintptr{uintptr(null), uintptr(null), uintptr(null), uintptr(pair[1])},
		Sys:   attr,
	})
	if err == nil {
		if err = mapIDs(g.pid); err != nil {
			g.Kill()
		}
	}
	if err != nil {
		_ = unix.Close(pair[0])
		return nil, diagnoseStart(err, readSetting)
	}
	g.socket, g.conn = pair[0], wire.NewConn(wire.NewUnix(pair[0]))
	return g, nil
}
