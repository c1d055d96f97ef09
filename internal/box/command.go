package box

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"cordon/internal/backend"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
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

// command is one command in a sandbox, as the keeper sees it. It is a process.
type command struct {
	*sandbox
	*backend.Run
	limits    policy.Limits
	argv, env []string
	dir       string
	// cause says why the box has been ended under the command, or nil.
	cause func() error
	// alone says whether the box may end with the command, and readies
	// it for that.
	alone func() bool
	// ended is called when the command has ended.
	ended func()
	// untrustedShell, if set, says whether a dev shell might have a missing program.
	untrustedShell func() bool

	program     wire.Program
	approved    bool // by a person
	memoryKills int  // before it started
}

func (s *sandbox) command(argv, env []string, dir string, limits policy.Limits) *command {
	c := &command{sandbox: s, Run: s.NewRun(), limits: limits, argv: argv, env: env, dir: dir}
	c.cause, c.alone, c.ended = func() error { return nil }, func() bool { return true }, func() { _ = s.Clear(0) }
	return c
}

// find looks the command up. It calls found before anything starts, with a nil
// file if the executable is missing or unreadable.
func (c *command) find(found func(path string, executable *os.File) error) (Ending, error) {
	if err := c.keepKeysHere(); err != nil {
		return refusal(err)
	}
	flat := c.view.Flat
	program, executable, findErr := c.Find(wire.Find{Name: flat.Inside(c.argv[0]), Path: view.Getenv(c.env, "PATH"), Dir: flat.Inside(c.dir)})
	err := found(program.Path, executable)
	_ = executable.Close()
	if err != nil {
		return refusal(err)
	}
	if c.program = program; findErr != nil {
		return c.cannotStart(findErr, false)
	}
	return Ending{}, nil
}

func (c *command) spawn(onTerminal [3]bool, foreground bool, pipes []*os.File) (Ending, error) {
	flat := c.view.Flat
	argv := append([]string{flat.Inside(c.argv[0])}, c.argv[1:]...)
	spawn := wire.Spawn{Path: c.program.Path, Argv: argv, Env: c.env, Dir: flat.Inside(c.dir), OnTerminal: onTerminal, Foreground: foreground, Approved: c.approved}
	if c.limits.Timeout != 0 {
		spawn.DeadlineMS = (time.Duration(c.limits.Timeout) + grace + time.Second).Milliseconds()
	}
	if err := c.Spawn(spawn, pipes); err != nil {
		return c.cannotStart(err, true)
	}
	return Ending{}, nil
}

// kill ends every process of the run: with no help from the guest, if it can.
func (c *command) kill() {
	if c.alone() {
		c.Kill()
	} else {
		_ = c.End() // if that fails the box ends, which wait reports
	}
}

// wait holds the command to its time-out, and returns when it has ended.
func (c *command) wait(stopped func(syscall.Signal)) (Ending, error) {
	limit, start := time.Duration(c.limits.Timeout), time.Now()
	if limit != 0 {
		defer time.AfterFunc(limit, func() {
			c.Signal(unix.SIGTERM, wire.Offspring)
			c.Signal(unix.SIGCONT, wire.Offspring)
		}).Stop()
		defer time.AfterFunc(limit+grace, c.kill).Stop()
	}
	exited, err := c.Wait(stopped)
	late, cause := limit != 0 && time.Since(start) >= limit, c.cause()
	if err != nil {
		c.Kill() // there is no word that the rest has ended
	} else if late {
		_ = c.End()
	}
	c.ended()
	switch {
	case cause != nil:
		return refusal(cause)
	case late:
		return Ending{Code: StatusTimeout, Reason: fmt.Sprintf("timed out after %s", limit), ByLimit: true}, nil
	}
	return c.ending(exited, err)
}

func (c *command) ending(exited wire.Exited, err error) (Ending, error) {
	end := Ending{Code: exited.Code & 0xff}
	if sig := syscall.Signal(exited.Signal & 0x7f); sig != 0 {
		end = Ending{Code: 128 + int(sig), Reason: "ended by " + unix.SignalName(sig)}
	}
	if err != nil {
		end = Ending{Code: 128 + int(unix.SIGKILL)}
	}
	if end.Code != 0 && c.outOfMemory() {
		return Ending{Code: end.Code, Reason: fmt.Sprintf("ran out of memory at --memory %s", c.limits.Memory), ByLimit: true}, nil
	}
	if err != nil {
		return refusal(err)
	}
	return end, nil
}

func (c *command) outOfMemory() bool { return c.MemoryKills() > c.memoryKills }

// freeze stops the whole box, since this process is its keeper.
func (c *command) freeze() (thaw func()) {
	c.Signal(unix.SIGSTOP, wire.Everyone)
	return func() { c.Signal(unix.SIGCONT, wire.Everyone) }
}

func refusal(err error) (Ending, error) { return Ending{Code: StatusRefused, Reason: err.Error()}, err }

// cannotStart gives the status and the words that a shell would.
func (c *command) cannotStart(cause error, wasFound bool) (Ending, error) {
	failed, ok := errors.AsType[*wire.Failed](cause)
	if !ok || failed.Errno == 0 {
		if c.limits.Memory != 0 && c.outOfMemory() {
			cause = fault.New("--memory %s is too little to start in", c.limits.Memory).Hint("raise --memory, or limits.memory")
		} else if ok && strings.HasPrefix(failed.Cause, "the working directory ") {
			cause = fault.New("%w", cause).Hint("start in another directory, or mend the dir that names this one; `cordon status` shows if the box has deleted it")
		}
		return refusal(cmp.Or(c.cause(), cause))
	}
	name := c.argv[0]
	switch errno := syscall.Errno(failed.Errno); {
	case errno == syscall.ENOENT && wasFound:
		return Ending{Code: StatusNotFound, Reason: "not found"}, fault.New("%s: its interpreter is not in the box", name).Hint("show it to the box with --read PATH")
	case errno == syscall.EACCES:
		return Ending{Code: StatusNotRunnable, Reason: "not runnable"}, fault.New("%s: %w", name, errno).
			Hint("if it is a script, make it executable or put its interpreter first")
	case errno == syscall.EISDIR:
		return Ending{Code: StatusNotRunnable, Reason: "not runnable"}, fault.New("%s: %w", name, errno).
			Hint("name a program; to work in that directory, change to it first")
	case errno != syscall.ENOENT && errno != syscall.ENOTDIR:
		return Ending{Code: StatusNotRunnable, Reason: "not runnable"}, fault.New("%s: %w", name, errno)
	}
	err := fault.New("%s: command not found", name)
	switch onHost, lookErr := exec.LookPath(name); {
	case lookErr == nil && c.view.Far:
		err = err.Hint("the box has the programs of the machine that it runs on; install it there, or in a setup step")
	case lookErr == nil && c.image != nil:
		err = err.Hint("the box has the programs of its image; add it to that, or install it in a setup step")
	case lookErr == nil:
		program, _ := filepath.Abs(onHost)
		if program = resolve(program); c.view.Shows(program) {
			err = err.Hint("on the host it is %s", program)
		} else {
			err = err.Hint("by policy the box does not see %s; show it with --read %s", onHost, text.Shell(view.InstallOf(program)))
		}
	case strings.ContainsAny(name, " \t|;&"):
		err = err.Hint("to run a line of shell: cordon run -- sh -c %s", text.Shell(name))
	case c.untrustedShell != nil && c.untrustedShell():
		err = err.Hint("if it is in the dev shell of the project's flake, let boxes use that: cordon trust --nix")
	}
	return Ending{Code: StatusNotFound, Reason: "not found"}, err
}
