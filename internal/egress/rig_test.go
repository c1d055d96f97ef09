package egress

import (
	"bufio"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cordon/internal/hostrule"
)

// Addresses from the ranges kept for documentation. None is ever dialled.
const (
	publicAddr = "203.0.113.1"
	ownAddr    = "203.0.113.9"
)

// rig is a gateway in a made-up world: names resolve from a table, and every
// dial leads to the test's one server.
type rig struct {
	*Gateway
	t        testing.TB
	listener net.Listener
	served   chan error

	mu        sync.Mutex
	names     map[string]string // addresses with spaces between; others get publicAddr
	recordErr error
	lookups   []string
	dials     []string
	decisions []Decision
}

// newRig reads rules with spaces between: !X denies, X=IP pins, X allows.
// A plus sign stands for the space after a rule's methods.
func newRig(t testing.TB, rules, server string, adjust ...func(*rig)) *rig {
	t.Helper()
	return newRigWith(t, Config{}, rules, server, adjust...)
}

func newRigWith(t testing.TB, c Config, rules, server string, adjust ...func(*rig)) *rig {
	t.Helper()
	list := new(hostrule.List)
	for spec := range strings.FieldsSeq(rules) {
		switch spec = strings.Replace(spec, "+", " ", 1); {
		case spec[0] == '!':
			must(t, list.Deny(spec[1:]))
		case strings.Contains(spec, "="):
			must(t, list.Pin(spec))
		default:
			must(t, list.Allow(spec))
		}
	}
	r := &rig{t: t, listener: listen(t), served: make(chan error, 1), names: map[string]string{}}
	authority, err := NewAuthority(list, c.Secrets)
	must(t, err)
	c.Rules, c.Record, c.Authority = list, r.record, authority
	r.Gateway = New(c)
	r.lookup = r.resolve
	r.ownAddrs = func() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr(ownAddr)}, nil }
	r.dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		r.locked(func() { r.dials = append(r.dials, to.String()) })
		if server == "" {
			return nil, errors.New("no server")
		}
		return r.dialTCP(ctx, netip.MustParseAddrPort(server))
	}
	for _, f := range adjust {
		f(r)
	}
	go func() { r.served <- r.Serve(r.listener) }()
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func (r *rig) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) record(d Decision) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.decisions = append(r.decisions, d)
	return r.recordErr
}

func (r *rig) resolve(_ context.Context, name string) (addrs []netip.Addr, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lookups = append(r.lookups, name)
	answer, ok := r.names[name]
	if !ok {
		answer = publicAddr
	}
	for s := range strings.FieldsSeq(answer) {
		addrs = append(addrs, netip.MustParseAddr(s))
	}
	return addrs, nil
}

func (r *rig) log() (list []Decision) {
	r.locked(func() { list = slices.Clone(r.decisions) })
	return list
}

// wantOutside checks all that the gateway has looked up and dialled.
func (r *rig) wantOutside(lookups, dials string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	equal(r.t, "lookups", strings.Join(r.lookups, " "), lookups)
	equal(r.t, "dials", strings.Join(r.dials, " "), dials)
}

// client is one connection from the box.
type client struct {
	halfCloser
	t  testing.TB
	in *bufio.Reader
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func connectTo(t testing.TB, addr string) *client {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute))) // a hang becomes a failure
	return &client{conn.(*net.TCPConn), t, bufio.NewReaderSize(conn, 256)}
}

func (r *rig) client() *client { return connectTo(r.t, r.listener.Addr().String()) }

func (c *client) send(format string, args ...any) *client {
	c.t.Helper()
	_, err := fmt.Fprintf(c, format, args...)
	must(c.t, err)
	return c
}

func (c *client) get(url string) *client {
	return c.send("GET %s HTTP/1.1\r\nHost: ignored.example\r\n\r\n", url)
}

func (c *client) connect(authority string) *client {
	return c.send("CONNECT %s HTTP/1.1\r\nHost: ignored.example\r\n\r\n", authority)
}

// reply is a response whose body is still on the connection.
type reply struct {
	line   string
	header http.Header
	body   io.Reader
}

func (c *client) want(status int) reply {
	c.t.Helper()
	resp, err := http.ReadResponse(c.in, nil) //nolint:bodyclose // closing would drain a stream; the connection is closed instead
	must(c.t, err)
	if resp.StatusCode != status {
		c.t.Fatalf("got %s, want %d", resp.Status, status)
	}
	return reply{resp.Status, resp.Header, resp.Body}
}

func (c *client) body(status int) string {
	c.t.Helper()
	return readAll(c.t, c.want(status).body)
}

// wantEnd waits for the gateway to close or reset the connection.
func (c *client) wantEnd() {
	c.t.Helper()
	_, err := io.Copy(io.Discard, c.in)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		c.t.Fatal("the connection is still open")
	}
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func serveTCP(t testing.TB, handle func(*net.TCPConn)) string {
	l := listen(t)
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = conn.Close() }()
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
	return l.Addr().String()
}

// echo has a small buffer, so that a thousand of it do not hide the gateway's
// use of memory.
func echo(c *net.TCPConn) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{c}, struct{ io.Reader }{c}, make([]byte, 512))
}

func serveHTTP(t testing.TB, handle http.HandlerFunc) string {
	s := httptest.NewServer(handle)
	t.Cleanup(s.Close)
	return s.Listener.Addr().String()
}

func certOf(s *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
}

func sayHost(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Host) }

func readAll(t testing.TB, r io.Reader) string {
	t.Helper()
	data, err := io.ReadAll(r)
	must(t, err)
	return string(data)
}

func wantNext(t testing.TB, r io.Reader, want string) {
	t.Helper()
	equal(t, "the next bytes", readAll(t, io.LimitReader(r, int64(len(want)))), want)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func contains(t testing.TB, s string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(s, part) {
			t.Fatalf("%q lacks %q", s, part)
		}
	}
}
