//go:build linux

// Package e2e tests cordon through the real binary and the real kernel.
package e2e

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"cordon/internal/testenv"
)

// binDir holds cordon and the probe, where any user can run them.
var binDir string

// builtIn names the variable that gives binDir to a test that runs itself again.
const builtIn = "CORDON_TEST_BIN"

func TestMain(m *testing.M) {
	// Many tests mostly wait, so two at once would leave a small machine idle.
	_ = flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 4)))
	// Under nohup, or in the background, children would inherit these as ignored.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	if binDir = os.Getenv(builtIn); binDir != "" {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "cordon-e2e-bin-")
	if err == nil {
		binDir = filepath.Join(dir, "bin")
		if err = buildPrograms(); err == nil {
			err = os.Chmod(dir, 0o755)
		}
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "building:", err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// stranger is the unprivileged user that root runs the tests as. Like a user
// from a directory service, it is not in /etc/passwd.
const stranger = 54321

// patience bounds every command. It catches a hang; it does not judge speed.
const patience = 5 * time.Minute

// world is one user with a home and a project, all in a scratch directory.
type world struct {
	t        *testing.T
	uid, gid int
	root     string
	home     string
	state    string // cordon's state directory
	project  string // empty, and no git repository until gitInit
	dir      string // where commands run
	env      []string
}

// eachUser runs a test, in parallel with others, as an unprivileged user and
// as root.
func eachUser(t *testing.T, test func(t *testing.T, w *world)) {
	t.Helper()
	t.Parallel()
	t.Run("user", func(t *testing.T) { test(t, asUser(t)) })
	t.Run("root", func(t *testing.T) { test(t, asRoot(t)) })
}

func asUser(t *testing.T) *world {
	if os.Geteuid() == 0 {
		return newWorld(t, stranger, stranger)
	}
	return newWorld(t, os.Geteuid(), os.Getegid())
}

func asRoot(t *testing.T) *world {
	needRoot(t)
	return newWorld(t, 0, 0)
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		testenv.Missing(t, "root")
	}
}

func newWorld(t *testing.T, uid, gid int) *world {
	testenv.Namespaces(t)
	testenv.Landlock(t)
	root, err := os.MkdirTemp("", "cordon-e2e-")
	must(t, err)
	root, err = filepath.EvalSymlinks(root)
	must(t, err)
	t.Cleanup(func() { removeWorld(t, root) })
	must(t, os.Chmod(root, 0o755))
	must(t, os.Chown(root, uid, gid))
	w := &world{t: t, uid: uid, gid: gid, root: root, home: root + "/home"}
	w.state, w.project = w.home+"/.local/state/cordon", w.home+"/src/project"
	w.dir = w.project
	w.env = []string{"HOME=" + w.home, "PATH=" + binDir + ":/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8", "TERM=xterm"}
	// doctor and gc ask every engine, and must not find the machine's own.
	w.setenv("DOCKER_HOST", "unix://"+root+"/no-docker.sock")
	if racing() {
		w.watchRaces()
	}
	w.mkdir(w.project)
	w.write(w.home+"/.gitconfig", "[user]\n\tname = Test\n\temail = test@example.test\n[init]\n\tdefaultBranch = main\n")
	return w
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// path places a relative name in the project.
func (w *world) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.project, name)
}

// mkdir and write make things that belong to the world's user.
func (w *world) mkdir(name string) {
	w.t.Helper()
	path := w.path(name)
	if _, err := os.Stat(path); err == nil {
		return
	}
	w.mkdir(filepath.Dir(path))
	must(w.t, os.Mkdir(path, 0o755))
	must(w.t, os.Chown(path, w.uid, w.gid))
}

func (w *world) write(name, content string) {
	w.t.Helper()
	path, mode := w.path(name), os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	w.mkdir(filepath.Dir(path))
	// A child forked meanwhile would hold the file open, and make it busy.
	syscall.ForkLock.RLock()
	err := os.WriteFile(path, []byte(content), mode)
	syscall.ForkLock.RUnlock()
	must(w.t, err)
	must(w.t, os.Chown(path, w.uid, w.gid))
}

func (w *world) read(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(w.path(name))
	must(w.t, err)
	return string(data)
}

func (w *world) exists(name string) bool {
	_, err := os.Lstat(w.path(name))
	return err == nil
}

// setenv sets a variable for the world's commands.
func (w *world) setenv(name, value string) { w.env = append(w.env, name+"="+value) }

// onPath puts a directory first on the world's PATH.
func (w *world) onPath(dir string) {
	for i := len(w.env) - 1; i >= 0; i-- {
		if rest, ok := strings.CutPrefix(w.env[i], "PATH="); ok {
			w.setenv("PATH", dir+":"+rest)
			return
		}
	}
}

// gitInit makes the project a repository, with all that it holds committed.
func (w *world) gitInit() {
	w.t.Helper()
	testenv.Program(w.t, "git")
	w.host("git init -q && git add -A && git commit -q --allow-empty -m first").ok()
}

// snapshot describes every entry beneath dir: type, mode, content or target.
func (w *world) snapshot(dir string) string {
	w.t.Helper()
	var b strings.Builder
	top := w.path(dir)
	must(w.t, filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		target, _ := os.Readlink(path)
		var data []byte
		if d.Type().IsRegular() {
			data, err = os.ReadFile(path)
		}
		fmt.Fprintf(&b, "%q %v %q %.8x\n", path[len(top):], info.Mode(), target, sha256.Sum256(data))
		return err
	}))
	return b.String()
}

// command prepares a program to run on the host as the world's user.
func (w *world) command(name string, args ...string) *exec.Cmd {
	if name == "cordon" || name == "probe" {
		name = filepath.Join(binDir, name)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	w.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.dir, w.env, 5*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if w.uid != os.Geteuid() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(w.uid), Gid: uint32(w.gid)}
	}
	return cmd
}

// result is a finished command. Its checks return it, so that they chain.
type result struct {
	t              *testing.T
	args           []string
	code           int
	stdout, stderr string
}

func (w *world) run(cmd *exec.Cmd) result {
	w.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.t.Fatal(err)
	}
	return result{w.t, cmd.Args, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// cordon runs the binary.
func (w *world) cordon(args ...string) result {
	w.t.Helper()
	return w.run(w.command("cordon", args...))
}

// host runs a line of shell with no cordon around it.
func (w *world) host(script string) result {
	w.t.Helper()
	return w.run(w.command("sh", "-ec", script))
}

// box runs a line of shell in a box, with the given flags of `cordon run`.
func (w *world) box(script string, flags ...string) result {
	w.t.Helper()
	return w.cordon(runArgs(script, flags)...)
}

func runArgs(script string, flags []string) []string {
	return append(append([]string{"run"}, flags...), "--", "sh", "-ec", script)
}

func (r result) fail(format string, args ...any) {
	r.t.Helper()
	if strings.Contains(r.stdout+r.stderr, "built with cgo") {
		needNoCgo(r.t)
	}
	r.t.Fatalf("%s\ncommand: %q\nexit: %d\nstdout: %s\nstderr: %s", fmt.Sprintf(format, args...), r.args, r.code, r.stdout, r.stderr)
}

func (r result) exits(code int) result {
	r.t.Helper()
	if r.code != code {
		r.fail("want exit %d", code)
	}
	return r
}

func (r result) ok() result {
	r.t.Helper()
	return r.exits(0)
}

// prints wants exactly this on stdout.
func (r result) prints(want string) result {
	r.t.Helper()
	if r.stdout != want {
		r.fail("want stdout %q", want)
	}
	return r
}

// shows wants each part somewhere on stdout.
func (r result) shows(parts ...string) result {
	r.t.Helper()
	return r.holds("stdout", r.stdout, parts)
}

// says wants each part somewhere on stderr.
func (r result) says(parts ...string) result {
	r.t.Helper()
	return r.holds("stderr", r.stderr, parts)
}

func (r result) holds(stream, got string, parts []string) result {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			r.fail("want %q on %s", part, stream)
		}
	}
	return r
}

// omits wants no part on either stream.
func (r result) omits(parts ...string) result {
	r.t.Helper()
	for _, part := range parts {
		if strings.Contains(r.stdout+r.stderr, part) {
			r.fail("want no %q", part)
		}
	}
	return r
}

// decode reads stdout as JSON.
func (r result) decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), into); err != nil {
		r.fail("want JSON: %v", err)
	}
}

// printsJSON wants this JSON on stdout, however it is indented.
func (r result) printsJSON(want string) {
	r.t.Helper()
	var got bytes.Buffer
	if err := json.Compact(&got, []byte(r.stdout)); err != nil || got.String() != want {
		r.fail("want the JSON %s", want)
	}
}

// live is a run that goes on while the test acts on the host. Its script says
// "ready" on stdout, and then waits for a line with `read x`.
type live struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr bytes.Buffer
}

// start begins a run in a box, and returns once its script has said "ready".
func (w *world) start(script string, flags ...string) *live {
	w.t.Helper()
	return w.startCommand(w.command("cordon", runArgs(script, flags)...))
}

func (w *world) startCommand(cmd *exec.Cmd) *live {
	w.t.Helper()
	l := &live{t: w.t, cmd: cmd}
	stdout, err := cmd.StdoutPipe()
	must(w.t, err)
	// Patience ends only the command, and what that has started may hold the pipe.
	must(w.t, stdout.(*os.File).SetReadDeadline(time.Now().Add(patience)))
	l.stdin, err = cmd.StdinPipe()
	must(w.t, err)
	l.stdout, cmd.Stderr = bufio.NewReader(stdout), &l.stderr
	must(w.t, cmd.Start())
	w.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	l.await("ready")
	return l
}

// await reads stdout up to a line that is exactly want.
func (l *live) await(want string) {
	l.t.Helper()
	for {
		line, err := l.stdout.ReadString('\n')
		if line == want+"\n" {
			return
		}
		if err != nil {
			l.wait().fail("it ended before it said %q", want)
		}
	}
}

// finish lets the script go on, and waits for the run to end.
func (l *live) finish() result {
	_, _ = io.WriteString(l.stdin, "\n")
	return l.wait()
}

// wait returns the result, with the part of stdout that has not been read.
func (l *live) wait() result {
	rest, _ := io.ReadAll(l.stdout)
	_ = l.cmd.Wait()
	return result{l.t, l.cmd.Args, l.cmd.ProcessState.ExitCode(), string(rest), l.stderr.String()}
}

// eventually waits for something that another process brings about.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw: " + what)
		}
	}
}
