package guest

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// openTerminal gives a run a new terminal. Its command will be a job in a
// session that another process leads, as under a shell: the kernel would not let
// Ctrl-Z stop a command that led a session of its own. The guest leads the first
// run's. Any later one needs a process for the purpose.
func (g *guest) openTerminal(id int64) error {
	master, terminal, err := g.terminal()
	if err != nil {
		return err
	}
	defer master.Close()
	g.runs.Lock()
	defer g.runs.Unlock()
	r := g.runs.get(id)
	r.terminal, r.needsLeader = terminal, g.runs.spawned > 0 || g.runs.hasTerminal
	if !r.needsLeader {
		if err := unix.IoctlSetInt(int(terminal.Fd()), unix.TIOCSCTTY, 0); err != nil {
			return step("taking the terminal", err)
		}
		g.runs.hasTerminal = true
	}
	return g.conn.Send(wire.Message{Run: id, Terminal: &wire.Terminal{}}, master)
}

// newTerminal opens both sides of a pseudo-terminal. The master does not block.
func newTerminal() (master, terminal *os.File, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, step("opening a terminal", err)
	}
	master = os.NewFile(uintptr(fd), "terminal")
	if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
		_ = master.Close()
		return nil, nil, step("unlocking the terminal", err)
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		_ = master.Close()
		return nil, nil, step("opening the terminal's other side", errno)
	}
	return master, os.NewFile(peer, "terminal"), nil
}

// giveTerminal is tcsetpgrp, which a background process may call only while
// it blocks SIGTTOU.
func (j *job) giveTerminal(group int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var block, old unix.Sigset_t
	block.Val[0] = 1 << (unix.SIGTTOU - 1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &block, &old)
	_ = unix.IoctlSetPointerInt(int(j.terminal.Fd()), unix.TIOCSPGRP, group)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
}
