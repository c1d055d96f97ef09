package egress

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"
)

// origin is where requests go, and whether over TLS.
type origin struct {
	*route
	scheme string
}

type originKey struct{}

// exchange judges one request to an admitted origin, and forwards it. An
// error means that nothing has been sent either way.
func (s *web) exchange(w http.ResponseWriter, r *http.Request, box *boxConn, to *origin) error {
	bound := s.g.bound(to.target)
	if err := s.g.judge(r, to, bound); err != nil {
		return err
	}
	if !s.requests.enter() {
		reason := fmt.Sprintf("past the limit of %d requests at once", maxRequests)
		_ = s.g.note(Decision{Reason: reason}, "") // it is refused in either case
		return &statusError{http.StatusServiceUnavailable, "cordon's gateway is " + reason + "."}
	}
	defer s.requests.leave()
	release, err := s.g.holdRequest(r, box, to)
	if err != nil {
		return err
	}
	defer release()

	// In HTTP/1, net/http ends a request's context at the client's EOF, which
	// may be only a half-close. So the exchange has a context of its own.
	ctx, cancel := context.WithCancel(s.g.ctx)
	defer cancel()
	defer context.AfterFunc(box.cut, cancel)()
	defer context.AfterFunc(r.Context(), func() {
		if r.ProtoMajor == 1 {
			box.awaitSilence(ctx, s.g.lingerTimeout)
		}
		cancel()
	})()
	// With this value ReverseProxy cuts the connection when a body breaks off,
	// rather than ending the body as if it were whole.
	out := context.WithValue(ctx, http.ServerContextKey, r.Context().Value(http.ServerContextKey))
	out = context.WithValue(out, originKey{}, to)

	_ = http.NewResponseController(w).EnableFullDuplex() // both versions can
	w.Header()["Content-Type"] = nil                     // do not guess one that the server left out
	proxy := &httputil.ReverseProxy{
		Rewrite:       to.address,
		Transport:     s.transport(),
		FlushInterval: -1,
		BufferPool:    &s.buffers,
		ErrorLog:      s.server.ErrorLog,
		ErrorHandler:  fail,
	}
	if !bound {
		proxy.ServeHTTP(w, r.WithContext(out))
		return nil
	}
	proxy.Transport = &injector{s.g, to, proxy.Transport}
	clean := newScrubber(w, r, s.g.secrets)
	proxy.ServeHTTP(clean, r.WithContext(out))
	// Not deferred: the tail of a body that broke off may be part of a value.
	clean.finish()
	return nil
}

// judge applies the rules for methods and paths.
func (g *Gateway) judge(r *http.Request, to *origin, bound bool) error {
	t, rules := to.target, g.rules.Load()
	if r.URL.Opaque != "" {
		// It would be sent as it stands, and could name another host.
		return g.refusef(t, "the request's target is neither a path nor a URL")
	}
	if r.Method == http.MethodTrace && to.viaProxy() {
		return g.refusef(t, "TRACE could show the box the credentials for the user's proxy")
	}
	narrowed := rules.Narrowed(t)
	if upgrade := r.Header["Upgrade"]; (narrowed || bound || g.gated(t)) && (len(upgrade) != 1 || !strings.EqualFold(upgrade[0], "websocket")) {
		// After h2c or the like, requests would pass unread. An upgrade is only
		// an offer, so the request still makes sense without it.
		r.Header.Del("Upgrade")
	}
	if !narrowed {
		return nil
	}
	if to.approved && !rules.Check(t).Allowed {
		// The yes stands in for an allow rule. Deny rules for requests still hold.
		if wider, err := rules.Widened(t.String(), nil); err == nil {
			rules = wider
		}
	}
	v := rules.CheckRequest(t, r)
	if !v.Allowed {
		return g.refuse(t, v, "")
	}
	return g.note(Decision{Host: t.Host.String(), Port: int(t.Port), Allowed: true, Reason: v.Reason}, "")
}

// address makes a request name the host that was checked.
func (o *origin) address(pr *httputil.ProxyRequest) {
	u := pr.Out.URL
	u.Scheme, u.Host, pr.Out.Host = o.scheme, o.target.String(), o.target.String()
	// A proxy takes the port from Host, so only the scheme's own may be left out.
	implied := o.scheme == "http" && o.target.Port == 80 || o.scheme == "https" && o.target.Port == 443
	if implied && (&url.URL{Host: pr.In.Host}).Port() == "" {
		pr.Out.Host = o.target.Host.Bracketed()
	}
	u.RawQuery = pr.In.URL.RawQuery // ReverseProxy drops what it cannot parse
}

// viaProxy reports whether requests are handed to the user's proxy as they
// are. Many proxies take CONNECT for port 443 only.
func (o *origin) viaProxy() bool { return o.proxy != nil && o.scheme == "http" }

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
