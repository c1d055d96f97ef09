package egress

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// userProxy wants the user "me" with the password "p@ss". It answers plain
// requests itself, and leads every tunnel to one server.
type userProxy struct {
	server string
	mu     sync.Mutex
	asked  []string
}

func (p *userProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.asked = append(p.asked, r.Method+" "+r.RequestURI)
	p.mu.Unlock()
	switch {
	case r.Header.Get("Proxy-Authorization") != "Basic bWU6cEBzcw==":
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.Method != http.MethodConnect:
		sayIfReal(w, r)
	default:
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		if p.server == "" {
			_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n220 hello\r\n")
			_, _ = io.Copy(near, near)
		} else if far, err := net.Dial("tcp", p.server); err == nil {
			defer far.Close()
			_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(near, far) }()
			_, _ = io.Copy(far, near)
		}
	}
}

func (p *userProxy) want(t *testing.T, asked ...string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	equal(t, "the proxy was asked", p.asked, asked)
}

func both(url string) Proxy { return Proxy{HTTP: url, HTTPS: url} }

func TestChainsToTheUsersProxy(t *testing.T) {
	for _, secure := range []bool{false, true} {
		p := new(userProxy)
		c := Config{Proxy: both("me:p%40ss@" + serveHTTP(t, p.ServeHTTP))}
		if secure {
			s := serveTLS(t, true, p.ServeHTTP)
			c = Config{Proxy: both("https://me:p%40ss@" + s.Listener.Addr().String()), Roots: certOf(s)}
		}
		r := newRigWith(t, c, "a.example:*", "")
		ssh := r.byName("a.example", "22")
		wantNext(t, ssh.in, "220 hello\r\n")
		wantNext(t, ssh.send("ping").in, "ping")
		r.client().get("http://a.example:81/x").body(200)
		r.byName("a.example", "80").send("GET /y HTTP/1.1\r\nHost: a.example\r\n\r\n").body(200)
		r.client().connect("b.example:443").want(403)
		r.client().send("TRACE http://a.example/ HTTP/1.1\r\nHost: a.example\r\n\r\n").want(403)
		p.want(t, "CONNECT a.example:22", "GET http://a.example:81/x", "GET http://a.example/y")
		contains(t, r.log()[0].Reason, "through the user's proxy")
	}
}

func TestSecretPassesTheProxyOnlyInsideTLS(t *testing.T) {
	s := serveTLS(t, true, sayIfReal)
	p := &userProxy{server: s.Listener.Addr().String()}
	b := newRigWith(t, Config{Proxy: both("me:p%40ss@" + serveHTTP(t, p.ServeHTTP)), Roots: certOf(s), Secrets: vault(t, "example.com")}, "example.com", "").browser(true)
	for scheme, want := range map[string]string{"https": "true", "http": "false"} {
		_, body := fetch(t, b, "GET "+scheme+"://example.com/", auth)
		equal(t, scheme, body, want)
	}
}

func TestAddressesAreCheckedBeforeTheProxyIsAsked(t *testing.T) {
	p := new(userProxy)
	r := newRigWith(t, Config{Proxy: both("me:p%40ss@" + serveHTTP(t, p.ServeHTTP))}, "* named.example", "", func(r *rig) {
		r.names = map[string]string{"mixed.example": publicAddr + " 10.0.0.1", "named.example": "", "unknown.example": ""}
	})
	contains(t, r.client().connect("mixed.example:443").body(403), "a private address")
	contains(t, r.client().connect("10.0.0.1:443").body(403), "a private address")
	contains(t, r.client().connect("unknown.example:443").body(403), "cannot be checked", "--allow unknown.example")
	r.client().connect("named.example:443").want(200)
	r.client().connect("public.example:443").want(200)
	p.want(t, "CONNECT named.example:443", "CONNECT public.example:443")
}

func TestSomeHostsGoRoundTheProxy(t *testing.T) {
	p := new(userProxy)
	proxy := Proxy{HTTPS: serveHTTP(t, p.ServeHTTP), NoProxy: ".corp.example, 203.0.113.0/24"}
	r := newRigWith(t, Config{Proxy: proxy}, "* pinned.example=10.0.0.1 127.0.0.1", serveTCP(t, echo))
	for _, to := range []string{"git.corp.example:443", "203.0.113.5:443", "pinned.example:443", "127.0.0.1:443", "a.example:80"} {
		r.client().connect(to).want(200)
	}
	p.want(t)
}

func TestProxyFailuresShowTheBoxNothingAndOpenNothing(t *testing.T) {
	for url, want := range map[string]string{
		"http://me:hunter2@" + serveHTTP(t, new(userProxy).ServeHTTP):                "answered 407",
		"http://me:hunter2@" + serveTCP(t, func(*net.TCPConn) {}):                    "no valid answer",
		"https://me:hunter2@" + serveTCP(t, func(*net.TCPConn) {}):                   "does not answer",
		"https://me:hunter2@" + serveTLS(t, false, sayHost).Listener.Addr().String(): "not trusted",
		"socks5://me:hunter2@" + listen(t).Addr().String():                           "HTTPS_PROXY is not an http",
		"http://me:hunter2%@" + listen(t).Addr().String():                            "HTTPS_PROXY is not an http",
	} {
		r := newRigWith(t, Config{Proxy: both(url)}, "a.example", "")
		told := readAll(t, r.client().connect("a.example:443").in) + fmt.Sprint(r.log())
		if contains(t, told, want); strings.Contains(told, "hunter2") || strings.Contains(told, "127.0.0.1") {
			t.Errorf("the box or the log was told %s", told)
		}
		r.locked(func() { equal(t, "dials", r.dials, nil) })
	}
}

func TestProxyFrom(t *testing.T) {
	env := map[string]string{"https_proxy": "a", "HTTPS_PROXY": "b", "HTTP_PROXY": "c\r", "NO_PROXY": "d"}
	equal(t, "proxy", ProxyFrom(func(name string) string { return env[name] }), Proxy{"c", "a", "d"})
}
