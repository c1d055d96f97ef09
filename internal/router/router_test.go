package router

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/sys/unix"
)

func TestWhatTheFirstBytesAskFor(t *testing.T) {
	long := "GET / HTTP/1.1\r\nHost: a.p.localhost\r\nCookie: "
	for head, want := range map[string]wish{
		"":                                  {},
		"GE":                                {},
		"GET / HTTP/1.1\r\nHost: a.p.local": {},
		"PING\r\n":                          {known: true},
		"\x16\x03\x01":                      {known: true},
		"GET / HTTP/1.1\r\nHost: localhost:3000\r\n\r\n":          {true, true, ""},
		"GET / HTTP/1.1\r\nhost: A.P.LocalHost.:3000\r\n\r\nbody": {true, true, "a.p.localhost"},
		"GET / HTTP/1.1\nHost: a.p.localhost.example.test\n\n":    {true, true, ""},
		long + strings.Repeat("x", maxHead-len(long)):             {true, true, "a.p.localhost"},
	} {
		if got := read([]byte(head)); got != want {
			t.Errorf("%.60q: got %+v, want %+v", head, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("Fix_2.b", "My Project", "POST /x HTTP/1.1\r\nHost: a.b.localhost\r\n\r\n")
	f.Fuzz(func(t *testing.T, box, project, head string) {
		if got := read([]byte(head)); got.box != "" && !strings.HasSuffix(got.box, ".localhost") {
			t.Errorf("got %+v", got)
		}
		host := Host(box, project)
		if got := read([]byte("GET / HTTP/1.1\r\nHost: " + host + ":1\r\n\r\n")); got.box != host {
			t.Errorf("%s reads as %+v", host, got)
		}
	})
}

// first opens a route on a port that is free.
func first(t *testing.T, dir, host string) (*Route, uint16) {
	for {
		l, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		port := uint16(l.Addr().(*net.TCPAddr).Port)
		_ = l.Close()
		if r, err := Open(dir, host, port, true); err == nil {
			return greet(t, r, host), port
		} else if !errors.Is(err, unix.EADDRINUSE) {
			t.Fatal(err)
		}
	}
}

// greet answers with its name, and then with all that it was sent.
func greet(t *testing.T, r *Route, name string) *Route {
	t.Cleanup(func() { _ = r.Close() })
	go func() {
		for c, err := r.Accept(); err == nil; c, err = r.Accept() {
			_, _ = io.WriteString(c, name+" ")
			_, _ = io.Copy(c, struct{ io.Reader }{c})
			_ = c.Close()
		}
	}()
	return r
}

func say(t *testing.T, r *Route, request string) string {
	c, err := net.Dial("tcp4", r.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	_, _ = io.WriteString(c, request)
	_ = c.(*net.TCPConn).CloseWrite()
	answer, _ := io.ReadAll(c)
	return string(answer)
}

func get(host string) string { return "GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n" }

func TestRoutesShareAPortAndOutlastEachOther(t *testing.T) {
	const hostA, hostB = "a.p.localhost", "b.p.localhost"
	dir := t.TempDir()
	a, port := first(t, dir, hostA)

	silent, err := net.Dial("tcp4", a.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	if greeting, _ := io.ReadAll(io.LimitReader(silent, int64(len(hostA)))); string(greeting) != hostA {
		t.Errorf("a client that waits for the server got %q", greeting)
	}
	_ = silent.Close()
	if got := say(t, a, "PING"); got != hostA+" PING" {
		t.Errorf("a message that only begins like a request got %q", got)
	}

	if _, err := Open(dir, hostA, port, false); !errors.Is(err, ErrTaken) {
		t.Errorf("a second claim gave %v", err)
	}
	b, err := Open(dir, hostB, port, true)
	if err != nil || b.Unnamed || !a.Unnamed {
		t.Fatalf("got %+v, %v", b, err)
	}
	greet(t, b, hostB)
	for range 20 { // the kernel picks the listener
		for request, want := range map[string]string{get(hostA): hostA, get(hostB): hostB, get("localhost"): hostA, "\x00raw": hostA} {
			if got := say(t, a, request); got != want+" "+request {
				t.Fatalf("%q got %q", request, got)
			}
		}
	}
	_ = a.Close()
	if got := say(t, b, get(hostB)); !strings.HasPrefix(got, hostB) {
		t.Errorf("the route that is left got %q", got)
	}
	if got := say(t, b, get(hostA)); !strings.HasPrefix(got, "HTTP/1.1 404") {
		t.Errorf("the route that has gone got %q", got)
	}
}

func TestAPortIsNeverSharedWithAnotherProgram(t *testing.T) {
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	}}
	l, err := config.Listen(context.Background(), "tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if _, err := Open(t.TempDir(), "a.p.localhost", uint16(l.Addr().(*net.TCPAddr).Port), true); !errors.Is(err, unix.EADDRINUSE) {
		t.Errorf("got %v", err)
	}
}
