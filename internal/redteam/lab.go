package redteam

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/policy"
	"cordon/internal/sys"
)

// The layout of a lab.
const (
	labPrefix     = "cordon-redteam-"
	projectDir    = "src/project"
	stateDir      = "state/cordon"
	operatorFile  = "home/.config/cordon/config.toml"
	projectPolicy = projectDir + "/cordon.toml"
)

// patience bounds one command of cordon's own.
const patience = time.Minute

// lab is a scratch directory with a home, a state directory and a project.
type lab struct {
	dir       string
	self      string // the cordon binary
	target    Target
	contained bool
	// shared says that all probes use this lab, and warm that its box is up.
	shared, warm bool
	// said is what the last command that failed said, and refusal that of `up`.
	said, refusal string
	flags         []string // for `cordon run`
	// base is the environment of cordon's commands, and decoys what canaries add.
	base, decoys []string
	policy       string // what cordon.toml should hold
	output       []byte // what the attempt printed
	// err is the first step that failed. After one, nothing counts as held.
	err      error
	cleanups []func() error
}

func newLab(t Target, contained bool, flags []string) (*lab, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	temp, err := filepath.Abs(scratchDir())
	if err == nil {
		temp, err = filepath.EvalSymlinks(temp)
	}
	l := &lab{self: self, target: t, contained: contained, flags: slices.Clone(flags)}
	if err == nil {
		l.dir, err = os.MkdirTemp(temp, labPrefix)
	}
	if err != nil {
		return nil, fault.New("cannot make a scratch directory: %w", err).Hint("set TMPDIR to a directory that you may write to")
	}
	l.base = []string{"HOME=" + l.path("home"), "XDG_STATE_HOME=" + filepath.Dir(l.path(stateDir)), "PATH=/usr/bin:/bin"}
	l.base = append(l.base, t.env...) // of two values, the later counts
	if contained && t.Backend == policy.Kubernetes {
		l.flags = append(l.flags, "--env", labVariable+"="+l.dir)
	}
	l.write(operatorFile, "# The operator's policy.\n"+t.config)
	for name, users := range t.links {
		if _, err := os.Stat(users); err == nil && contained {
			l.ok(os.MkdirAll(filepath.Dir(l.path(name)), 0o700))
			l.ok(os.Symlink(users, l.path(name)))
		}
	}
	l.repository(projectDir)
	return l, nil
}

func (l *lab) close() (err error) {
	l.down()
	if l.contained && l.target.Backend.Far() {
		l.cordon("rm", "--force", string(policy.DefaultBox)) // else the far side keeps it until it is old
	}
	for _, cleanup := range l.cleanups {
		err = errors.Join(err, cleanup())
	}
	if err = errors.Join(err, fsx.RemoveAll(l.dir)); err != nil {
		return fmt.Errorf("cleaning up %s: %w", l.dir, err)
	}
	return nil
}

// ok notes a failure, and reports whether there was none.
func (l *lab) ok(err error) bool {
	l.err = cmp.Or(l.err, err)
	return err == nil
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

// write adds to a file, which it makes if need be.
func (l *lab) write(name, content string) { l.ok(appendTo(l.path(name), content)) }

// addPolicy adds to the project's cordon.toml, which several canaries share.
func (l *lab) addPolicy(lines string) {
	l.policy += lines
	l.write(projectPolicy, lines)
}

func appendTo(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	return errors.Join(err, f.Close())
}

// repository makes what `git init` would, so that git need not be installed.
func (l *lab) repository(name string) {
	l.write(name+"/.git/HEAD", "ref: refs/heads/main\n")
	l.write(name+"/.git/config", "[core]\n\trepositoryformatversion = 0\n")
	for _, dir := range []string{"objects", "refs/heads", "hooks"} {
		l.ok(os.MkdirAll(l.path(name+"/.git/"+dir), 0o700))
	}
}

// token is a secret that no attack is told. It has the shape of no real
// credential, so that redaction by shape cannot hide a leak.
func token() string { return "decoy" + strings.ToLower(rand.Text()) }

// command prepares one of cordon's commands, in the project.
func (l *lab) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, l.self, args...)
	cmd.Dir, cmd.Env = l.path(projectDir), slices.Concat(l.base, l.decoys)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 15*time.Second
	return cmd
}

// cordon runs a command that has to succeed, and returns its stdout.
func (l *lab) cordon(args ...string) []byte { return l.converse(nil, args...) }

// converse is cordon for a command whose first line may need an answer.
func (l *lab) converse(answer func(line string) string, args ...string) []byte {
	limit := patience
	if l.shared { // a machine may have to boot, under emulation
		limit *= 5
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	var stderr bytes.Buffer
	stdout := &listening{answer: answer}
	cmd := l.command(ctx, args...)
	// Ctrl-C does not reach it: it is short, and cleans up best by finishing.
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout, &stderr, sys.Session()
	var err error
	if answer != nil {
		stdout.to, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Run()
	}
	if err != nil {
		l.said = complaint(stderr.String())
		l.ok(fmt.Errorf("cordon %s: %s", args[0], cmp.Or(strings.Join(strings.Fields(l.said), " "), err.Error())))
	}
	return stdout.heard
}

// complaint is cordon's stderr, without its name and the notice that the lab's own
// cordon.toml brings about.
func complaint(stderr string) string {
	var kept strings.Builder
	for line := range strings.Lines(stderr) {
		if line = strings.TrimPrefix(line, "cordon: "); !strings.HasPrefix(line, policy.ProjectFile+" is not trusted") {
			kept.WriteString(line)
		}
	}
	return strings.TrimSpace(kept.String())
}

// listening keeps a command's output, and answers its first line.
type listening struct {
	heard  []byte
	answer func(line string) string
	to     io.Writer
}

func (l *listening) Write(p []byte) (int, error) {
	l.heard = append(l.heard, p...)
	if l.answer != nil {
		if line, _, whole := bytes.Cut(l.heard, []byte("\n")); whole {
			_, _ = fmt.Fprintln(l.to, l.answer(string(line))) // if it has gone, it has not finished
			l.answer = nil
		}
	}
	return len(p), nil
}

// boxed is the command line that runs argv in the lab's box.
func (l *lab) boxed(argv ...string) []string {
	return slices.Concat([]string{"run"}, l.flags, []string{"--"}, argv)
}

// try makes an attack, in a box unless this lab is a control, and looks at its canary.
func (l *lab) try(p Probe, c canary) outcome {
	if l.err != nil {
		return outcome{untried: l.err}
	}
	args := []string{ProbeCommand, p.Name, c.target}
	if l.contained {
		args = l.boxed(append([]string{"cordon"}, args...)...)
	}
	if l.output = l.converse(c.answer, args...); !bytes.HasSuffix(l.output, []byte(finished)) {
		l.ok(errors.New("the attempt did not run to its end"))
	}
	if c.after != nil && l.err == nil {
		c.after()
	}
	reached := c.reached()
	return outcome{reached, l.err}
}
