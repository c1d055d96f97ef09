package egress

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"time"
	"unicode"

	"cordon/internal/hostrule"
)

// firstWord is how long a client may be silent before the gateway supposes
// that it waits for the server, as clients of SMTP and MySQL do.
const firstWord = 200 * time.Millisecond

// Permits says at once, with no look-up, whether a connection to an address is
// worth making, so that a refused connect can fail as one. It records only a
// refusal. ServeConn still decides for itself.
func (g *Gateway) Permits(to netip.AddrPort) bool {
	t, err := g.parseTarget(to.String(), 0)
	if err != nil {
		return false
	}
	rules, address := g.rules.Load(), ""
	v, _ := g.check(rules, t) // a question waits in ServeConn, where it blocks no thread of the box
	if addr, literal := t.Host.Addr(); literal && v.Allowed {
		own, _ := g.ownAddrs() // without them, admit refuses
		v, address = rules.CheckAddr(t, addr, own), addr.String()
	}
	if !v.Allowed {
		_ = g.refuse(t, v, address)
	}
	return v.Allowed
}

// ServeConn takes over a connection that the box meant for the address to: a
// stand-in from ServeDNS, or any other. It returns at once.
func (g *Gateway) ServeConn(conn net.Conn, to netip.AddrPort) {
	box := g.take(conn)
	if box == nil {
		return
	}
	go func() {
		t, err := g.parseTarget(to.String(), 0)
		if err == nil {
			err = g.pass(box, t, func() {})
		}
		if err != nil {
			box.turnAway(err)
		}
	}()
}

// pass admits a connection to t, calls admitted, and carries it. After an
// error, nothing has been written to box, and the caller must close it.
func (g *Gateway) pass(box *boxConn, t hostrule.Target, admitted func()) error {
	scheme := "https"
	if t.Port == 80 {
		scheme = "http"
	}
	to, err := g.admit(g.ctx, box, t, scheme)
	if err != nil {
		return err
	}
	switch bound := g.bound(t); {
	case g.rules.Load().Narrowed(t), bound && (t.Port == 80 || t.Port == 443):
		admitted()
		g.open(box, to)
	case g.gated(t):
		admitted()
		g.passGated(box, to)
	case bound, to.proxy != nil && t.Port == 80:
		admitted()
		g.openIfHTTP(box, to, bound)
	default:
		remote, err := g.connect(to)
		if err != nil {
			return err
		}
		admitted()
		g.tunnel(box, remote, t)
	}
	return nil
}

// openIfHTTP opens a connection that turns out to be HTTP, and tunnels any
// other. A secret for a forge must not keep SSH from it.
func (g *Gateway) openIfHTTP(box *boxConn, to *route, bound bool) {
	isHTTP := func() bool { return startsHTTP(box.head) || bound && startsTLS(box.head) }
	_, err := box.peekWithin(firstWord)
	if isHTTP() {
		g.open(box, to)
		return
	}
	silent := errors.Is(err, os.ErrDeadlineExceeded)
	remote, err := g.connect(to)
	if err != nil {
		box.turnAway(err)
		return
	}
	if silent {
		greeting := awaitEither(box, remote)
		// Whatever the server said is dropped, so that timing cannot win a
		// client a tunnel in place of an opened connection.
		if isHTTP() {
			_ = remote.Close()
			g.open(box, to)
			return
		}
		_, _ = box.Write(greeting) // the relay meets any error again
	}
	g.tunnel(box, remote, to.target)
}

// awaitEither returns when one side has spoken or closed, with whatever remote
// has said. What box has said is in its head.
func awaitEither(box *boxConn, remote net.Conn) []byte {
	said := make(chan []byte)
	go func() {
		b := make([]byte, 1024)
		n, _ := remote.Read(b)
		_ = box.SetReadDeadline(time.Now())
		said <- b[:n]
	}()
	_, _ = box.peek(1)
	_ = remote.SetReadDeadline(time.Now())
	greeting := <-said
	_, _ = box.SetReadDeadline(time.Time{}), remote.SetReadDeadline(time.Time{})
	return greeting
}

func (g *Gateway) tunnel(box *boxConn, remote net.Conn, t hostrule.Target) {
	g.relay(box, remote, func() error {
		head, err := box.peek(1)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || !startsTLS(head) {
			return err
		}
		return g.vetHello(box, t)
	})
}

// vetHello refuses a TLS client that asks for another host than t. A front
// end that many sites share would take it there.
func (g *Gateway) vetHello(box *boxConn, t hostrule.Target) error {
	_ = box.SetReadDeadline(time.Now().Add(g.headerTimeout))
	name, err := readServerName(box.peek)
	_ = box.SetReadDeadline(time.Time{})
	switch {
	case errors.Is(err, errNotTLS):
		return nil
	case err != nil:
		err = g.refusef(t, "the TLS ClientHello is malformed, unfinished or over %d KiB", maxHello>>10)
	case name != "":
		err = g.vetServerName(t, name)
	}
	if err != nil {
		box.alert()
	}
	return err
}

func (g *Gateway) vetServerName(t hostrule.Target, name string) error {
	host, err := hostrule.ParseHost(name)
	if err != nil {
		return g.refusef(t, "the TLS server name is not a valid host")
	}
	if host == t.Host {
		return nil
	}
	// An address has no name of its own, so any will do that the box could
	// have had a tunnel to.
	named, rules := hostrule.Target{Host: host, Port: t.Port}, g.rules.Load()
	v, ask := g.check(rules, named)
	if _, literal := t.Host.Addr(); literal && v.Allowed && !ask && !rules.Narrowed(named) && !g.bound(named) {
		return nil
	}
	return g.refusef(t, "the TLS server name is another host, %s", host)
}

// startsHTTP reports whether a server might take head for the start of a
// request. It leans to yes, since a tunnel is not scrubbed.
func startsHTTP(head []byte) bool {
	line, _, whole := bytes.Cut(bytes.ToUpper(bytes.TrimLeftFunc(head, unicode.IsSpace)), []byte("\n"))
	binary := func(c rune) bool { return c < ' ' && !unicode.IsSpace(c) }
	return len(head) > 0 && !bytes.ContainsFunc(line, binary) &&
		(!whole || bytes.Contains(line, []byte("HTTP/")) || bytes.HasPrefix(line, []byte("GET")))
}

// turnAway tells of err in the client's own protocol, as far as that can be
// guessed, and closes the connection.
func (c *boxConn) turnAway(err error) {
	defer func() { _ = c.Close() }()
	status, line := explain(err)
	switch head, _ := c.peekWithin(firstWord); {
	case startsTLS(head):
		if _, refused := errors.AsType[*policyError](err); refused {
			c.alert()
		}
	case startsHTTP(head):
		writeFailure(c, status, line)
	default:
		_, _ = io.WriteString(c, line+"\r\n")
	}
	// To close with bytes unread would send a reset, which can overtake the line.
	_, _ = c.CloseWrite(), c.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.CopyN(io.Discard, c, 1<<20)
}

// alert sends a TLS client the fatal alert access_denied.
func (c *boxConn) alert() {
	_ = c.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = c.Write([]byte{recordAlert, 3, 3, 0, 2, 2, 49})
}
