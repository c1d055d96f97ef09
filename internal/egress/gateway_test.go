package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"cordon/internal/hostrule"
)

func TestCloseEndsEverything(t *testing.T) {
	// The test's clean-up waits for this handler, so the server's side must end too.
	r := newRig(t, "a.example", serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") != "" {
			switchToEcho(w, r)
			return
		}
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	idle, tunnel, stream, socket := r.client(), r.client(), r.client(), r.client()
	tunnel.connect("a.example:80").want(200)
	tunnel.get("/").want(200)
	stream.get("http://a.example/").want(200)
	socket.send(upgrade).want(101)

	must(t, r.Close())
	must(t, <-r.served)
	for _, c := range []*client{idle, tunnel, stream, socket} {
		c.wantEnd()
	}
	if _, err := r.admit(r.ctx, new(boxConn), parse(t, "a.example"), "https"); !errors.Is(err, errClosed) {
		t.Errorf("admitted after Close: %v", err)
	}
	equal(t, "records", len(r.log()), 3)
}

// watchedConn says when the gateway closes it.
type watchedConn struct {
	*net.TCPConn
	closed func()
}

func (c watchedConn) Close() error {
	c.closed()
	return c.TCPConn.Close()
}

// Such a tunnel no longer reads from the box, so closing that side is not enough.
func TestCloseEndsAHalfClosedTunnel(t *testing.T) {
	sawEOF, closed := make(chan struct{}), make(chan struct{})
	r := newRig(t, "a.example", serveTCP(t, func(c *net.TCPConn) {
		echo(c)
		close(sawEOF)
		<-t.Context().Done()
	}), func(r *rig) {
		dial := r.dial
		r.dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			conn, err := dial(ctx, to)
			if err != nil {
				return nil, err
			}
			return watchedConn{conn.(*net.TCPConn), sync.OnceFunc(func() { close(closed) })}, nil
		}
	})
	must(t, r.client().connect("a.example:443").CloseWrite())
	<-sawEOF
	must(t, r.Close())
	<-closed
}

func TestServeAfterClose(t *testing.T) {
	g := New(Config{})
	must(t, g.Close())
	must(t, g.Serve(listen(t)))
}

func TestLostListenerFailsTheGateway(t *testing.T) {
	r := newRig(t, "a.example", serveTCP(t, echo))
	c := r.client()
	c.connect("a.example:443").want(200)
	must(t, r.listener.Close())
	contains(t, fmt.Sprint(<-r.served), "cannot accept")
	c.wantEnd()
}

func TestNothingPassesUnrecorded(t *testing.T) {
	r := newRig(t, "a.example", serveTCP(t, echo))
	open := r.client()
	open.connect("a.example:443").want(200)
	full := errors.New("disk full")
	r.locked(func() { r.recordErr = full })
	r.client().connect("a.example:80").wantEnd()
	open.wantEnd()
	if served, closed := <-r.served, r.Close(); !errors.Is(served, full) || !errors.Is(closed, full) {
		t.Errorf("Serve returned %v and Close %v", served, closed)
	}
	r.wantOutside("a.example a.example", publicAddr+":443")
}

func TestConnectionLimit(t *testing.T) {
	r := newRig(t, "a.example", serveTCP(t, echo))
	clients := make([]*client, maxConns)
	for i := range clients {
		clients[i] = r.client()
		clients[i].connect("a.example:443").want(200)
	}
	contains(t, r.client().body(503), "1024 connections")
	equal(t, "refusals", r.Refused(), []Refusal{{Count: 1, Reason: "past the limit of 1024 connections at once"}})
	for _, c := range clients {
		wantNext(t, c.send("ping").in, "ping")
	}

	must(t, clients[0].Close())
	for open := maxConns; open == maxConns; runtime.Gosched() {
		r.conns.mu.Lock()
		open = len(r.conns.open)
		r.conns.mu.Unlock()
	}
	r.client().connect("a.example:443").want(200)
}

func TestHeaderLimits(t *testing.T) {
	r := newRig(t, "a.example", serveHTTP(t, sayHost))
	const start = "POST http://a.example/ HTTP/1.1\r\nHost: a.example\r\n"
	r.client().send(start+"X: %s\r\n\r\n", strings.Repeat("x", maxHeaderBytes-100)).want(200)
	r.client().send(start+"X: %s\r\n\r\n", strings.Repeat("x", maxHeaderBytes)).want(431)
	r.client().send(start+"%s\r\n", strings.Repeat("X:\n", maxHeaderLines+1)).want(431)

	// Lines of a body and of earlier requests do not count. Those of a header
	// that never ends do.
	c := r.client()
	for range 3 {
		c.send(start+"%sContent-Length: 5000\r\n\r\n%s", strings.Repeat("X: x\r\n", maxHeaderLines-5), strings.Repeat("\n", 5000)).body(200)
	}
	c.send(start+"%s", strings.Repeat("X: x\r\n", maxHeaderLines+1)).want(400)
}

func TestSlowHeaderIsCut(t *testing.T) {
	r := newRig(t, "", "", func(r *rig) { r.headerTimeout = 10 * time.Millisecond })
	r.client().wantEnd()
}

func parse(t *testing.T, host string) hostrule.Target {
	t.Helper()
	target, err := hostrule.ParseTarget(host, 443)
	must(t, err)
	return target
}

func sum(log []Decision, host string) (n int) {
	for _, d := range log {
		if d.Host == host {
			n += d.Count
		}
	}
	return n
}

func TestRepeatsAreFolded(t *testing.T) {
	r := newRig(t, "a.example", "")
	const each = 20_000
	for range each {
		_, _ = r.admit(r.ctx, new(boxConn), parse(t, "a.example"), "https")
		_, _ = r.admit(r.ctx, new(boxConn), parse(t, "b.example"), "https")
	}
	if n := sum(r.log(), "a.example"); n < each/2 {
		t.Errorf("a kill now would leave only %d of %d in the log", n, each)
	}
	_, _ = r.admit(r.ctx, new(boxConn), parse(t, "late.example"), "https")
	equal(t, "a new host, at once", sum(r.log(), "late.example"), 1)

	must(t, r.Close())
	log := r.log()
	equal(t, "counts", []int{sum(log, "a.example"), sum(log, "b.example"), r.Refused()[0].Count}, []int{each, each, each})
	equal(t, "the last single record", log[verbatimDecisions-1].Count, 1)
	if len(log) > verbatimDecisions+20 {
		t.Errorf("%d records", len(log))
	}
}

func TestFloodOfRefusalsHidesNoAllowedHost(t *testing.T) {
	r := newRig(t, "a.example", "")
	const extra = 9000
	for i := range maxRefusals + extra {
		_, _ = r.admit(r.ctx, new(boxConn), parse(t, fmt.Sprintf("h%d.example", i)), "https")
	}
	_, err := r.admit(r.ctx, new(boxConn), parse(t, "a.example"), "https")
	must(t, err)
	must(t, r.Close())
	refused, log := r.Refused(), r.log()
	equal(t, "refusals", len(refused), maxRefusals+1)
	equal(t, "counts", []int{refused[maxRefusals].Count, sum(log, ""), sum(log, "a.example")}, []int{extra, extra, 1})
	if len(log) > maxRefusals+20 {
		t.Errorf("%d records", len(log))
	}
}

func TestHostsThatTheLogCannotNameAreRefused(t *testing.T) {
	r := newRig(t, "*", "")
	for i := range maxAllowedTargets {
		_, err := r.admit(r.ctx, new(boxConn), parse(t, fmt.Sprintf("h%d.example", i)), "https")
		must(t, err)
	}
	r.locked(func() { r.lookups = nil })
	contains(t, r.client().connect("more.example:443").body(403), "5000 distinct hosts")
	_, err := r.admit(r.ctx, new(boxConn), parse(t, "h0.example"), "https")
	must(t, err)
	r.wantOutside("h0.example", "")
}
