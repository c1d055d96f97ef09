package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/shim"
	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

// containFlags are those of contain, but for --box.
type containFlags struct {
	project, from, shim string
	cwdTo               int // zero for none
}

func (a *app) containCommand() *cobra.Command {
	var flags containFlags
	cmd := &cobra.Command{
		Use:   "contain [flags] [--] COMMAND [ARG...]",
		Short: "Run one command of a harness that stays on the host",
		Long: `Run a command in the project's warm box for a harness, and bring that up if need
be. The box writes through to the project, but for git's hooks and configuration
and the held paths. Hooks and shims call this. The exit status is as for run.`,
		Example:     "  cordon contain --project ~/src/app -- bash -c 'make test'",
		Hidden:      true,
		Annotations: map[string]string{runsCommand: "yes"},
		RunE: func(cmd *cobra.Command, argv []string) error {
			if len(argv) == 0 || argv[0] == "" {
				return fault.Usage("there is no command to run")
			}
			if cmd.Flags().Changed("cwd-to") {
				mode, err := unix.FcntlInt(uintptr(flags.cwdTo), unix.F_GETFL, 0)
				if flags.cwdTo < 3 || flags.cwdTo > 9 || err != nil || mode&unix.O_ACCMODE == unix.O_RDONLY || !inherited(flags.cwdTo) {
					return fault.Usage("--cwd-to %d: that is no descriptor from 3 to 9 that is open for writing", flags.cwdTo)
				}
			}
			if box.Inside() {
				return a.runHere(argv, flags.cwdTo)
			}
			return a.contain(argv, flags)
		},
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.VarP(one(&a.flags.Run.Box, "NAME"), "box", "b", `the box to use (default "harness")`)
	f.StringVar(&flags.project, "project", "", "a `DIR` of the project (default: the working directory)")
	f.StringVar(&flags.from, "from", "", "the `HARNESS` that asks, for the log")
	f.StringVar(&flags.shim, "shim", "", "the `PATH` of the shim that asks, which the box must not be able to change")
	f.IntVar(&flags.cwdTo, "cwd-to", 0, "write the shell's last working directory to descriptor `FD`, if it is in the project")
	return cmd
}

// inherited tells a descriptor of the caller's from one that the runtime opened.
func inherited(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}

func (a *app) contain(argv []string, flags containFlags) error {
	dir, err := workingDir()
	if err != nil {
		return err
	}
	c := box.Contained{Argv: argv, From: flags.from, Signals: true, Streams: a.handOver()}
	if flags.cwdTo != 0 {
		c.FinalDir = func(dir string) { fmt.Fprintln(os.NewFile(uintptr(flags.cwdTo), "--cwd-to"), dir) }
	}
	var b *box.Box
	result, err := box.Contain(context.Background(), func() (_ *box.Box, err error) {
		if b, err = a.harnessBox(flags.project, dir); err == nil {
			err = cmp.Or(b.Check(), b.CheckShim(flags.shim))
		}
		return b, err
	}, c)
	if err != nil {
		a.printError(err)
	} else {
		a.explainEnding(result.Ending)
	}
	if b != nil {
		a.refusals(b, result)
	}
	return exitStatus(result.Code)
}

func noProjectAt(dir string) error {
	return fault.Usage("the project, %s, is not a directory that can be reached", dir).Hint("if it has moved, start the harness in its new place, and mend any --project in the harness's settings")
}

// harnessBox loads the guarded box of the project that holds projectDir, for a
// command that starts in dir. An empty projectDir is dir.
func (a *app) harnessBox(projectDir, dir string) (*box.Box, error) {
	host, err := box.ThisHost()
	if err != nil {
		return nil, err
	}
	top, err := filepath.Abs(cmp.Or(projectDir, dir))
	if info, statErr := os.Stat(top); err != nil || statErr != nil || !info.IsDir() {
		return nil, noProjectAt(top)
	}
	project, err := box.FindProject(host, top)
	if err != nil {
		return nil, err
	}
	// An agent chooses where its commands start, and must not thereby get ~/.ssh.
	if projectDir == "" && project.Repo == nil && strings.HasPrefix(project.Root, host.Home+"/.") {
		return nil, fault.Usage("the project would be %s, a hidden directory of your home, so the command was not run", project.Root).
			Hint("start commands in a project")
	}
	if project.Dir, err = sys.Resolve(dir); err != nil {
		return nil, noWorkingDir(err)
	}
	own := *a
	own.flags = box.ForHarness(a.flags)
	_, p, err := own.loadFor(project)
	if err != nil {
		return nil, err
	}
	return project.Box(p, a.note), nil
}

// runHere becomes the command, in a process that is in a box already.
func (a *app) runHere(argv []string, cwdTo int) (err error) {
	if cwdTo != 0 {
		if argv, err = box.ReportingDir(argv, ">&"+strconv.Itoa(cwdTo)); err != nil {
			return err
		}
	}
	path, err := shim.Real(argv[0])
	if err == nil {
		err = unix.Exec(path, argv, os.Environ())
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		a.notef("%s: command not found", argv[0])
		return exitStatus(box.StatusNotFound)
	}
	a.notef("%s: %v", argv[0], err)
	return exitStatus(box.StatusNotRunnable)
}
