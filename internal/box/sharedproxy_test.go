package box

import (
	"net"
	"net/url"
	"testing"

	"cordon/internal/backend"
	"cordon/internal/view"
)

func TestAProxyOnASharedLoopbackHasAFreePortAndAPasswordOfItsOwn(t *testing.T) {
	if own, err := newProxy(backend.OwnLoopback); err != nil || own.url() != "http://"+view.ProxyAddress {
		t.Errorf("with a loopback of its own: %s, %v", own.url(), err)
	}
	seen := map[string]bool{}
	for range 2 {
		p, err := newProxy(backend.Walls)
		if err != nil {
			t.Fatal(err)
		}
		u, err := url.Parse(p.url())
		if err != nil {
			t.Fatal(err)
		}
		password, _ := u.User.Password()
		if len(password) < 26 || password != p.password || seen[password] || u.Host != p.address || u.Port() == "0" || !net.ParseIP(u.Hostname()).IsLoopback() {
			t.Errorf("got %s", u)
		}
		seen[password] = true
	}
}
