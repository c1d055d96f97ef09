package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"
)

// proxy is the way in for clients that honour the proxy variables.
type proxy struct {
	g         *Gateway
	transport *http.Transport
	buffers   bufferPool
	quiet     *log.Logger // net/http would log the box's words to the user's terminal
}

type connKey struct{}

func newProxy(g *Gateway) *proxy {
	return &proxy{g: g, transport: newTransport(g), quiet: log.New(io.Discard, "", 0)}
}

func (p *proxy) server() *http.Server {
	const slack = 4096 // net/http reads this much more than MaxHeaderBytes
	return &http.Server{
		Handler:                      p,
		MaxHeaderBytes:               maxHeaderBytes - slack,
		ReadHeaderTimeout:            p.g.headerTimeout,
		IdleTimeout:                  idleTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     p.quiet,
		ConnState:                    func(c net.Conn, state http.ConnState) { c.(*boxConn).setState(state) },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, c)
		},
	}
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	conn := r.Context().Value(connKey{}).(*boxConn)
	switch {
	case headerLines(r.Header) > maxHeaderLines:
		http.Error(w, fmt.Sprintf("cordon's gateway takes at most %d header lines.", maxHeaderLines), http.StatusRequestHeaderFieldsTooLarge)
	case r.Method == http.MethodConnect:
		p.tunnel(w, r, conn)
	case r.URL.Scheme == "http":
		p.forward(w, r, conn, 80)
	case r.URL.Scheme == "https":
		p.forward(w, r, conn, 443)
	default:
		http.Error(w, "This is cordon's gateway, an HTTP proxy. It takes CONNECT and absolute http or https URLs.", http.StatusBadRequest)
	}
}

func headerLines(h http.Header) (n int) {
	for _, values := range h {
		n += len(values)
	}
	return n
}

// tunnel answers CONNECT.
func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request, box *boxConn) {
	_, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	// A client may send its first bytes without waiting for the answer.
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	early, authority := append([]byte(nil), early...), r.RequestURI
	// Returning lets go of the request and net/http's buffers, which would
	// otherwise last as long as the tunnel.
	go func() {
		defer func() { _ = box.Close() }()
		remote, err := p.open(authority)
		if err != nil {
			status, msg := explain(err)
			writeFailure(box, status, msg)
			return
		}
		defer func() { _ = remote.Close() }()
		defer context.AfterFunc(p.g.ctx, func() { _ = remote.Close() })()
		if _, err := io.WriteString(box, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
			return
		}
		if _, err := remote.Write(early); err == nil {
			relay(box.Conn, remote)
		}
	}()
}

func (p *proxy) open(authority string) (net.Conn, error) {
	t, err := p.g.parseTarget(authority, 0)
	if err != nil {
		return nil, err
	}
	to, err := p.g.admit(t)
	if err != nil {
		return nil, err
	}
	return p.g.connect(to)
}

// explain returns the status and the line that tell the box of err.
func explain(err error) (int, string) {
	if refusal, ok := errors.AsType[*policyError](err); ok {
		return http.StatusForbidden, refusal.Error()
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // without the addresses
	}
	return http.StatusBadGateway, fmt.Sprintf("cordon allows this host but could not reach it: %v.", err)
}

// writeFailure answers on a bare connection with one line of ASCII. The line
// is also the reason phrase, since clients drop the body of a failed CONNECT
// and many show the phrase.
func writeFailure(c net.Conn, status int, line string) {
	_ = c.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = fmt.Fprintf(c, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n",
		status, line, len(line)+1, line)
}
