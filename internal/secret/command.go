package secret

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"cordon/internal/hostpath"
)

// patience leaves a person time to unlock a keyring or a password manager.
const patience = 2 * time.Minute

// runCommand returns the value that a line of shell prints. It runs in dir and
// not in the project, whose files must have no say in what runs on the host.
// Standard input is the box's, so a password manager asks at the terminal.
func runCommand(line, dir string) (string, error) {
	env, err := hostpath.Environ(line)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, os.Stderr
	out, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	// The shell's children outlive it, and may keep the pipe open.
	defer context.AfterFunc(ctx, func() { _ = out.Close() })()
	value, readErr := ReadValue(out)
	_ = out.Close()
	switch err := cmd.Wait(); {
	case ctx.Err() != nil:
		return "", fmt.Errorf("it took over %v", patience)
	case err != nil && !errors.Is(readErr, errTooLong):
		return "", fmt.Errorf("it failed (%w)", err)
	}
	return value, readErr
}
