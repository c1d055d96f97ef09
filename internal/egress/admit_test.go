package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestNoNetworkByDefault(t *testing.T) {
	r := newRig(t, "", "")
	refusal := r.client().connect("A.example.:443").want(403)
	for _, s := range []string{refusal.line, readAll(t, refusal.body), r.client().get("https://a.example/").body(403)} {
		contains(t, s, "cordon's network policy", "a.example:443", "cordon run --allow a.example")
	}
	r.client().get("http://[2001:db8::1]:81/").want(403)
	r.wantOutside("", "")
	equal(t, "refusals", r.Refused(), []Refusal{
		{"a.example", 443, 2, "not on the allowlist", "--allow a.example"},
		{"2001:db8::1", 81, 1, "not on the allowlist", "--allow '[2001:db8::1]:81'"},
	})
	equal(t, "records", len(r.log()), 3)
}

func TestDialsTheAddressThatWasChecked(t *testing.T) {
	r := newRig(t, "a.example", serveTCP(t, echo))
	r.locked(func() { r.names["a.example"] = "10.0.0.1 ::ffff:" + publicAddr })
	r.client().connect("a.example:443").want(200)
	r.wantOutside("a.example", publicAddr+":443")

	// The name is rebound.
	r.locked(func() { r.names["a.example"] = "10.0.0.1" })
	told := r.client().connect("a.example:443").body(403)
	contains(t, told, "resolves to a private address", "--resolve a.example=ADDRESS")
	if strings.Contains(told, "10.0.0.1") {
		t.Errorf("the box was told the address: %s", told)
	}
	r.wantOutside("a.example a.example", publicAddr+":443")
	equal(t, "log", r.log(), []Decision{
		{"a.example", 443, true, "allowed by a.example:443", publicAddr, 1},
		{"a.example", 443, false, "resolves to a private address", "10.0.0.1", 1},
	})
	equal(t, "flag", r.Refused()[0].Flag, "--resolve a.example=10.0.0.1")
}

func TestOpenNetworkKeepsTheGuard(t *testing.T) {
	r := newRig(t, "* !198.51.100.0/24", serveTCP(t, echo), func(r *rig) {
		r.names = map[string]string{"self.example": ownAddr, "denied.example": "198.51.100.7"}
	})
	for _, host := range []string{"self.example", "denied.example", ownAddr, "127.0.0.1", "[::ffff:10.0.0.1]", "2130706433"} {
		r.client().connect(host + ":443").want(403)
		r.client().get("http://" + host + "/").want(403)
	}
	r.client().connect(publicAddr + ":443").want(200)
	r.wantOutside("self.example self.example denied.example denied.example", publicAddr+":443")
}

func TestPins(t *testing.T) {
	server := serveHTTP(t, sayHost)
	_, port, _ := strings.Cut(server, ":")
	r := newRig(t, "a.example:"+port+" a.example=127.0.0.1 b.example=127.0.0.1", server)
	r.client().get("http://a.example:" + port).want(200)
	r.client().get("http://b.example:" + port).want(403)
	r.client().get("http://" + server).want(403)
	r.wantOutside("", server)
}

func TestFailuresAreNotRefusals(t *testing.T) {
	r := newRig(t, "*.example", "", func(r *rig) { r.names["gone.example"] = "" })
	contains(t, r.client().connect("gone.example:443").body(502), "cordon allows this host", "did not resolve")
	contains(t, r.client().get("http://down.example/").body(502), "no server")
	equal(t, "log", r.log(), []Decision{
		{"gone.example", 443, true, "allowed by *.example:443, but the name did not resolve", "", 1},
		{"down.example", 80, true, "allowed by *.example:80", publicAddr, 1},
	})
	equal(t, "refusals", r.Refused(), nil)
	r.client().connect("gone.example:443").want(502)
	missed := r.Unreached()
	equal(t, "unreached", len(missed), 2)
	equal(t, "the first", missed[0], Refusal{Host: "gone.example", Port: 443, Count: 2, Reason: "the name did not resolve"})
	contains(t, missed[1].Host+missed[1].Reason, "down.example", "no server")
}

func TestUnknownOwnAddressesRefuse(t *testing.T) {
	r := newRig(t, "*", "", func(r *rig) {
		r.ownAddrs = func() ([]netip.Addr, error) { return nil, errors.New("no netlink") }
	})
	contains(t, r.client().connect("a.example:443").body(403), "no netlink")
	r.wantOutside("", "")
}

func TestOwnAddressesAreInNormalForm(t *testing.T) {
	addrs, err := new(interfaces).addrs()
	if err != nil || !slices.Contains(addrs, netip.MustParseAddr("127.0.0.1")) {
		t.Errorf("got %v, %v", addrs, err)
	}
}

func TestDeadAddressesArePassedOver(t *testing.T) {
	abandoned := make(chan struct{})
	r := newRig(t, "a.example", serveTCP(t, echo), func(r *rig) {
		r.names["a.example"] = "2001:db8::1 203.0.113.2 " + publicAddr
		dial := r.dial
		r.dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			if to.Addr().String() == publicAddr {
				return dial(ctx, to)
			}
			if to.Addr().Is6() {
				<-ctx.Done()
				close(abandoned)
			}
			return nil, errors.New("unreachable")
		}
	})
	r.client().connect("a.example:443").want(200)
	<-abandoned
	equal(t, "addresses", r.log()[0].Address, "2001:db8::1,203.0.113.2,"+publicAddr)
}

// Whatever the box sends, only the allowed name is looked up or dialled, and
// the log gets only printable ASCII.
func FuzzRequest(f *testing.F) {
	for _, s := range []string{
		"CONNECT a.example:443 HTTP/1.1\r\n\r\n",
		"CONNECT a.example:443@b.example:443 HTTP/1.1\r\n\r\n",
		"CONNECT b\xc2\x9b.example:443 HTTP/1.1\r\n\r\n",
		"GET http://a.example@b.example/ HTTP/1.1\r\nHost: a.example\r\n\r\n",
		"GET http://b.example#@a.example/ HTTP/1.0\r\n\r\n",
		"GET http:b.example HTTP/1.0\r\n\r\n",
		"POST http://A.example./ HTTP/1.1\r\nHost: b.example\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
	} {
		f.Add(s)
	}
	r := newRig(f, "a.example", "")
	f.Fuzz(func(t *testing.T, request string) {
		c := connectTo(t, r.listener.Addr().String())
		must(t, c.halfCloser.(*net.TCPConn).SetLinger(0))
		_, _ = c.Write([]byte(request)) // the gateway may hang up part way
		_ = c.CloseWrite()
		c.wantEnd()
		r.locked(func() {
			for _, s := range append(r.lookups, r.dials...) {
				if !slices.Contains([]string{"a.example", publicAddr + ":80", publicAddr + ":443"}, s) {
					t.Errorf("the gateway reached for %q", s)
				}
			}
			for _, d := range r.decisions {
				if strings.ContainsFunc(d.Host+d.Reason, func(c rune) bool { return c < ' ' || c > '~' }) {
					t.Errorf("recorded %q, %q", d.Host, d.Reason)
				}
			}
			r.lookups, r.dials, r.decisions = nil, nil, nil
		})
	})
}

func TestAProxyThatDoesNotAnswerIsNoted(t *testing.T) {
	// It speaks no TLS.
	proxy := "https://" + serveHTTP(t, sayHost)
	r := newRigWith(t, Config{Proxy: both(proxy)}, "a.example", "")
	r.client().connect("a.example:443").want(502)
	r.client().get("http://a.example/").want(502)
	const why = "the user's proxy does not answer"
	equal(t, "unreached", r.Unreached(), []Refusal{{"a.example", 443, 1, why, ""}, {"a.example", 80, 1, why, ""}})
}
