// Package detach starts this program again in the background, and waits until it
// says that it is ready. Until then, what it writes to stderr is passed on.
package detach

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

// Start runs a program in a session of its own, which must call Ready or end.
// The status is what it ended with, or 0 if it is ready.
func Start(program, dir string, args, env []string, stderr io.Writer) (status int, err error) {
	// Whatever the caller's shell left open must not be held for hours.
	if err := sys.CloseOnExecFrom(3); err != nil {
		return 0, err
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, env, sys.Session()
	word, wordErr := cmd.StdoutPipe()
	notes, notesErr := cmd.StderrPipe()
	if err := errors.Join(wordErr, notesErr); err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	_, _ = io.Copy(stderr, notes)
	if n, _ := word.Read(make([]byte, 1)); n == 1 {
		go cmd.Wait() //nolint:errcheck // it is on its own now, and only has to be reaped
		return 0, nil
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() < 0 {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}

// Ready lets the starter go on, and lets go of all that this process had from
// it. It fails if the starter has given up.
func Ready() error {
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(null)
	_, err = os.Stdout.Write([]byte{'\n'})
	return errors.Join(err, unix.Dup2(null, 1), unix.Dup2(null, 2), os.Chdir("/"))
}
