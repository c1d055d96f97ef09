package cli

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"cordon/internal/hostpath"
)

// page calls write with stdout or, on a terminal, with the user's pager. A
// reader who quits the pager early is not an error.
func (a *app) page(wanted bool, write func(*bufio.Writer) error) error {
	buffered := func(to io.Writer) error {
		out := bufio.NewWriterSize(to, 64<<10)
		if err := write(out); err != nil {
			return err
		}
		return out.Flush()
	}
	if !wanted || !isTerminal(a.stdout) {
		return buffered(a.stdout)
	}
	pager, err := pagerCommand()
	if err != nil {
		return err
	} else if pager == "" {
		return buffered(a.stdout)
	}
	env, err := hostpath.Environ(pager)
	if err != nil {
		return err
	}
	cmd := exec.Command("/bin/sh", "-c", pager)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", env, a.stdout.file(), a.stderr.file()
	if _, set := os.LookupEnv("LESS"); !set {
		cmd.Env = append(cmd.Env, "LESS=FRX") // as git: colours, and no paging of one screen
	}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	// Ctrl-C is the pager's, which must not be left behind on the terminal.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	if err := cmd.Start(); err != nil {
		return err
	}
	err = buffered(pipe)
	_ = pipe.Close() // the write has reported any failure
	const notFound = 127
	if cmd.Wait() != nil && cmd.ProcessState.ExitCode() == notFound {
		return buffered(a.stdout)
	}
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

func pagerCommand() (string, error) {
	for _, name := range []string{"CORDON_PAGER", "PAGER"} {
		if pager, set := os.LookupEnv(name); set {
			return pager, hostpath.CheckCommand(name)
		}
	}
	if _, err := hostpath.Find("less"); err == nil && !dumbTerminal() {
		return "less", nil
	}
	return "", nil
}
