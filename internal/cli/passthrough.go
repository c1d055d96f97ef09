package cli

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"os/signal"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/hook"
	"cordon/internal/sys/unix"
)

// passthroughCommand does what the hook cannot: wait for a person. A harness
// runs the command of a hook that times out, but only ends a command that does.
func (a *app) passthroughCommand() *cobra.Command {
	var project, from string
	cmd := &cobra.Command{
		Use:         hook.HostCommand + " [flags] [--] PROGRAM [ARG...]",
		Short:       "Apply the exec rules to a program of hook.passthrough, log it, and run it on the host",
		Example:     "  cordon passthrough --project ~/src/app --from claude -- gh pr list",
		Hidden:      true,
		Args:        cobra.MinimumNArgs(1),
		Annotations: map[string]string{runsCommand: "yes"},
		RunE:        func(_ *cobra.Command, argv []string) error { return a.passthrough(project, from, argv) },
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.StringVar(&project, "project", "", "a `DIR` of the project (default: the working directory)")
	f.StringVar(&from, "from", "", "the `HARNESS` that asks, for the log")
	return cmd
}

func (a *app) passthrough(project, from string, argv []string) error {
	if box.Inside() {
		return fault.New("this is inside a box, from which by policy nothing runs on the host").Hint("run the command by itself")
	}
	dir, err := workingDir()
	if err != nil {
		return err
	}
	b, err := a.harnessBox(project, dir)
	if err == nil {
		err = b.Usable()
	}
	if err != nil {
		return err
	}
	path, err := b.HostProgram(argv[0])
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		a.notef("%s: command not found", argv[0])
		return exitStatus(box.StatusNotFound)
	} else if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
	refused, err := b.ClearPassthrough(ctx, from, path, argv)
	interrupted := context.Cause(ctx)
	switch stop(); {
	case err != nil:
		return err
	case refused != nil:
		a.note(refused.String() + "; " + refused.Remedy)
	case interrupted != nil:
		return interrupted
	default:
		a.notef("%s: %v", argv[0], unix.Exec(path, argv, b.HostEnviron()))
	}
	return exitStatus(box.StatusNotRunnable)
}
