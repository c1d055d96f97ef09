package box

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/url"

	"cordon/internal/backend"
	"cordon/internal/egress"
	"cordon/internal/view"
)

// proxy is where a box's programs find the gateway.
type proxy struct {
	address  string
	password string // empty where only the box can reach the address
}

// newProxy picks a port if the box shares the host's loopback. Should another
// process take it first, the guest cannot listen, and the run is refused.
func newProxy(f backend.Features) (proxy, error) {
	if f.Has(backend.OwnLoopback) {
		return proxy{address: view.ProxyAddress}, nil
	}
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return proxy{}, fmt.Errorf("finding a port for the gateway: %w", err)
	}
	return proxy{l.Addr().String(), rand.Text()}, l.Close()
}

func (p proxy) url() string {
	u := url.URL{Scheme: "http", Host: p.address}
	if p.password != "" {
		u.User = url.UserPassword(egress.ProxyUser, p.password)
	}
	return u.String()
}

func (a *access) placeProxy() (err error) {
	if a.proxy, err = newProxy(a.features()); err == nil && a.proxy.password != "" {
		a.extra.Proxy = a.proxy.url()
		a.vault.Know(a.proxy.password)
	}
	return err
}
