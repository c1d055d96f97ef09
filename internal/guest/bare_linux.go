package guest

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// BareName is the only argument of a process that is to become a guest with no
// box around it. That serves one run, among the user's other processes.
const BareName = "cordon-host"

// bare is set, before anything else happens, in such a guest.
var bare bool

// setUpBare readies a guest that builds nothing.
func (g *guest) setUpBare(s *wire.Setup) error {
	if walled {
		return g.setUpWalled(s)
	}
	if err := adoptOrphans(); err != nil {
		return err
	}
	g.reserveThreads()
	listener, err := listenTo(execFilter())
	watching := err == nil
	if watching {
		g.mender.execs.watch(&s.Watch)
		g.mender.start(listener)
	} else if !errors.Is(err, unix.EBUSY) { // an outer sandbox holds the listener
		return step("installing the seccomp filter", err)
	}
	g.ready = true
	return g.conn.Send(wire.Message{Ready: &wire.Ready{Knocks: watching}})
}

// adoptOrphans also keeps them from gaining a user that the guest could not kill.
func adoptOrphans() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return step("adopting the run's orphans", err)
	}
	return step("setting no_new_privs", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// execFilter holds exec calls, and refuses nothing.
func execFilter() (p program) {
	const number, arch = 0, 4 // in struct seccomp_data
	p.load(arch)
	p.unless(auditArch, allow)
	p.load(number)
	p.oneOf(execCalls(), notify)
	p.answer(allow)
	return p
}

// ignoreTerminal keeps a session's leader alive through the signals that are meant
// for its command. It comes after the fork, since an ignored signal is inherited.
func ignoreTerminal() {
	ignore(unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
}

func ignore(signals ...unix.Signal) {
	action := [4]uint64{1} // struct sigaction
	const maskSize = 8
	for _, sig := range signals {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
	}
}

// hasChildren reports whether any process of the run is left. Unlike a walk of
// /proc, it cannot miss one that keeps forking.
func hasChildren() bool {
	err := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil)
	return !errors.Is(err, unix.ECHILD)
}

// sharesRoot reports whether the process at a path in /proc sees files as the
// guest does. Outside a box, it may have entered a container.
func sharesRoot(proc string) bool {
	var theirs, own unix.Statx_t
	const want = unix.STATX_INO | unix.STATX_MNT_ID
	if unix.Statx(unix.AT_FDCWD, proc+"/root", 0, want, &theirs) != nil || unix.Statx(unix.AT_FDCWD, "/", 0, want, &own) != nil {
		return true
	}
	return theirs.Mnt_id == own.Mnt_id && theirs.Ino == own.Ino
}
