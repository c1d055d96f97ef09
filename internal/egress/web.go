package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

// web is the part of the gateway that speaks HTTP: to clients of the proxy,
// on opened connections, and to servers.
type web struct {
	g         *Gateway
	server    *http.Server
	roots     func() *x509.CertPool
	transport func() *http.Transport
	buffers   bufferPool
	requests  crowd
}

type connKey struct{}

func newWeb(g *Gateway, roots []byte) *web {
	s := &web{g: g}
	s.roots = sync.OnceValue(func() *x509.CertPool { return RootsWith(roots) })
	s.transport = sync.OnceValue(s.newTransport)
	const slack = 4096 // net/http reads this much more than MaxHeaderBytes
	s.server = &http.Server{
		Handler:                      s,
		MaxHeaderBytes:               maxHeaderBytes - slack,
		ReadHeaderTimeout:            g.headerTimeout,
		IdleTimeout:                  idleTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(io.Discard, "", 0), // it would log the box's words to the user's terminal
		// The box is near, so small windows cost it little.
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 100, MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: 256 << 10, MaxReceiveBufferPerStream: 64 << 10},
		ConnState: func(c net.Conn, state http.ConnState) {
			if c, ok := c.(*http1Conn); ok {
				c.setState(state)
			}
		},
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			if c, ok := c.(*http1Conn); ok {
				return context.WithValue(ctx, connKey{}, c.box)
			}
			return context.WithValue(ctx, connKey{}, c.(*tls.Conn).NetConn())
		},
	}
	return s
}

// RootsWith returns nil for the system's roots alone, which crypto/tls then
// loads when it needs them.
func RootsWith(extra []byte) *x509.CertPool {
	if len(extra) == 0 {
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(extra)
	return pool
}

// newTransport returns a transport that can only dial a request's route: it
// resolves nothing, and reads no proxy variables. Being a transport and not a
// client, it follows no redirect.
func (s *web) newTransport() *http.Transport {
	t := &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) {
			if to, ok := r.Context().Value(originKey{}).(*origin); ok && to.viaProxy() {
				// dialProxy does the TLS, if the proxy has any.
				return &url.URL{Scheme: "http", Host: to.proxy.Host, User: to.proxy.User}, nil
			}
			return nil, nil
		},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			to, ok := ctx.Value(originKey{}).(*origin)
			switch {
			case !ok:
				return nil, errors.New("the request was not admitted")
			case to.viaProxy():
				conn, err := s.g.dialProxy(s.g.ctx, to.proxy)
				return conn, s.g.missed(to.target, err)
			}
			conn, err := s.g.connect(to.route)
			if err == nil && to.scheme == "https" {
				conn = &recordConn{Conn: conn}
			}
			return conn, err
		},
		TLSClientConfig:   &tls.Config{RootCAs: s.roots()},
		ForceAttemptHTTP2: true,
		// The windows bound what a box can make the gateway hold by not reading.
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: 512 << 10, MaxReceiveBufferPerConnection: 16 << 20, SendPingTimeout: 30 * time.Second},
		ReadBufferSize:         1 << 10, // large reads and writes go round these
		WriteBufferSize:        1 << 10,
		DisableCompression:     true,
		MaxIdleConns:           64,
		MaxIdleConnsPerHost:    16,
		IdleConnTimeout:        idleTimeout,
		TLSHandshakeTimeout:    dialTimeout,
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: maxReplyHeader,
	}
	context.AfterFunc(s.g.ctx, t.CloseIdleConnections)
	return t
}

func (s *web) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	box := r.Context().Value(connKey{}).(*boxConn)
	var err error
	switch {
	case headerLines(r.Header) > maxHeaderLines:
		err = &statusError{http.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("cordon's gateway takes at most %d header lines.", maxHeaderLines)}
	case box.opened != nil:
		err = s.serveOpened(w, r, box)
	case !s.g.knows(r):
		err = challenge(w)
	case r.Method == http.MethodConnect:
		err = s.proxyConnect(w, r, box)
	case r.URL.Scheme == "http":
		err = s.proxyURL(w, r, box, 80)
	case r.URL.Scheme == "https":
		err = s.proxyURL(w, r, box, 443)
	default:
		err = &statusError{http.StatusBadRequest, "This is cordon's gateway, an HTTP proxy. It takes CONNECT and absolute http or https URLs."}
	}
	if err != nil {
		fail(w, r, err)
	}
}

func fail(w http.ResponseWriter, _ *http.Request, err error) {
	status, line := explain(err)
	http.Error(w, line, status)
}

func headerLines(h http.Header) (n int) {
	for _, values := range h {
		n += len(values)
	}
	return n
}

// http1Conn is the plain text of a connection that speaks HTTP/1.
type http1Conn struct {
	net.Conn
	box *boxConn

	// While the server waits for a request, lines counts those that have come.
	inHeader atomic.Bool
	lines    atomic.Int64
}

// Read ends a header that has too many lines. net/http bounds only the bytes,
// and a short line costs it twenty times its length in memory.
func (c *http1Conn) Read(p []byte) (int, error) {
	if !c.inHeader.Load() {
		return c.Conn.Read(p)
	}
	// The server reads on only if all that came before was header, so the
	// lines of a body cannot be held against it.
	if c.lines.Load() > maxHeaderLines {
		return 0, errors.New("too many header lines")
	}
	n, err := c.Conn.Read(p[:min(len(p), 1024)])
	c.lines.Add(int64(bytes.Count(p[:n], []byte{'\n'})))
	return n, err
}

func (c *http1Conn) setState(state http.ConnState) {
	c.inHeader.Store(state == http.StateNew || state == http.StateIdle)
	c.lines.Store(0)
}

func (c *http1Conn) CloseWrite() error { return closeWrite(c.Conn) }
