package egress

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestEachRequestIsDecided(t *testing.T) {
	r := newRig(t, "a.example a.example:81", serveHTTP(t, sayHost))
	c := r.client()
	equal(t, "Host", c.get("http://A.example./").body(200), "a.example")
	c.send("GET http://b.example/ HTTP/1.1\r\nHost: a.example\r\n\r\n").body(403)
	c.get("http://a.example@b.example/").body(403)
	c.get("http://a.example:82/").body(403)
	equal(t, "Host", c.get("http://a.example:81/").body(200), "a.example:81")
	// A connection to the server is still open, and must not stand in for a decision.
	r.locked(func() { r.names["a.example"] = "10.0.0.1" })
	c.get("http://a.example/").body(403)
	equal(t, "records", len(r.log()), 6)
}

func TestOnlyProxyRequestsAreServed(t *testing.T) {
	r := newRig(t, "*", "")
	for _, line := range []string{"GET /", "OPTIONS *", "GET ftp://a.example/"} {
		contains(t, r.client().send("%s HTTP/1.1\r\nHost: a.example\r\n\r\n", line).body(400), "cordon's gateway")
	}
	contains(t, r.client().connect("a.example").body(403), "the port is missing")
	r.wantOutside("", "")
}

func TestRequestsPassUnchanged(t *testing.T) {
	r := newRig(t, "a.example", serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header()["Content-Type"] = nil
		w.Header().Set("Location", "http://b.example/")
		w.WriteHeader(http.StatusFound)
		_, _ = fmt.Fprintf(w, "%s %s %v %s", r.Method, r.RequestURI, r.Header, body)
	}))
	got := r.client().send("PUT http://a.example/@s%%2fp/../x?a=1;b=%%zz HTTP/1.1\r\nHost: a.example\r\nAuthorization: key\r\n" +
		"Proxy-Authorization: other\r\nProxy-Connection: keep-alive\r\nContent-Length: 2\r\n\r\nhi").want(302)
	equal(t, "request", readAll(t, got.body), "PUT /@s%2fp/../x?a=1;b=%zz map[Authorization:[key] Content-Length:[2]] hi")
	equal(t, "type", got.header.Get("Content-Type"), "")
	r.wantOutside("a.example", publicAddr+":80")
}

func TestHTTPSURLsAreVerified(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(sayHost))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS() // with a certificate for example.com
	defer server.Close()
	r := newRig(t, "*", server.Listener.Addr().String())
	contains(t, r.client().get("https://example.com/").body(502), "certificate", "--upstream-ca")

	c := newRigWith(t, Config{Roots: certOf(server)}, "*", server.Listener.Addr().String()).client()
	equal(t, "Host", c.get("https://example.com/").body(200), "example.com")
	contains(t, c.get("https://a.example/").body(502), "not a.example")
}

// Each side waits for the other, so any buffering would hang.
func TestStreamsAreNotBuffered(t *testing.T) {
	r := newRig(t, "a.example", serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		w.Header().Set("Content-Type", "text/event-stream")
		for b := make([]byte, 1); control.Flush() == nil; {
			if n, _ := r.Body.Read(b); n == 0 {
				return
			}
			_, _ = fmt.Fprintf(w, "data: %s\n\n", b)
		}
	}))
	c := r.client().send("POST http://a.example/ HTTP/1.1\r\nHost: a.example\r\nTransfer-Encoding: chunked\r\n\r\n")
	events := c.want(200).body
	for _, s := range []string{"a", "b"} {
		c.send("1\r\n%s\r\n", s)
		wantNext(t, events, "data: "+s+"\n\n")
	}
	c.send("0\r\n\r\n")
	equal(t, "the rest", readAll(t, events), "")
}

func TestBrokenBodyIsNotPassedAsWhole(t *testing.T) {
	r := newRig(t, "a.example", serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "half")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}))
	if body, err := io.ReadAll(r.client().get("http://a.example/").want(200).body); err == nil {
		t.Errorf("read %q with no error", body)
	}
}

func switchToEcho(w http.ResponseWriter, r *http.Request) {
	conn, _, _ := http.NewResponseController(w).Hijack()
	defer func() { _ = conn.Close() }()
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", r.Header.Get("Upgrade"))
	echo(conn.(*net.TCPConn))
	_, _ = io.WriteString(conn, "bye")
}

const upgrade = "GET http://a.example/ HTTP/1.1\r\nHost: a.example\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"

func TestUpgrade(t *testing.T) {
	c := newRig(t, "a.example", serveHTTP(t, switchToEcho)).client()
	c.send(upgrade).want(101)
	wantNext(t, c.send("ping").in, "ping")
	must(t, c.CloseWrite())
	equal(t, "after a half-close", readAll(t, c.in), "bye")
}

func TestPlainRequestOutlivesAHalfClose(t *testing.T) {
	closed := make(chan struct{})
	c := newRig(t, "a.example", serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		<-closed
		time.Sleep(50 * time.Millisecond) // lets the gateway see the EOF first
		sayHost(w, r)
	})).client()
	must(t, c.get("http://a.example/").CloseWrite())
	close(closed)
	equal(t, "body", c.body(200), "a.example")
}

func TestAbandonedRequestEnds(t *testing.T) {
	ended := make(chan struct{})
	c := newRig(t, "a.example", serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		close(ended)
	}), func(r *rig) { r.lingerTimeout = time.Millisecond }).client()
	c.get("http://a.example/").want(200)
	must(t, c.Close())
	<-ended
}

func TestTunnelCarriesEarlyBytesAndAHalfClose(t *testing.T) {
	c := newRig(t, "a.example", serveTCP(t, func(c *net.TCPConn) {
		sum := sha256.New()
		_, _ = io.Copy(sum, c)
		_, _ = c.Write(sum.Sum(nil))
	})).client()
	data := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	must(t, c.send("CONNECT a.example:443 HTTP/1.1\r\n\r\n%s", data).CloseWrite())
	want := sha256.Sum256(data)
	equal(t, "sum", c.body(200), string(want[:]))
}

func TestTunnelCarriesTheServersHalfClose(t *testing.T) {
	got := make(chan string)
	c := newRig(t, "a.example", serveTCP(t, func(c *net.TCPConn) {
		_, _ = io.WriteString(c, "hello")
		_ = c.CloseWrite()
		var rest strings.Builder
		_, _ = io.Copy(&rest, c)
		got <- rest.String()
	})).client()
	equal(t, "greeting", c.connect("a.example:443").body(200), "hello")
	must(t, c.send("still here").CloseWrite())
	equal(t, "the server read", <-got, "still here")
}
