package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"
)

type routeKey struct{}

// newTransport returns a transport that can only dial a request's route: it
// resolves nothing, and ignores the host's proxy variables.
func newTransport(g *Gateway) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			to, ok := ctx.Value(routeKey{}).(route)
			if !ok {
				return nil, errors.New("the request was not admitted")
			}
			return g.connect(to)
		},
		DisableCompression:     true,
		MaxIdleConns:           64,
		MaxIdleConnsPerHost:    16,
		IdleConnTimeout:        idleTimeout,
		TLSHandshakeTimeout:    dialTimeout,
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: maxReplyHeader,
	}
}

// forward answers a request for an absolute URL.
func (p *proxy) forward(w http.ResponseWriter, r *http.Request, box *boxConn, defaultPort uint16) {
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		status, line := explain(err)
		http.Error(w, line, status)
	}
	t, err := p.g.parseTarget(r.URL.Host, defaultPort)
	if err != nil {
		fail(w, r, err)
		return
	}
	to, err := p.g.admit(t)
	if err != nil {
		fail(w, r, err)
		return
	}

	// net/http ends a request's context at the client's EOF, which may be only
	// a half-close. So the exchange has a context of its own.
	ctx, cancel := context.WithCancel(p.g.ctx)
	defer cancel()
	defer context.AfterFunc(r.Context(), func() {
		box.awaitSilence(ctx, p.g.lingerTimeout)
		cancel()
	})()
	// With this value ReverseProxy cuts the connection when a body breaks off,
	// rather than ending the body as if it were whole.
	out := context.WithValue(ctx, http.ServerContextKey, r.Context().Value(http.ServerContextKey))
	out = context.WithValue(out, routeKey{}, to)

	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 always can
	w.Header()["Content-Type"] = nil                     // do not guess one that the server left out
	(&httputil.ReverseProxy{
		Rewrite: func(pr *httputil.ProxyRequest) {
			pr.Out.URL.Host, pr.Out.Host = t.String(), t.String()
			if pr.In.URL.Port() == "" {
				pr.Out.Host = t.Host.Bracketed()
			}
			pr.Out.URL.RawQuery = pr.In.URL.RawQuery // ReverseProxy drops what it cannot parse
		},
		Transport:     p.transport,
		FlushInterval: -1,
		BufferPool:    &p.buffers,
		ErrorLog:      p.quiet,
		ErrorHandler:  fail,
	}).ServeHTTP(w, r.WithContext(out))
}

// awaitSilence returns when ctx ends or nothing has been sent to the box for
// a whole period. Only a write can tell a client that is still listening from
// one that has gone, so a silent server must not be waited on for ever.
func (c *boxConn) awaitSilence(ctx context.Context, period time.Duration) {
	for {
		before := c.writes.Load()
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
		}
		if c.writes.Load() == before && before%2 == 0 {
			return
		}
	}
}

// bufferPool lends the buffers that response bodies pass through. An open
// stream holds one, so they are smaller than net/http's own.
type bufferPool struct{ pool sync.Pool }

type buffer [8 << 10]byte

func (p *bufferPool) Get() []byte {
	if b, ok := p.pool.Get().(*buffer); ok {
		return b[:]
	}
	return new(buffer)[:]
}

func (p *bufferPool) Put(b []byte) { p.pool.Put((*buffer)(b)) }
