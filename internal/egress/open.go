package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"

	"cordon/internal/hostrule"
)

// open serves a connection as the target's own HTTP server would, over TLS if
// the client begins it.
func (g *Gateway) open(box *boxConn, to *route) {
	conn, err := g.unwrap(box, to)
	if err != nil {
		_ = box.Close()
		return
	}
	_ = g.web().server.Serve(&oneConn{conn, conn.LocalAddr()}) // it ends after the one, which goes on
}

// unwrap returns the connection in the form that the HTTP server takes.
func (g *Gateway) unwrap(box *boxConn, to *route) (net.Conn, error) {
	head, err := box.peekWithin(idleTimeout) // browsers and pools connect ahead of need
	if err != nil {
		return nil, err
	}
	if !startsTLS(head) {
		box.opened = &origin{to, "http"}
		return &http1Conn{Conn: box, box: box}, nil
	}
	if err := g.vetHello(box, to.target); err != nil {
		return nil, err
	}
	cert, err := g.authority.certificate(to.target.Host)
	if err != nil {
		box.alert()
		return nil, g.refusef(to.target, "%v", err)
	}
	conn := tls.Server(box, &tls.Config{
		Certificates:           []tls.Certificate{*cert},
		NextProtos:             []string{"h2", "http/1.1"},
		SessionTicketsDisabled: true,
	})
	ctx, cancel := context.WithTimeout(g.ctx, g.headerTimeout)
	defer cancel()
	if err := conn.HandshakeContext(ctx); errors.Is(err, io.EOF) || g.ctx.Err() != nil {
		return nil, net.ErrClosed
	} else if err != nil {
		return nil, g.refusef(to.target, "TLS with the gateway failed; the client must speak HTTP and trust the run's certificate authority")
	}
	box.opened = &origin{to, "https"}
	if conn.ConnectionState().NegotiatedProtocol == "h2" {
		return conn, nil
	}
	return &http1Conn{Conn: conn, box: box}, nil
}

// serveOpened answers a request on an opened connection.
func (s *web) serveOpened(w http.ResponseWriter, r *http.Request, box *boxConn) error {
	t := box.opened.target
	if r.Method == http.MethodConnect {
		return s.g.refusef(t, "CONNECT cannot pass to a host that has a secret or a path rule")
	}
	named, err := hostrule.ParseTarget(r.Host, t.Port)
	if addr, _ := t.Host.Addr(); addr.IsLoopback() && named.Host.String() == "localhost" {
		named.Host = t.Host // a port of the host's, which the box has on its own loopback
	}
	if err != nil || named != t {
		return s.g.refusef(t, "the Host header does not name this host and port")
	}
	return s.exchange(w, r, box, box.opened)
}

// oneConn is a listener for a connection that is already there.
type oneConn struct {
	conn net.Conn
	addr net.Addr
}

func (l *oneConn) Accept() (net.Conn, error) {
	conn := l.conn
	if l.conn = nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.addr }
