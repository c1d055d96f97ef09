package seatbelt

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/policy"
	"cordon/internal/testenv"
	"cordon/internal/wire"
)

// testBox is a guest on the stand-in, with one writable folder.
type testBox struct {
	*testing.T
	*backend.Session
	backend.Built
	state, dir string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func grant(path string, writable bool) wire.Mount {
	return wire.Mount{Kind: wire.Bind, Source: path, Target: path, Writable: writable}
}

func tryBox(t *testing.T, lacks string, servers []policy.Port, more func(state string) []wire.Mount) (*testBox, error) {
	t.Helper()
	m := linux(t, lacks)
	b := &testBox{T: t, state: must(filepath.EvalSymlinks(must(os.MkdirTemp("", "state"))))}
	t.Cleanup(func() { _ = os.RemoveAll(b.state) })
	b.dir = must(os.MkdirTemp(b.state, `co"p)y`))
	mounts := []wire.Mount{grant(b.dir, true)}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		if dir, err := filepath.EvalSymlinks(dir); err == nil {
			mounts = append(mounts, grant(dir, false))
		}
	}
	if more != nil {
		mounts = append(mounts, more(b.state)...)
	}
	p := &policy.Policy{}
	p.Config.Seatbelt.Ports = servers
	g, err := Backend{state: b.state}.startOn(m, p)
	if err != nil {
		return nil, err
	}
	b.Session = &backend.Session{Guest: g}
	t.Cleanup(func() { _ = b.Close() })
	b.Built, err = b.SetUp(wire.Setup{Mounts: mounts, Resolver: "127.0.0.53:53", Listen: []string{"127.0.0.1:0", b.state + "/inside"}})
	t.Cleanup(b.Sockets.Close)
	return b, err
}

func newBox(t *testing.T, servers ...policy.Port) *testBox {
	t.Helper()
	return must(tryBox(t, "", servers, nil))
}

func (b *testBox) script(text string) wire.Spawn {
	return wire.Spawn{Path: "/bin/bash", Argv: []string{"bash", "-c", text}, Env: []string{"PATH=/usr/bin:/bin"}, Dir: b.dir}
}

// spawn starts a script on pipes.
func (b *testBox) spawn(s wire.Spawn) (*backend.Run, io.WriteCloser, *bufio.Reader) {
	stdin, in, _ := os.Pipe()
	out, stdout, _ := os.Pipe()
	defer wire.CloseAll([]*os.File{stdin, stdout})
	b.Cleanup(func() { wire.CloseAll([]*os.File{in, out}) })
	_ = out.SetReadDeadline(time.Now().Add(time.Minute))
	r := b.NewRun()
	if err := r.Spawn(s, []*os.File{stdin, stdout, stdout}); err != nil {
		b.Fatal(err)
	}
	return r, in, bufio.NewReader(out)
}

func (b *testBox) ends(r *backend.Run, want wire.Exited) {
	b.Helper()
	if got, err := r.Wait(func(syscall.Signal) {}); err != nil || got != want {
		b.Errorf("it ended with %+v, not %+v: %v", got, want, err)
	}
}

func number(out *bufio.Reader) int {
	return must(strconv.Atoi(strings.TrimSpace(must(out.ReadString('\n')))))
}

func alive(pid int) bool { return unix.Kill(pid, 0) == nil }

func TestFindSpawnAndPipes(t *testing.T) {
	b := newBox(t)
	if len(b.Layers) != 4 || b.AnyClient {
		t.Errorf("built %+v", b.Built)
	}
	found, file, err := b.NewRun().Find(wire.Find{Name: "cat", Path: "/nowhere:/usr/bin:/bin", Dir: b.dir})
	if err != nil || filepath.Base(found.Path) != "cat" || file.Close() != nil {
		t.Errorf("found %+v: %v", found, err)
	}
	_, _, err = b.NewRun().Find(wire.Find{Name: "no-such", Path: "/bin", Dir: b.dir})
	if failed, ok := errors.AsType[*wire.Failed](err); !ok || failed.Errno != int(unix.ENOENT) {
		t.Errorf("a missing command: %v", err)
	}
	r, in, out := b.spawn(b.script(`tee kept; for fd in 3 4 5 6 7 8 9; do test -e /dev/fd/$fd && echo open $fd; done; exit 7`))
	_, _ = io.WriteString(in, "hello")
	_ = in.Close()
	if got := string(must(io.ReadAll(out))) + string(must(os.ReadFile(b.dir+"/kept"))); got != "hellohello" {
		t.Errorf("got %q", got)
	}
	b.ends(r, wire.Exited{Code: 7})
}

func TestSignalsAndDeadlines(t *testing.T) {
	b := newBox(t)
	r, _, _ := b.spawn(b.script("exec sleep 600"))
	r.Signal(unix.SIGTSTP, wire.Job)
	var stops []syscall.Signal
	got, err := r.Wait(func(sig syscall.Signal) {
		stops = append(stops, sig)
		r.Signal(unix.SIGTERM, wire.Command)
		r.Signal(unix.SIGCONT, wire.Offspring)
	})
	if err != nil || got.Signal != int(unix.SIGTERM) || len(stops) != 1 || stops[0] != unix.SIGSTOP {
		t.Errorf("%+v after %v: %v", got, stops, err)
	}
	late := b.script("sleep 600")
	late.DeadlineMS = 1
	r, _, _ = b.spawn(late)
	b.ends(r, wire.Exited{Signal: int(unix.SIGKILL)})
}

func TestEachRunHasATerminalWithJobControl(t *testing.T) {
	b := newBox(t)
	for range 2 {
		r, s := b.NewRun(), b.script(`read line </dev/tty; echo "got $line"; read line; exit 3`)
		master := must(r.OpenTerminal())
		defer master.Close()
		s.OnTerminal, s.Foreground = [3]bool{true, true, true}, true
		if err := r.Spawn(s, nil); err != nil {
			t.Fatal(err)
		}
		_, _ = master.WriteString("word\n")
		_ = master.SetReadDeadline(time.Now().Add(time.Minute))
		for screen, line := bufio.NewReader(master), ""; line != "got word\r\n"; {
			line = must(screen.ReadString('\n'))
		}
		_, _ = master.WriteString("\x1a")
		var stop syscall.Signal
		got, err := r.Wait(func(sig syscall.Signal) {
			stop = sig
			r.Signal(unix.SIGCONT, wire.Foreground)
			_, _ = master.WriteString("\n")
		})
		if err != nil || got.Code != 3 || stop != unix.SIGTSTP {
			t.Errorf("%+v after %v: %v", got, stop, err)
		}
	}
}

// daemon prints the number of a process that has left its session and its parent.
const daemon = `(setsid bash -c 'echo $$; exec sleep 600' &); `

func TestEveryEndCatchesADaemonAndNothingElse(t *testing.T) {
	other := newBox(t)
	_, _, out := other.spawn(other.script(daemon))
	bystander := exec.Command("sleep", "600")
	if err := bystander.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = bystander.Process.Kill(), bystander.Wait() }()
	spared := []int{number(out), bystander.Process.Pid}
	for name, end := range map[string]func(*testBox, *process){
		"clear":            func(b *testBox, _ *process) { _ = b.Clear(0) },
		"clear with grace": func(b *testBox, _ *process) { _ = b.Clear(time.Minute) },
		"kill":             func(b *testBox, _ *process) { b.Kill() },
		"guest killed":     func(_ *testBox, g *process) { _ = unix.Kill(g.pid, unix.SIGKILL); <-g.ended },
		"guest stopped":    func(b *testBox, g *process) { _ = unix.Kill(g.pid, unix.SIGSTOP); _ = b.Clear(0) },
		"supervisor gone": func(_ *testBox, g *process) {
			g.reaping.Lock()
			g.known = false // so that the guest has no help
			g.reaping.Unlock()
			g.socket.Close()
			<-g.ended
		},
	} {
		b := newBox(t)
		_, _, out := b.spawn(b.script(daemon))
		pid := number(out)
		if !alive(pid) {
			t.Fatal("there is no daemon")
		}
		if end(b, b.Guest.(*process)); alive(pid) {
			t.Errorf("%s: the daemon runs on", name)
		}
		if !alive(spared[0]) || !alive(spared[1]) {
			t.Fatalf("%s ended a process outside the box", name)
		}
	}
}

func TestARunEndsAloneAndOnlyAnIdleBoxPauses(t *testing.T) {
	b := newBox(t)
	first, _, out := b.spawn(b.script(`sleep 600 & echo $!`))
	child := number(out)
	_, _, out = b.spawn(b.script(`sleep 600 & echo $!`))
	others := number(out)
	if err := first.End(); err != nil || alive(child) || !alive(others) {
		t.Errorf("its child lives: %v, the other's: %v, %v", alive(child), alive(others), err)
	}
	if _, _, err := b.Pause(); !errors.Is(err, backend.ErrRestless) {
		t.Errorf("a busy box: %v", err)
	}
	if err := b.Clear(0); err != nil {
		t.Fatal(err)
	}
	if _, n, err := b.Pause(); n != 0 || err != nil {
		t.Errorf("an idle box: %d, %v", n, err)
	}
}

func TestOnlyTheGatewayAndTheBoxsOwnPortsAreOpen(t *testing.T) {
	portOf := func(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }
	hosts, free := must(net.Listen("tcp", "127.0.0.1:0")), testenv.ReservePort(t)
	defer hosts.Close()
	if _, err := tryBox(t, "", []policy.Port{policy.Port(portOf(hosts))}, nil); err == nil || !strings.Contains(err.Error(), "seatbelt.ports") {
		t.Errorf("a port of the host's is given away: %v", err)
	}
	b := newBox(t, policy.Port(free))
	own := must(net.Listen("tcp", fmt.Sprint("127.0.0.1:", free)))
	defer own.Close()
	for port, code := range map[int]int{portOf(b.Sockets.Listeners[0]): 0, portOf(own): 0, portOf(hosts): 1} {
		text := fmt.Sprintf("echo hi >/dev/tcp/127.0.0.1/%d", port)
		if err := exec.Command("bash", "-c", text).Run(); err != nil {
			t.Fatal("the control:", err)
		}
		r, _, _ := b.spawn(b.script(text))
		b.ends(r, wire.Exited{Code: code})
	}
	_ = must(b.Dial(t.Context(), portOf(own))).Close()
	if _, err := b.Dial(t.Context(), portOf(hosts)); err == nil {
		t.Error("the guest reaches the host's port")
	}
	defer must(net.Dial("unix", b.state+"/inside")).Close()
	_ = must(b.Sockets.Listeners[1].Accept()).Close()
}

func TestAMissingWallRefusesByName(t *testing.T) {
	for lacks, want := range map[string]string{
		"reads": "to read a file outside", "writes": "to write a file outside", "sockets": "to connect to a Unix socket outside",
		"ports": "to connect to a port outside", "signals": "to signal a process outside",
		"marks": "which processes are the box's", "a parser": "unbound variable",
	} {
		if _, err := tryBox(t, lacks, nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("without %s: %v", lacks, err)
		}
	}
}

func TestAViewThatCannotBeEnforcedIsRefused(t *testing.T) {
	for want, more := range map[string]func(state string) []wire.Mount{
		"no bind mounts": func(string) []wire.Mount { return []wire.Mount{{Kind: wire.Bind, Source: "/usr", Target: "/opt"}} },
		"the proof":      func(state string) []wire.Mount { return []wire.Mount{grant(state, false)} },
		"become a link": func(state string) []wire.Mount {
			_ = os.Symlink("/usr", state+"/link")
			return []wire.Mount{grant(state+"/link", true)}
		},
	} {
		if _, err := tryBox(t, "", nil, more); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAMaskIsSpelledAsTheKernelWill(t *testing.T) {
	top := must(filepath.EvalSymlinks(t.TempDir()))
	if err := errors.Join(os.MkdirAll(top+"/private/var", 0o700), os.Symlink("private/var", top+"/var")); err != nil {
		t.Fatal(err)
	}
	m := machine{spell: func(path string) string { return strings.TrimPrefix(path, top) }} // as for a firmlink
	got := must(m.places([]wire.Mount{{Kind: wire.Mask, Target: top + "/var/not/yet"}}, nil))
	if len(got) != 1 || got[0] != (place{"/private/var/not/yet", masked}) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyAWholeReportCounts(t *testing.T) {
	const breach = `echo '{"ok": false, "probes": [{"name": "home", "verdict": "breached", "detail": "read"}]}'; `
	var progress strings.Builder
	got, err := report(exec.Command("sh", "-c", breach+"echo step >&2; exit 1"), &progress)
	if err != nil || len(got) != 1 || got[0] != (Probe{"home", "breached", "read"}) || progress.String() != "step\n" {
		t.Errorf("got %v and %q: %v", got, &progress, err)
	}
	for _, text := range []string{"true", `echo '{"ok": true'`, `echo '{"ok": true}'; exit 1`} {
		if _, err := report(exec.Command("sh", "-c", text), io.Discard); err == nil {
			t.Errorf("%s is a report", text)
		}
	}
}
