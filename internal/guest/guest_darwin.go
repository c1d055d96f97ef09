package guest

import (
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/guard"
	"cordon/internal/wire"
)

func init() {
	switch {
	case len(os.Args) == 2 && os.Args[1] == BeltedName:
		// Caught and not ignored, since the commands would inherit that.
		signal.Notify(make(chan os.Signal, 1), terminalSignals()...)
		ServeBelted(os.Args[0])
	case len(os.Args) == 1 && os.Args[0] == leaderName:
		lead()
	default:
		return
	}
	unix.Exit(0)
}

func terminalSignals() []os.Signal {
	return []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU}
}

func socketpair() ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(pair[0])
		unix.CloseOnExec(pair[1])
	}
	return pair, err
}

// stepUp keeps the leader's descriptors from the command.
func stepUp() {
	for fd := controlFD; fd <= leaderStreams+2; fd++ {
		unix.CloseOnExec(fd)
	}
}

// stepBack leaves the streams and the signals to the command.
func stepBack() {
	signal.Ignore(terminalSignals()...)
	for fd := leaderStreams; fd <= leaderStreams+2; fd++ {
		_ = unix.Close(fd)
	}
}

// giveTerminal is tcsetpgrp, for a leader, which ignores SIGTTOU.
func (j *job) giveTerminal(group int) {
	_ = unix.IoctlSetPointerInt(int(j.terminal.Fd()), unix.TIOCSPGRP, group)
}

// newTerminal opens both sides of a pseudo-terminal. The master does not block.
func newTerminal() (master, terminal *os.File, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Open("/dev/ptmx", flags, 0)
	if err != nil {
		return nil, nil, step("opening a terminal", err)
	}
	peer, err := openPeer(fd, flags)
	if err != nil {
		_ = unix.Close(fd)
		return nil, nil, step("opening the terminal's other side", err)
	}
	_ = unix.SetNonblock(fd, true) // it fails only for a bad descriptor
	return os.NewFile(uintptr(fd), "terminal"), os.NewFile(uintptr(peer), "terminal"), nil
}

// openPeer is grantpt, unlockpt, ptsname and open.
func openPeer(master, flags int) (int, error) {
	var name [128]byte
	for _, request := range []uintptr{unix.TIOCPTYGRANT, unix.TIOCPTYUNLK, unix.TIOCPTYGNAME} {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), request, uintptr(unsafe.Pointer(&name))); errno != 0 {
			return -1, errno
		}
	}
	return unix.Open(unix.ByteSliceToString(name[:]), flags, 0)
}

// inspect describes the program that is found at name, and was called given.
func inspect(name, given string) (wire.Program, error) {
	p := wire.Program{Path: given}
	file, err := filepath.Abs(name)
	if err == nil {
		p.File, err = filepath.EvalSymlinks(file)
	}
	if f, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0); err == nil {
		defer f.Close()
		head, _ := io.ReadAll(io.LimitReader(f, guard.HeadSize))
		p.Interpreter = guard.Interpreter(head)
	}
	return p, err
}
