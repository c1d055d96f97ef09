package git

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/hostpath"
)

// needsVersion repeats the first override. A git before 2.31 would pass over
// GIT_CONFIG_COUNT and run everything, but it stops at this option of the same age.
const needsVersion = "--config-env=core.hooksPath=GIT_CONFIG_VALUE_0"

// Command prepares the host's git to run at the top of the work tree, or in a
// bare repository if Top is empty. args starts with the subcommand. Hooks,
// fsmonitor, filters, merge and diff drivers, pagers, editors, transports and
// background upkeep are off, and the caller's GIT_* variables are dropped,
// apart from those that say who the user is and where their settings are.
// Where that cannot be ensured, the command fails. Preparing it may run git, to
// list its settings.
func (r *Repo) Command(args ...string) *exec.Cmd {
	if len(args) > 0 && slices.Contains([]string{"diff", "log", "show"}, args[0]) {
		args = slices.Concat(args[:1], []string{"--no-ext-diff", "--no-textconv"}, args[1:])
	}
	cmd := r.bare(args...)
	var settings config
	if cmd.Err == nil {
		settings, cmd.Err = r.settingsFor(args)
	}
	return override(cmd, settings)
}

// bare is a command in the repository that still lacks its overrides.
func (r *Repo) bare(args ...string) *exec.Cmd {
	cmd := command(args...)
	cmd.Env = append(cmd.Env,
		"GIT_DIR="+r.Dir, "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=",
		"GIT_NO_REPLACE_OBJECTS=1", "GIT_LITERAL_PATHSPECS=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_PAGER=cat", "GIT_EDITOR=false", "GIT_SEQUENCE_EDITOR=false")
	cmd.Dir = r.Dir
	if r.Top != "" {
		cmd.Dir = r.Top
		cmd.Env = append(cmd.Env, "GIT_WORK_TREE="+r.Top)
	}
	return cmd
}

// Usable returns why the host's git cannot be run as [Repo.Command] does, if it cannot.
func Usable() error {
	cmd := command("version")
	cmd.Dir, cmd.Env = "/", append(cmd.Env, "GIT_CONFIG_VALUE_0="+os.DevNull)
	_, err := Output(cmd)
	return err
}

// command takes neither git, its helpers nor the user's settings from a project.
// Only a new commit, whose author and signer they choose, cannot do without those settings.
func command(args ...string) *exec.Cmd {
	program, err := hostpath.Find("git")
	reader := ""
	if slices.Index(args, "commit-tree") == 0 {
		reader = "git"
	}
	env, refusal := hostpath.Environ(reader)
	return &exec.Cmd{Path: program, Err: cmp.Or(err, refusal), Args: append([]string{"git", needsVersion}, args...), Env: slices.DeleteFunc(env, steersGit)}
}

func steersGit(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	switch name {
	case "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH":
		return false
	}
	return strings.HasPrefix(name, "GIT_") && !strings.HasPrefix(name, "GIT_AUTHOR_") && !strings.HasPrefix(name, "GIT_COMMITTER_")
}

// A few small objects can describe a tree of billions of files.
const (
	maxMemory = 2 << 30
	maxOutput = 256 << 20
)

// Output runs a command made by [Repo.Command] and returns what it printed,
// unless the caller set Stdout. An error holds git's own words.
func Output(cmd *exec.Cmd) ([]byte, error) {
	var stderr Complaint
	var data bytes.Buffer
	name := cmd.Args[2]
	stdout := &Limited{W: &data, Room: maxOutput}
	if cmd.Stdout == nil {
		cmd.Stdout = stdout
	}
	cmd.Stderr = &stderr
	err := cmd.Start()
	if err == nil {
		limitMemory(cmd.Process.Pid)
		err = cmd.Wait()
	}
	if stdout.Room < 0 {
		return nil, fmt.Errorf("git %s printed more than the limit of %d MiB", name, maxOutput>>20)
	}
	switch {
	case err == nil:
		return data.Bytes(), nil
	case errors.Is(err, exec.ErrNotFound):
		return nil, fault.New("this step needs git: %w", err).Hint("Install git 2.31 or later.")
	case cmd.Process != nil && cmd.ProcessState.ExitCode() == exitUsage && bytes.Contains(stderr, []byte(needsVersion)):
		return nil, fault.New("%s is older than 2.31, so its hooks and filters cannot be switched off", cmd.Path).Hint("Install git 2.31 or later.")
	case cmd.Err != nil:
		return nil, err
	}
	return nil, fmt.Errorf("git %s: %s (%w)", name, bytes.TrimSpace(stderr), err)
}

// exitUsage is git's status for an unknown option.
const exitUsage = 129

// ErrTooLarge is the answer of [Repo.Blob] for content past the caller's limit.
var ErrTooLarge = errors.New("the object is too large")

// Blob runs git to read the object with the hex name id, as it is stored:
// before filters and line-ending conversion.
func (r *Repo) Blob(id string, limit int64) ([]byte, error) {
	if !IsID(id) {
		return nil, fmt.Errorf("%q is not an object name", id)
	}
	cmd := r.Command("cat-file", "blob", id)
	var data bytes.Buffer
	out := &Limited{W: &data, Room: limit}
	cmd.Stdout = out
	_, err := Output(cmd)
	if out.Room < 0 {
		return nil, ErrTooLarge
	} else if err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}
