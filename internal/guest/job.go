//go:build unix

package guest

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// controlFD is where the guest finds its stream to the supervisor.
const controlFD = 3

// find answers with the command's path and, for the log, its contents.
func find(conn *wire.Conn, id int64, f *wire.Find) error {
	if err := unix.Chdir(f.Dir); err != nil {
		// No errno: this is not the command's absence.
		return errors.New("the working directory " + f.Dir + " is not in the box: " + err.Error())
	}
	found, err := lookPath(f.Name, f.Path)
	if err != nil {
		return err
	}
	program, _ := inspect(found, found)
	answer := wire.Message{Run: id, Found: (*wire.Found)(&program)}
	fd, err := unix.Open(found, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return conn.Send(answer) // it can be run but not read
	}
	file := os.NewFile(uintptr(fd), found)
	defer file.Close()
	return conn.Send(answer, file)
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

// job is a command, as the leader of its session sees it.
type job struct {
	pid      int
	terminal *os.File
	// ownSession says that the command leads a session itself.
	ownSession bool
}

// streams returns the command's stdin, stdout and stderr.
func (j *job) streams(s *wire.Spawn, pipes []*os.File) (fds []uintptr, err error) {
	for _, onTerminal := range s.OnTerminal {
		file := j.terminal
		if !onTerminal && len(pipes) > 0 {
			file, pipes = pipes[0], pipes[1:]
		}
		if file == nil {
			return nil, errors.New("a standard stream is missing")
		}
		fds = append(fds, file.Fd())
	}
	return fds, nil
}

type forkExec func(path string, argv []string, attr *syscall.ProcAttr) (pid int, err error)

func (j *job) start(fork forkExec, s *wire.Spawn, streams []uintptr) (err error) {
	attr := &syscall.ProcAttr{Dir: s.Dir, Env: s.Env, Files: streams, Sys: &syscall.SysProcAttr{Setpgid: !j.ownSession, Setsid: j.ownSession}}
	if s.Foreground && j.terminal != nil {
		attr.Sys.Foreground, attr.Sys.Ctty = true, int(j.terminal.Fd())
	}
	j.pid, err = fork(s.Path, s.Argv, attr)
	if errors.Is(err, unix.ENOEXEC) && !isBinary(s.Path) {
		// A script with no #! line, which a shell would run too.
		j.pid, err = fork("/bin/sh", append([]string{"sh", s.Path}, s.Argv[1:]...), attr)
	}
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

// news is the message for a change in a command's state.
func news(status unix.WaitStatus) wire.Message {
	switch {
	case status.Exited():
		return wire.Message{Exited: &wire.Exited{Code: status.ExitStatus()}}
	case status.Signaled():
		return wire.Message{Exited: &wire.Exited{Signal: int(status.Signal())}}
	}
	// On macOS, Go's Stopped and StopSignal take SIGSTOP for a resumption.
	return wire.Message{Stopped: &wire.Stopped{Signal: int(status >> 8 & 0xff)}}
}

func (j *job) signal(s *wire.Signal) {
	pid, sig := j.pid, unix.Signal(s.Number)
	if group, err := unix.Getpgid(pid); err == nil && group > 1 && s.To != wire.Command {
		pid = -group
		if s.To == wire.Foreground && j.terminal != nil {
			j.giveTerminal(group)
		}
	}
	if j.ownSession && sig == unix.SIGTSTP {
		sig = unix.SIGSTOP // the kernel would drop the other
	}
	_ = unix.Kill(pid, sig)
}

func failed(err error) *wire.Failed {
	f := &wire.Failed{Cause: err.Error()}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		f.Errno = int(errno)
	}
	return f
}

func otherProtocol(s *wire.Setup) error {
	return fmt.Errorf("the guest speaks protocol %d and the supervisor %d", wire.Version, s.Version)
}

// step names the part of the work that err, if any, came from.
func step(what string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}
