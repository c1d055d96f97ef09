package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cordon/internal/hostrule"
)

// serveTLS has a certificate for example.com and *.example.com.
func serveTLS(t testing.TB, h2 bool, handle http.HandlerFunc) *httptest.Server {
	s := httptest.NewUnstartedServer(handle)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	if s.EnableHTTP2 = h2; h2 {
		s.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	}
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func newTLSRig(t testing.TB, rules string, secrets Secrets, s *httptest.Server) *rig {
	return newRigWith(t, Config{Secrets: secrets, Roots: certOf(s)}, rules, s.Listener.Addr().String())
}

// trust trusts the run's authority alone, so only an opened connection passes.
func (r *rig) trust(name string) *tls.Config {
	return &tls.Config{ServerName: name, RootCAs: poolOf(r.authority.PEM())}
}

func poolOf(pem []byte) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(pem)
	return pool
}

// browser is a client of the proxy that follows no redirect and decodes nothing.
func (r *rig) browser(h2 bool) *http.Transport {
	t := &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: r.listener.Addr().String()}),
		TLSClientConfig: r.trust(""), ForceAttemptHTTP2: h2, DisableCompression: true,
	}
	r.t.Cleanup(t.CloseIdleConnections)
	return t
}

// opened speaks HTTP/1 over TLS to a name's stand-in.
func (r *rig) opened(name string) *client {
	c := r.byName(name, "443")
	conn := tls.Client(c.halfCloser, r.trust(name))
	must(r.t, conn.Handshake())
	return &client{conn, r.t, bufio.NewReader(conn)}
}

// fetch sends "METHOD URL" with headers as "Name: value", and returns the
// response with its body read.
func fetch(t testing.TB, via http.RoundTripper, line string, headers ...string) (http.Response, string) {
	t.Helper()
	method, to, _ := strings.Cut(line, " ")
	req, err := http.NewRequest(method, to, nil)
	must(t, err)
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		req.Header.Add(name, value)
	}
	req.Host = req.Header.Get("Host")
	resp, err := via.RoundTrip(req)
	must(t, err)
	defer resp.Body.Close()
	body := readAll(t, resp.Body)
	return *resp, body
}

func eachVersion(t *testing.T, test func(t *testing.T, near, far bool)) {
	for _, near := range []bool{false, true} {
		for _, far := range []bool{false, true} {
			t.Run(fmt.Sprintf("h2 client %v server %v", near, far), func(t *testing.T) { test(t, near, far) })
		}
	}
}

func TestPathRules(t *testing.T) {
	eachVersion(t, func(t *testing.T, near, far bool) {
		var reached atomic.Int64
		r := newTLSRig(t, "GET+example.com/org/** other.example.com", nil, serveTLS(t, far, func(w http.ResponseWriter, r *http.Request) {
			reached.Add(1)
			_, _ = fmt.Fprint(w, r.ProtoMajor == 2, " ", r.TLS.ServerName, " ", r.Host, " ", r.RequestURI)
		}))
		b := r.browser(near)
		resp, body := fetch(t, b, "GET https://example.com/org/a%2Fb?c")
		equal(t, "the server saw", body, fmt.Sprint(far, " example.com example.com /org/a%2Fb?c"))
		equal(t, "HTTP/2", resp.ProtoMajor == 2, near)
		equal(t, "record", r.log()[1].Reason, "allowed by GET example.com:443/org/**")

		for _, c := range [][3]string{
			{"POST https://example.com/org/a", "X: y", "POST /org/a is not on the allowlist. The user can allow it with: cordon run --allow 'POST example.com/org/a'"},
			{"GET https://example.com/org/../x", "X: y", "servers differ"},
			{"GET https://example.com/org/a", "X-HTTP-Method-Override: PUT", "GET,PUT /org/a"},
			{"GET https://example.com/org/a", "Host: other.example.com", "Host header"},
			{"GET https://example.com/org/a", "Host: example.com:444", "Host header"},
			{"POST http://example.com/org/a", "X: y", "not on the allowlist"},
		} {
			resp, body := fetch(t, b, c[0], c[1])
			contains(t, resp.Status+body, "403", c[2])
		}
		equal(t, "requests that reached the server", reached.Load(), 1)

		must(t, r.Allow("POST example.com/org/a"))
		resp, _ = fetch(t, b, "POST https://example.com/org/a")
		equal(t, "after a live allow", resp.StatusCode, 200)
	})
}

func TestNoWayRoundPathRules(t *testing.T) {
	var mu sync.Mutex
	var seen []string
	r := newRig(t, "GET+a.example:*/x", serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, r.Method+" "+r.RequestURI+r.Header.Get("Upgrade"))
	}))
	const host = " HTTP/1.1\r\nHost: a.example\r\n"
	tunnel := r.client()
	tunnel.connect("a.example:81").want(200)
	tunnel.send("PUT /x" + host + "\r\n").body(403)
	tunnel.send("CONNECT a.example:81" + host + "\r\n").body(403)
	tunnel.send("GET http://b.example/x" + host + "\r\n").body(403)
	tunnel.send("GET http:/x/y" + host + "\r\n").body(403)
	tunnel.send("GET http:x" + host + "\r\n").body(403)
	tunnel.send("GET /x" + host + "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n").body(403)
	tunnel.send("GET /x" + host + "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n\r\n").body(200)
	r.byName("a.example", "22").send("SSH-2.0-x\r\n").want(400)
	mu.Lock()
	defer mu.Unlock()
	equal(t, "the server saw", seen, []string{"GET /x"})
}

func TestOtherHostsAreNotOpened(t *testing.T) {
	s := serveTLS(t, true, sayHost)
	r := newTLSRig(t, "*.example.com", vault(t, "a.example.com"), s)
	must(t, tls.Client(r.byName("b.example.com", "443"), &tls.Config{ServerName: "b.example.com", RootCAs: poolOf(certOf(s))}).Handshake())
	equal(t, "an authority with no need of one", newRig(t, "*", "").authority.PEM(), nil)
}

func TestFailedHandshakesAreExplained(t *testing.T) {
	s := serveTLS(t, false, sayHost)
	r := newTLSRig(t, "GET+*.example.com", nil, s)
	contains(t, fmt.Sprint(tls.Client(r.byName("a.example.com", "443"), r.trust("b.example.com")).Handshake()), "access denied")
	c := r.byName("a.example.com", "443")
	contains(t, fmt.Sprint(tls.Client(c, &tls.Config{ServerName: "a.example.com", RootCAs: poolOf(certOf(s))}).Handshake()), "unknown authority")
	c.wantEnd()
	contains(t, fmt.Sprint(r.Refused()), "another host, b.example.com", "trust the run's certificate authority")
}

func TestAuthorityIsLimitedToItsHosts(t *testing.T) {
	for rules, hosts := range map[string]map[string]bool{
		"GET+a.example GET+*.b.example": {"a.example": true, "x.y.b.example": true, "c.example": false, "xa.example": false, publicAddr: false, "2001:db8::1": false},
		"GET+" + publicAddr:             {publicAddr: true, ownAddr: false, "2001:db8::1": false, "a.example": false},
	} {
		a := newRig(t, rules, "").authority
		for name, want := range hosts {
			h, err := hostrule.ParseHost(name)
			must(t, err)
			cert, err := a.certificate(h)
			must(t, err)
			leaf, err := x509.ParseCertificate(cert.Certificate[0])
			must(t, err)
			if _, err = leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: poolOf(a.PEM())}); (err == nil) != want {
				t.Errorf("%s: %s: %v", rules, name, err)
			}
		}
	}
}

// Each side waits for the other, so any buffering would hang.
func TestOpenedStreamsAreNotBuffered(t *testing.T) {
	eachVersion(t, func(t *testing.T, near, far bool) {
		ended := make(chan struct{})
		r := newTLSRig(t, "example.com", vault(t, "example.com"), serveTLS(t, far, func(w http.ResponseWriter, r *http.Request) {
			defer close(ended)
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			for b := make([]byte, 1); control.Flush() == nil; {
				if n, _ := r.Body.Read(b); n == 0 {
					return
				}
				_, _ = fmt.Fprintf(w, "data: %s\n\n", b)
			}
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		body, send := io.Pipe()
		req, _ := http.NewRequestWithContext(ctx, "POST", "https://example.com/", body)
		resp, err := r.browser(near).RoundTrip(req)
		must(t, err)
		for _, s := range []string{"a", "b"} {
			_, _ = io.WriteString(send, s)
			wantNext(t, resp.Body, "data: "+s+"\n\n")
		}
		_, _ = resp.Body.Close(), send.CloseWithError(net.ErrClosed)
		<-ended
	})
}

func TestOpenedHeadersAreLimited(t *testing.T) {
	r := newTLSRig(t, "GET+example.com", nil, serveTLS(t, false, sayHost))
	r.opened("example.com").send("GET / HTTP/1.1\r\n%s", strings.Repeat("X: x\r\n", maxHeaderLines+1)).want(400)
	resp, _ := fetch(t, r.browser(true), "GET https://example.com/", strings.Split(strings.Repeat(",X: x", maxHeaderLines+1)[1:], ",")...)
	equal(t, "status", resp.StatusCode, 431)
}

func TestCollectorIsSetBack(t *testing.T) {
	percent := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	defer debug.SetGCPercent(debug.SetGCPercent(77))
	var c crowd
	for range crowded + 1 {
		c.enter()
	}
	equal(t, "in a crowd", percent(), frugalPercent)
	for range crowded + 1 {
		c.leave()
	}
	equal(t, "after it", percent(), 77)
}

func TestRequestLimit(t *testing.T) {
	r := newTLSRig(t, "GET+example.com", nil, serveTLS(t, true, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	b := r.browser(true)
	for range maxRequests {
		req, _ := http.NewRequestWithContext(t.Context(), "GET", "https://example.com/", nil)
		resp, err := b.RoundTrip(req) //nolint:bodyclose // the stream lasts until the test ends
		must(t, err)
		equal(t, "status", resp.StatusCode, 200)
	}
	resp, body := fetch(t, b, "GET https://example.com/")
	contains(t, resp.Status+body, "503", "1024 requests")
}

func BenchmarkNewAuthority(b *testing.B) {
	rules := new(hostrule.List)
	must(b, rules.Allow("GET a.example"))
	for b.Loop() {
		_, err := NewAuthority(rules, nil)
		must(b, err)
	}
}
