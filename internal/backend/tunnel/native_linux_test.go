package tunnel

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/backend/native"
	"cordon/internal/console"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/testenv"
	"cordon/internal/wire"
)

// In a box, this binary is a client: it sends its stdin, and prints the answer.
func TestMain(m *testing.M) {
	if os.Args[0] != "/client" {
		m.Run()
		return
	}
	var conn net.Conn
	var err error
	if os.Args[1] == "listen" {
		l, _ := net.Listen("tcp", os.Args[2])
		fmt.Fprintln(os.Stderr, "listening")
		conn, err = l.Accept()
	} else {
		conn, err = net.Dial(os.Args[1], os.Args[2])
	}
	if err == nil {
		_, _ = io.Copy(conn, struct{ io.Reader }{os.Stdin})
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
			_, err = io.Copy(os.Stdout, conn)
		} else {
			_, err = io.CopyN(os.Stdout, conn, 4)
		}
	}
	if err != nil {
		fmt.Print(err)
	}
}

type pipePair struct {
	io.ReadCloser
	out io.WriteCloser
}

func (p pipePair) Write(b []byte) (int, error) { return p.out.Write(b) }
func (p pipePair) Close() error                { return errors.Join(p.ReadCloser.Close(), p.out.Close()) }

func newPipes() (near, far pipePair) {
	near.ReadCloser, far.out, _ = os.Pipe()
	far.ReadCloser, near.out, _ = os.Pipe()
	return near, far
}

// box is a native guest behind a tunnel.
type box struct {
	*backend.Session
	backend.Built
	t      testing.TB
	stream io.Closer
	pid    int
	served chan error
}

func start(t testing.TB) *box {
	testenv.Namespaces(t)
	testenv.Landlock(t)
	near, far := newPipes()
	g := must(native.Backend{}.Start(&policy.Policy{}))(t)
	b := &box{t: t, stream: near, pid: g.(interface{ PID() int }).PID(), served: make(chan error, 1)}
	go func() { b.served <- Serve(far, g); close(b.served) }()
	b.Session = &backend.Session{Guest: must(Dial(near))(t)}
	t.Cleanup(func() {
		if err := errors.Join(b.Close(), <-b.served); err != nil {
			t.Error(err)
		}
	})
	return b
}

const resolverAt, tcpAt, unixAt = "127.0.0.1:53", "127.0.0.1:80", "@tunnel-test"

func newBox(t testing.TB) *box {
	mounts := []wire.Mount{{Kind: wire.Proc, Target: "/proc"}, {Kind: wire.Dev, Target: "/dev"}, {Kind: wire.Bind, Source: must(os.Executable())(t), Target: "/client"}}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		if source, err := filepath.EvalSymlinks(dir); err == nil {
			mounts = append(mounts, wire.Mount{Kind: wire.Bind, Source: source, Target: dir})
		}
	}
	b := start(t)
	b.Built = must(b.SetUp(wire.Setup{Hostname: "box", Mounts: mounts, Resolver: resolverAt, Listen: []string{tcpAt, unixAt}}))(t)
	t.Cleanup(b.Sockets.Close)
	return b
}

// spawn starts a command as a run does. finish returns once its output is passed on.
func (b *box) spawn(s console.Streams, argv ...string) (run *backend.Run, con *console.Console, finish func() wire.Exited) {
	run = b.NewRun()
	con = must(console.Open(s, run.OpenTerminal))(b.t)
	spawn := wire.Spawn{Path: argv[0], Argv: argv, Env: []string{"PATH=/usr/bin:/bin"}, Dir: "/", OnTerminal: con.OnTerminal, Foreground: con.Take()}
	if err := run.Spawn(spawn, con.Pipes); err != nil {
		b.t.Fatal(err)
	}
	con.Started()
	return run, con, func() wire.Exited {
		exited := must(run.Wait(func(syscall.Signal) {}))(b.t)
		if err := con.Close(false, nil); err != nil {
			b.t.Fatal(err)
		}
		wire.CloseAll(con.Unfinished)
		return exited
	}
}

func (b *box) output(in io.Reader, argv ...string) string {
	var out bytes.Buffer
	_, _, finish := b.spawn(console.Streams{In: in, Out: &out, Err: io.Discard}, argv...)
	finish()
	return out.String()
}

func (b *box) shell(in io.Reader, script string) string { return b.output(in, "/bin/sh", "-c", script) }

func await(t *testing.T, r io.Reader, want string) {
	t.Helper()
	for seen, one := "", make([]byte, 1); !strings.HasSuffix(seen, want); seen += string(one) {
		if _, err := r.Read(one); err != nil {
			t.Fatalf("%q came without %q: %v", seen, want, err)
		}
	}
}

func TestLayersAndHashAreTheStewardsWord(t *testing.T) {
	b := newBox(t)
	if b.Layers["seccomp"] != backend.Reported || strings.Contains(fmt.Sprint(b.Layers), backend.Enforced) {
		t.Error(b.Layers)
	}
	want := fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile("/bin/sh"))(t)))
	run := b.NewRun()
	if _, file, err := run.Find(wire.Find{Name: "sh", Path: "/bin", Dir: "/"}); file != nil || err != nil || run.FoundSHA256 != want {
		t.Errorf("%q, %v", run.FoundSHA256, err)
	}
	if _, err := b.Refresh(wire.Refresh{}); err == nil || !strings.Contains(err.Error(), "cannot refresh") {
		t.Error(err)
	}
	if restored := must(b.Restore([]wire.Mount{{Kind: wire.Mask, Target: "/usr/bin/env"}}))(t); len(restored.Made) != 1 {
		t.Error(restored)
	}
}

func TestFailuresCrossWithTheirCause(t *testing.T) {
	_, err := start(t).SetUp(wire.Setup{Mounts: []wire.Mount{{Kind: wire.Bind, Source: "/no/such/place", Target: "/a"}}})
	if failed, ok := errors.AsType[*wire.Failed](err); !ok || failed.Errno != int(syscall.ENOENT) {
		t.Error(err)
	}
	near, far := newPipes()
	go ServeWith(far, func(hello []byte) (backend.Guest, error) { //nolint:errcheck // DialWith has it too
		return nil, fault.Usage("no %s", hello).Hint("ask for less")
	})
	if _, err := DialWith(near, []byte("memory")); fmt.Sprint(err) != "no memory" || fault.HintOf(err) != "ask for less" || !fault.IsUsage(err) {
		t.Error(err)
	}
}

func TestAllOutputComesBeforeTheExit(t *testing.T) {
	b := newBox(t)
	data := strings.Repeat("0123456789abcde\n", 1<<18)
	if got := b.shell(strings.NewReader(data), "cat"); got != data {
		t.Errorf("%d bytes of %d came back", len(got), len(data))
	}
	for range 20 { // with no EOF to wait for
		if got := b.shell(nil, "sleep 1000 & head -c 300000 /dev/zero"); len(got) != 300000 {
			t.Fatalf("%d bytes came", len(got))
		}
	}
	both := must(os.Create(filepath.Join(t.TempDir(), "both")))(t)
	defer both.Close()
	_, _, finish := b.spawn(console.Streams{Out: both, Err: both}, "/bin/sh", "-c", "for i in $(seq 200); do echo a; echo b >&2; done")
	if finish(); string(must(os.ReadFile(both.Name()))(t)) != strings.Repeat("a\nb\n", 200) {
		t.Error("stdout and stderr are out of order")
	}
}

func TestInputIsTakenOnlyAsItIsRead(t *testing.T) {
	b := newBox(t)
	path, data := filepath.Join(t.TempDir(), "in"), strings.Repeat("0123456789", 200_000)
	if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
		t.Fatal(err)
	}
	in := must(os.Open(path))(t)
	defer in.Close()
	got := b.shell(in, "true") + b.shell(in, "head -c 5") + b.shell(in, "exec 3<&0; sleep 1000 <&3 & head -c 5000") + b.shell(in, "cat")
	if got != data {
		t.Errorf("four commands read %d bytes of %d", len(got), len(data))
	}
}

func TestAStalledReaderHoldsUpOnlyItsOwnRun(t *testing.T) {
	b := newBox(t)
	r, w, _ := os.Pipe()
	defer w.Close()
	_, _, finish := b.spawn(console.Streams{Out: w, Err: io.Discard}, "/usr/bin/yes")
	await(t, r, "y\n")
	if got := b.shell(nil, "echo free"); got != "free\n" {
		t.Error(got)
	}
	if _ = r.Close(); finish().Signal != int(syscall.SIGPIPE) {
		t.Error("the command did not find its pipe closed")
	}
}

func TestTheTerminalHasTheUsersModesSizeAndKeys(t *testing.T) {
	user, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer wire.CloseAll([]*os.File{user, tty})
	modes := must(unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS))(t)
	modes.Cc[unix.VINTR], modes.Iflag = 'G'&0x1f, modes.Iflag&^unix.IXON
	_, _ = unix.IoctlSetTermios(int(tty.Fd()), unix.TCSETS, modes), pty.Setsize(user, &pty.Winsize{Rows: 31, Cols: 97})
	_, con, finish := newBox(t).spawn(console.Streams{In: tty, Out: tty, Err: tty}, "/bin/sh", "-c",
		`stty -a; echo ready; while [ "$(stty size)" = "31 97" ]; do sleep 0.01; done; stty size; exec cat`)
	for _, want := range []string{"rows 31; columns 97", "intr = ^G", "-ixon", "ready\r\n"} {
		await(t, user, want)
	}
	_ = pty.Setsize(user, &pty.Winsize{Rows: 40, Cols: 120})
	con.Resize()
	await(t, user, "40 120\r\n")
	_, _ = user.WriteString("typed\r")
	await(t, user, "typed\r\ntyped\r\n")
	if _, _ = user.WriteString("\a"); finish().Signal != int(syscall.SIGINT) {
		t.Error("the interrupt key did not end the command")
	}
}

// shout answers only when the other end has closed its half.
type shout struct{}

func (shout) Permits(netip.AddrPort) bool { return true }

func (shout) ServeConn(conn net.Conn, _ netip.AddrPort) {
	defer conn.Close()
	said, _ := io.ReadAll(conn)
	if string(said) == "reset" {
		_ = conn.(interface{ SetLinger(int) error }).SetLinger(0)
		return
	}
	_, _ = conn.Write(bytes.ToUpper(said))
}

func TestEveryKindOfSocketIsRelayed(t *testing.T) {
	b := newBox(t)
	b.Outside = shout{}
	for _, l := range b.Sockets.Listeners {
		go func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				shout{}.ServeConn(conn, netip.AddrPort{})
			}
		}()
	}
	go func() {
		buf := make([]byte, 512)
		if n, from, err := b.Sockets.Resolver.ReadFrom(buf); err == nil {
			_, _ = b.Sockets.Resolver.WriteTo(bytes.ToUpper(buf[:n]), from)
		}
	}()
	long := strings.Repeat("ping", 1<<19)
	cases := [][4]string{
		{"udp", resolverAt, "ping", "PING"}, {"tcp", tcpAt, long, strings.ToUpper(long)}, {"unix", unixAt, "ping", "PING"},
		{"tcp", tcpAt, "reset", "connection reset by peer"},
	}
	if b.AnyClient { // a stand-in, which is an address of the box's own loopback
		cases = append(cases, [4]string{"tcp", "198.18.0.9:443", "ping", "PING"})
	}
	for _, c := range cases {
		if got := b.output(strings.NewReader(c[2]), "/client", c[0], c[1]); !strings.HasSuffix(got, c[3]) {
			t.Errorf("%s %s: %.80q", c[0], c[1], got)
		}
	}

	if _, err := b.Dial(context.Background(), 81); err == nil {
		t.Error("nothing listens yet")
	}
	var out bytes.Buffer
	r, w := io.Pipe()
	_, _, finish := b.spawn(console.Streams{In: strings.NewReader("ping"), Out: &out, Err: w}, "/client", "listen", "127.0.0.1:81")
	await(t, r, "listening\n")
	shout{}.ServeConn(must(b.Dial(context.Background(), 81))(t), netip.AddrPort{})
	if finish(); out.String() != "PING" {
		t.Error(out.String())
	}
}

func TestPauseHoldsTheBoxUntilItIsResumed(t *testing.T) {
	b := newBox(t)
	in, keys, _ := os.Pipe()
	r, w, _ := os.Pipe()
	defer wire.CloseAll([]*os.File{in, r, w})
	_, _, finish := b.spawn(console.Streams{In: in, Out: w, Err: w}, "/bin/sh", "-c", "echo ready; read line; echo $line")
	await(t, r, "ready\n")
	resume, processes, err := b.Pause()
	if err != nil || processes != 1 {
		t.Fatal(processes, err)
	}
	_, _ = keys.WriteString("typed\n")
	_, _ = keys.Close(), r.SetReadDeadline(time.Now().Add(100*time.Millisecond))
	if n, _ := r.Read(make([]byte, 1)); n > 0 {
		t.Fatal("the command ran on")
	}
	resume()
	_ = r.SetReadDeadline(time.Time{})
	await(t, r, "typed\n")
	finish()
}

func BenchmarkACommandsOutput(b *testing.B) {
	box := newBox(b)
	b.SetBytes(1 << 28)
	for b.Loop() {
		_, _, finish := box.spawn(console.Streams{Out: io.Discard, Err: io.Discard}, "/bin/dd", "if=/dev/zero", "bs=64k", "count=4k")
		finish()
	}
}

func TestEveryEndOfTheLinkEndsTheBox(t *testing.T) {
	for name, end := range map[string]func(*box){
		"Kill":   func(b *box) { b.Kill() },
		"stream": func(b *box) { _ = b.stream.Close(); <-b.served }, //nolint:errcheck // only its end matters
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			r, w, _ := os.Pipe()
			defer wire.CloseAll([]*os.File{r, w})
			run, _, _ := b.spawn(console.Streams{Out: w, Err: w}, "/usr/bin/yes")
			await(t, r, "y\n")
			end(b)
			if err := syscall.Kill(b.pid, 0); !errors.Is(err, syscall.ESRCH) {
				t.Errorf("the guest lives: %v", err)
			}
			if _, err := run.Wait(nil); !errors.Is(err, backend.ErrGuestGone) {
				t.Error(err)
			}
		})
	}
}
