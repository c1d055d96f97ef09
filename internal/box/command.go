package box

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"cordon/internal/console"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// The exit statuses that are cordon's own.
const (
	StatusTimeout     = 124
	StatusRefused     = 125
	StatusNotRunnable = 126
	StatusNotFound    = 127
)

// Ending is how a command ended.
type Ending struct {
	Code int
	// Reason is empty for a command that ended by itself.
	Reason string
	// ByLimit says that a limit of time or memory ended it.
	ByLimit bool
}

// command is one command in a sandbox.
type command struct {
	*sandbox
	limits policy.Limits
	argv   []string
	dir    string
	// signals are the supervisor's, to be passed on. It may be nil.
	signals <-chan os.Signal
	// failures end the run. It may be nil.
	failures <-chan error
}

// run takes the command from look-up to its end, after which nothing runs in
// the sandbox. It calls found before anything starts, with a nil file if the
// executable is missing or unreadable.
func (c *command) run(streams console.Streams, found func(path string, executable *os.File) error) (Ending, error) {
	path, executable, findErr := c.Find(wire.Find{Name: c.argv[0], Path: c.view.Path, Dir: c.dir})
	err := found(path, executable)
	_ = executable.Close()
	if err != nil {
		return refusal(err)
	}
	if findErr != nil {
		return c.cannotStart(findErr, false)
	}
	con, err := console.Open(streams, c.OpenTerminal)
	if err != nil {
		return refusal(err)
	}
	spawn := wire.Spawn{Path: path, Argv: c.argv, Env: c.view.Env, Dir: c.dir, OnTerminal: con.OnTerminal}
	spawn.Foreground = con.Interactive() && con.Take()
	if c.limits.Timeout != 0 {
		spawn.DeadlineMS = (time.Duration(c.limits.Timeout) + grace + time.Second).Milliseconds()
	}
	if err := c.Spawn(spawn, con.Pipes); err != nil {
		c.Kill()
		_ = con.Close(false, nil)
		return c.cannotStart(err, true)
	}
	con.Started()
	s := supervision{command: c, console: con, wantsTerminal: spawn.Foreground}
	end, err := s.watch()
	giveUp, drained := s.patience(end.ByLimit || err != nil)
	outputErr := con.Close(end.Reason != "", giveUp)
	drained()
	if end.Code == 128+int(syscall.SIGINT) {
		con.ShareInterrupt()
	}
	if outputErr != nil && err == nil {
		return refusal(fault.New("cannot write the command's output: %w", outputErr).Hint("the command ran, and its status was %d", end.Code))
	}
	return end, err
}

func refusal(err error) (Ending, error) { return Ending{Code: StatusRefused, Reason: err.Error()}, err }

// cannotStart gives the status and the words that a shell would.
func (c *command) cannotStart(cause error, wasFound bool) (Ending, error) {
	failed, ok := errors.AsType[*wire.Failed](cause)
	if !ok || failed.Errno == 0 {
		if c.limits.Memory != 0 && c.OutOfMemory() {
			cause = fault.New("--memory %s is too little to start in", c.limits.Memory)
		}
		return refusal(cause)
	}
	name := c.argv[0]
	switch errno := syscall.Errno(failed.Errno); {
	case errno == syscall.ENOENT && wasFound:
		return Ending{Code: StatusNotFound, Reason: "not found"}, fault.New("%s: its interpreter is not in the box", name).Hint("show it to the box with --read PATH")
	case errno != syscall.ENOENT && errno != syscall.ENOTDIR:
		return Ending{Code: StatusNotRunnable, Reason: "not runnable"}, fault.New("%s: %w", name, errno)
	}
	err := fault.New("%s: command not found", name)
	if onHost, lookErr := exec.LookPath(name); lookErr == nil {
		program, _ := filepath.Abs(onHost)
		if program = resolve(program); c.view.Shows(program) {
			err = err.Hint("on the host it is %s", program)
		} else {
			err = err.Hint("by policy the box does not see %s; show it with --read %s", onHost, text.Shell(view.InstallOf(program)))
		}
	} else if strings.ContainsAny(name, " \t|;&") {
		err = err.Hint("to run a line of shell: cordon run -- sh -c %s", text.Shell(name))
	}
	return Ending{Code: StatusNotFound, Reason: "not found"}, err
}
