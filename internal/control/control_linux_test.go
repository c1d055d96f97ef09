package control

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/secret"
	"cordon/internal/testenv"
)

// With this variable the test binary is a client, in whatever it was started.
const asClient = "CONTROL_TEST_CLIENT"

func TestMain(m *testing.M) {
	if dir := os.Getenv(asClient); dir != "" {
		fmt.Println(Allow(dir, "child.test"))
		return
	}
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type handler struct {
	mu    sync.Mutex
	calls []string
	err   error
}

func (h *handler) Allow(spec string) error  { return h.note("allow " + spec) }
func (h *handler) Revoke(name string) error { return h.note("revoke " + name) }

func (h *handler) note(call string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, call)
	return h.err
}

func (h *handler) got(t *testing.T, want ...string) {
	t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Equal(h.calls, want) {
		t.Errorf("the run got %q, want %q", h.calls, want)
	}
}

func listen(t *testing.T, dir string, h *handler) *Server {
	s, err := Listen(dir, h)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestAClientReachesEveryLiveRun(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 50))
	reaches := func(want int) {
		t.Helper()
		if answers, err := Allow(dir, "a.test"); err != nil || len(answers) != want || errors.Join(answers...) != nil {
			t.Fatalf("got %v, %v; want %d runs", answers, err, want)
		}
	}
	reaches(0)
	must(t, os.Mkdir(dir, 0o700))
	var first, second handler
	a, b := listen(t, dir, &first), listen(t, dir, &second)
	reaches(2)
	must(t, a.Close())
	reaches(1)
	_, err := Revoke(dir, "KEY")
	must(t, errors.Join(err, b.Close()))
	reaches(0)
	first.got(t, "allow a.test")
	second.got(t, "allow a.test", "allow a.test", "revoke KEY")
	must(t, os.Remove(dir)) // so nothing is left in it
}

func TestErrorsArriveWhole(t *testing.T) {
	for _, want := range []error{
		errors.New("plain"), fault.Usage("bad rule").Hint("do\nthis"), secret.NewVault(nil).Revoke("KEY"),
	} {
		dir := t.TempDir()
		listen(t, dir, &handler{err: want})
		answers, err := Revoke(dir, "KEY")
		must(t, err)
		describe := func(err error) string {
			return fmt.Sprint(err, fault.HintOf(err), fault.IsUsage(err), errors.Is(err, secret.ErrNotGranted))
		}
		if len(answers) != 1 || describe(answers[0]) != describe(want) {
			t.Errorf("got %v, want %v", answers, want)
		}
	}
}

func TestStaleSocketsAreSweptAndOthersKept(t *testing.T) {
	dir, old := t.TempDir(), time.Now().Add(-time.Hour)
	for _, name := range []string{"control-killed.sock", "control-newborn.sock", "control-live.sock", "other.sock"} {
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, name)})
		must(t, err)
		l.SetUnlinkOnClose(false)
		if name == "control-live.sock" {
			defer l.Close()
		} else {
			must(t, l.Close())
		}
		if name != "control-newborn.sock" {
			must(t, os.Chtimes(filepath.Join(dir, name), old, old))
		}
	}
	must(t, listen(t, dir, new(handler)).Close())
	left, _ := filepath.Glob(filepath.Join(dir, "*"))
	if len(left) != 3 || slices.Contains(left, filepath.Join(dir, "control-killed.sock")) {
		t.Errorf("left: %q", left)
	}
	must(t, os.Remove(filepath.Join(dir, "control-live.sock")))
	if answers, err := Allow(dir, "a.test"); err != nil || len(answers) != 0 {
		t.Errorf("a dead run answers: %v, %v", answers, err)
	}
}

func TestBadRequests(t *testing.T) {
	var h handler
	s := listen(t, t.TempDir(), &h)
	dial := func() net.Conn {
		conn, err := net.Dial("unix", s.listener.Addr().String())
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	dial() // one that says nothing keeps nobody waiting
	for request, want := range map[string]string{
		`{"version":1,"op":"allow","rule":"a.test"}`:               `{"version":1}`,
		`{"version":2,"op":{}}`:                                    "older cordon",
		`{"version":1,"op":"approve"}`:                             "older cordon",
		`{"version":1,"op":"allow","rule":"b.test","until":"1h"}`:  "older cordon",
		`{"op":"allow","rule":"b.test"}`:                           "cannot be read",
		`{"version":1,"op":"allow","rule":"b.test"} and then some`: "cannot be read",
		strings.Repeat("x", maxMessage):                            "at most 16384 bytes",
	} {
		conn := dial()
		_, _ = io.WriteString(conn, request+"\n")
		if got, err := readLine(conn); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%.60s: got %s, %v", request, got, err)
		}
	}
	h.got(t, "allow a.test")
}

func TestOnlyTheUserOutsideABoxIsAnswered(t *testing.T) {
	self := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	for name, c := range map[string]struct {
		attr         syscall.SysProcAttr
		root, served bool
	}{
		"control":        {served: true},
		"user namespace": {attr: syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: self(os.Geteuid()), GidMappings: self(os.Getegid())}},
		"PID namespace":  {attr: syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}, root: true},
		// It can open the socket, so that only the check keeps it out.
		"another user": {attr: syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}, AmbientCaps: []uintptr{unix.CAP_DAC_OVERRIDE}}, root: true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.root && os.Geteuid() != 0 {
				testenv.Missing(t, "root")
			}
			if c.attr.Cloneflags != 0 {
				testenv.Namespaces(t)
			}
			var h handler
			dir := t.TempDir()
			listen(t, dir, &h)
			cmd := exec.Command("/proc/self/exe")
			cmd.Env, cmd.SysProcAttr = []string{asClient + "=" + dir, "GOCOVERDIR=" + dir}, &c.attr
			out, err := cmd.Output()
			must(t, err)
			if c.served {
				h.got(t, "allow child.test")
			} else if h.got(t); !strings.Contains(string(out), "only by the user who started it") {
				t.Errorf("the client got %s", out)
			}
		})
	}
}

func FuzzHandle(f *testing.F) {
	f.Add([]byte(`{"version":1,"op":"allow","rule":"a.test"}`))
	f.Add([]byte(`{"version":1,"op":"revoke","name":"KEY"}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		var h handler
		if err := (&Server{handler: &h}).handle(line, new(Waiting)); err == nil != (len(h.calls) == 1) {
			t.Fatalf("%v, after %q", err, h.calls)
		}
	})
}

func BenchmarkListenAndClose(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		s, err := Listen(dir, new(handler))
		must(b, err)
		must(b, s.Close())
	}
}
