package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"cordon/internal/offlimits"
)

// attemptDelay is the head start that each address has on the next (RFC 8305).
const attemptDelay = 250 * time.Millisecond

// connect returns a connection to the route's target.
func (g *Gateway) connect(to *route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(g.ctx, dialTimeout)
	defer cancel()
	if to.proxy != nil {
		conn, err := g.connectThrough(ctx, to.proxy, to.target)
		return conn, g.missed(to.target, err)
	}
	conn, err := g.dialFirst(ctx, to.addrs)
	if errors.Is(err, offlimits.ErrRefused) {
		_ = g.note(Decision{Host: to.target.Host.String(), Port: int(to.target.Port), Reason: err.Error()}, "") // a failure stops the gateway
		return nil, &policyError{target: to.target.String(), reason: err.Error()}
	}
	return conn, g.missed(to.target, err)
}

// dialFirst returns a connection to the first address that answers. Attempts
// overlap, so that a dead address does not stall the rest.
func (g *Gateway) dialFirst(ctx context.Context, to []netip.AddrPort) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	results := make(chan result)
	returned := make(chan struct{})
	defer close(returned)
	attempt := func(addr netip.AddrPort) {
		conn, err := g.dial(ctx, addr)
		select {
		case results <- result{conn, err}:
		case <-returned:
			if err == nil {
				_ = conn.Close()
			}
		}
	}

	var err error
	for started, failed := 0, 0; failed < len(to); {
		var next <-chan time.Time
		if started < len(to) {
			go attempt(to[started])
			started++
			next = time.After(attemptDelay)
		}
		select {
		case r := <-results:
			if r.err == nil {
				return r.conn, nil
			}
			err = r.err
			failed++
		case <-next:
		}
	}
	return nil, err
}

func (g *Gateway) dialTCP(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	own, err := g.ownAddrs()
	if err != nil {
		return nil, err
	}
	return offlimits.Dial(ctx, "tcp", to.String(), own...)
}

func lookupName(ctx context.Context, name string) ([]netip.Addr, error) {
	// The final dot keeps the resolver from trying its search domains, which
	// would look up names that no rule allowed. A single label has no meaning
	// without them, and /etc/hosts would not match it with the dot.
	if strings.Contains(name, ".") {
		name += "."
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
}

// interfaces lists this machine's addresses. They can change during a run,
// so the list is kept only long enough to serve a burst of connections.
type interfaces struct {
	mu   sync.Mutex
	read time.Time
	list []netip.Addr
}

func (f *interfaces) addrs() ([]netip.Addr, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.read) < time.Second {
		return f.list, nil
	}
	found, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	f.read, f.list = time.Now(), nil
	for _, a := range found {
		if block, ok := a.(*net.IPNet); ok {
			addr, _ := netip.AddrFromSlice(block.IP)
			f.list = append(f.list, addr.Unmap())
		}
	}
	return f.list, nil
}
