package guest

import (
	"errors"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// find answers with the command's path and, for the log, its contents.
func (g *guest) find(f *wire.Find) error {
	if err := unix.Chdir(f.Dir); err != nil {
		// No errno: this is not the command's absence.
		return errors.New("the working directory " + f.Dir + " is not in the box: " + err.Error())
	}
	found, err := lookPath(f.Name, f.Path)
	if err != nil {
		return err
	}
	answer := wire.Message{Found: &wire.Found{Path: found}}
	fd, err := unix.Open(found, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return g.conn.Send(answer) // it can be run but not read
	}
	file := os.NewFile(uintptr(fd), found)
	defer file.Close()
	return g.conn.Send(answer, file)
}

func lookPath(name, dirs string) (string, error) {
	if strings.Contains(name, "/") {
		return name, runnable(name)
	}
	var failure error = unix.ENOENT
	for dir := range strings.SplitSeq(dirs, ":") {
		candidate := path.Join(dir, name)
		err := runnable(candidate)
		if err == nil {
			return candidate, nil
		}
		if errors.Is(err, unix.EACCES) && unix.Access(candidate, unix.F_OK) == nil {
			failure = err
		}
	}
	return "", failure
}

func runnable(name string) error {
	var st unix.Stat_t
	if err := unix.Stat(name, &st); err != nil {
		return err
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return unix.Access(name, unix.X_OK)
	case unix.S_IFDIR:
		return unix.EISDIR
	}
	return unix.EACCES
}

// openTerminal makes a new terminal the guest's controlling one. The command
// then runs as a job in the guest's session, as under a shell: the kernel
// would not let Ctrl-Z stop a command that led a session of its own.
func (g *guest) openTerminal() error {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return step("opening a terminal", err)
	}
	master := os.NewFile(uintptr(fd), "terminal")
	defer master.Close()
	if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
		return step("unlocking the terminal", err)
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return step("opening the terminal's other side", errno)
	}
	g.terminal = os.NewFile(peer, "terminal")
	if err := unix.IoctlSetInt(int(peer), unix.TIOCSCTTY, 0); err != nil {
		return step("taking the terminal", err)
	}
	return g.conn.Send(wire.Message{Terminal: &wire.Terminal{}}, master)
}

func (g *guest) spawn(s *wire.Spawn, pipes []*os.File) error {
	attr := &syscall.ProcAttr{Dir: s.Dir, Env: s.Env, Sys: &syscall.SysProcAttr{Setpgid: true}}
	for _, onTerminal := range s.OnTerminal {
		file := g.terminal
		if !onTerminal && len(pipes) > 0 {
			file, pipes = pipes[0], pipes[1:]
		}
		if file == nil {
			return errors.New("a standard stream is missing")
		}
		attr.Files = append(attr.Files, file.Fd())
	}
	if s.Foreground {
		attr.Sys.Foreground, attr.Sys.Ctty = true, int(g.terminal.Fd())
	}
	pid, err := syscall.ForkExec(s.Path, s.Argv, attr)
	if errors.Is(err, unix.ENOEXEC) && !isBinary(s.Path) {
		// A script with no #! line, which a shell would run too.
		pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", s.Path}, s.Argv[1:]...), attr)
	}
	if err != nil {
		return err
	}
	g.command = pid
	err = g.conn.Send(wire.Message{Started: &wire.Started{}})
	if s.DeadlineMS > 0 {
		time.AfterFunc(time.Duration(s.DeadlineMS)*time.Millisecond, killAll)
	}
	go g.reap()
	return err
}

func isBinary(name string) bool {
	f, err := os.Open(name)
	if err != nil {
		return true
	}
	defer f.Close()
	head := make([]byte, 80)
	n, _ := f.Read(head)
	return strings.Contains(string(head[:n]), "\x00")
}

func killAll() { _ = unix.Kill(-1, unix.SIGKILL) }

// reap collects orphans until the command ends, then ends all the rest.
func (g *guest) reap() {
	var exited wire.Exited
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WALL, nil)
		switch {
		case errors.Is(err, unix.ECHILD):
			g.mender.finish()
			_ = g.conn.Send(wire.Message{Exited: &exited})
			return
		case pid != g.command:
		case status.Stopped():
			_ = g.conn.Send(wire.Message{Stopped: &wire.Stopped{Signal: int(status.StopSignal())}})
		case status.Signaled():
			exited.Signal = int(status.Signal())
			killAll()
		default:
			exited.Code = status.ExitStatus()
			killAll()
		}
	}
}

func (g *guest) signal(s *wire.Signal) {
	if g.command == 0 {
		return
	}
	pid := g.command
	if s.To == wire.Everyone {
		pid = -1
	} else if group, err := unix.Getpgid(pid); err == nil && group > 1 && s.To != wire.Command {
		pid = -group
		if s.To == wire.Foreground && g.terminal != nil {
			g.giveTerminal(group)
		}
	}
	_ = unix.Kill(pid, unix.Signal(s.Number))
}

// giveTerminal is tcsetpgrp, which a background process may call only while
// it blocks SIGTTOU.
func (g *guest) giveTerminal(group int) {
	var block, old unix.Sigset_t
	block.Val[0] = 1 << (unix.SIGTTOU - 1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &block, &old)
	_ = unix.IoctlSetPointerInt(int(g.terminal.Fd()), unix.TIOCSPGRP, group)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
}
