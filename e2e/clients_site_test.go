//go:build linux

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cordon/internal/testenv"
)

const (
	siteToken = "site-token-7f3a9c1e5b"
	// unproxied starts a script whose clients must find their own way.
	unproxied = "unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY no_proxy NO_PROXY; "
)

// site is a server on loopback that a box knows as site.test.
type site struct {
	port, host, url string // host has the port
	ca              string // a file, if it has TLS
	requests        atomic.Int32
}

// serveSite serves HTTPS, with HTTP/2, under an authority of its own.
func (w *world) serveSite(handler http.Handler) *site {
	s := w.startSite("https", handler, func(server *httptest.Server) {
		server.EnableHTTP2 = true
		server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, Certificates: []tls.Certificate{w.siteCertificate()}}
		server.StartTLS()
	})
	s.ca = w.root + "/site-ca.pem"
	return s
}

func (w *world) servePlainSite(handler http.Handler) *site {
	return w.startSite("http", handler, (*httptest.Server).Start)
}

func (w *world) startSite(scheme string, handler http.Handler, start func(*httptest.Server)) *site {
	s := new(site)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handler.ServeHTTP(rw, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(server)
	w.t.Cleanup(server.Close)
	s.port = portOf(server.Listener)
	s.host = "site.test:" + s.port
	s.url = scheme + "://" + s.host
	return s
}

func portOf(l net.Listener) string { return fmt.Sprint(l.Addr().(*net.TCPAddr).Port) }

func (w *world) reservePort() string { return fmt.Sprint(testenv.ReservePort(w.t)) }

// siteCertificate is for site.test and other.test. It writes site-ca.pem.
func (w *world) siteCertificate() tls.Certificate {
	issue := func(c, parent *x509.Certificate, signer *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(w.t, err)
		if c.NotBefore, c.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour); parent == nil {
			parent, signer = c, key
		}
		der, err := x509.CreateCertificate(rand.Reader, c, parent, key.Public(), signer)
		must(w.t, err)
		c, err = x509.ParseCertificate(der)
		must(w.t, err)
		return c, key
	}
	ca, caKey := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "site authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil, nil)
	leaf, key := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "site.test"}, DNSNames: []string{"site.test", "other.test"}}, ca, caKey)
	w.write(w.root+"/site-ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})))
	return tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key}
}

// known returns the flags that find and trust the site, and allow nothing.
func (s *site) known(more ...string) []string {
	flags := []string{"--resolve", "site.test=127.0.0.1", "--env", "URL=" + s.url}
	if s.ca != "" {
		flags = append(flags, "--upstream-ca", s.ca)
	}
	return slices.Concat(flags, more)
}

func (s *site) allowed(more ...string) []string {
	return slices.Concat(s.known("--allow", s.host), more)
}

// eachWay runs a script with and without the proxy variables, through a tunnel
// and through opened TLS. Each time, the site should get $TOKEN as siteToken.
func (w *world) eachWay(s *site, script string, check func(result)) {
	w.t.Helper()
	w.setenv("TOKEN", siteToken)
	for _, prefix := range []string{"", unproxied} {
		check(w.box(prefix+script, s.allowed("--rm", "--env", "TOKEN")...).ok())
		check(w.box(prefix+script, s.allowed("--rm", "--secret", "TOKEN@site.test")...).ok().omits(siteToken))
	}
}

// forToken answers only requests that carry siteToken.
func forToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != siteToken && strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") != siteToken {
			rw.Header().Set("WWW-Authenticate", `Basic realm="site"`)
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(rw, r)
	})
}

func saying(text string) http.Handler {
	return http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, text) })
}

// needsOnPath names programs that the world's user must be able to run.
func (w *world) needsOnPath(programs ...string) {
	w.t.Helper()
	for _, name := range programs {
		if w.host("command -v "+name).code != 0 {
			testenv.Program(w.t, name)
			testenv.Missing(w.t, name+" in /usr/bin or /usr/local/bin")
		}
	}
}

// inWorld runs a test in parallel with others, as an unprivileged user.
func inWorld(t *testing.T, programs ...string) *world {
	t.Helper()
	t.Parallel()
	w := asUser(t)
	w.needsOnPath(programs...)
	return w
}

// serveStream hands each connection to handle, and returns the port.
func serveStream(t *testing.T, handle func(net.Conn)) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return portOf(l)
}
