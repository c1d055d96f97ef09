package worker

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// What peers that have not shown a paired key may cost.
const (
	maxWaiting      = 512 // connections at once
	maxFailures     = 60  // connections from one source in a period
	maxBadCodes     = 5   // pairings that fail, likewise
	maxSources      = 1 << 14
	forgetEvery     = time.Minute
	handshakeWithin = 30 * time.Second
)

// porch is a listener that bounds the connections whose client is not known yet.
type porch struct {
	net.Listener

	mu      sync.Mutex
	waiting []*visitor // the oldest first
	// friends are sources from which a paired client has come. Failures do not shut
	// one out, or anybody behind the same address could.
	friends            map[netip.Prefix]bool
	failures, badCodes map[netip.Prefix]int
	since              time.Time
}

type visitor struct {
	net.Conn
	porch  *porch
	source netip.Prefix
	// challenge is set once plain HTTP has asked for one.
	challenge string
}

// sourceOf takes a network of IPv6 for one, since a single machine may have it all.
func sourceOf(at netip.Addr) netip.Prefix {
	at = at.Unmap()
	source, _ := at.Prefix(min(at.BitLen(), 64))
	return source
}

// lock also starts a new period, if it is time.
func (p *porch) lock() (unlock func()) {
	p.mu.Lock()
	if time.Since(p.since) >= forgetEvery {
		p.failures, p.badCodes, p.since = map[netip.Prefix]int{}, map[netip.Prefix]int{}, time.Now()
	}
	return p.mu.Unlock
}

func (p *porch) Accept() (net.Conn, error) {
	for {
		conn, err := p.Listener.Accept()
		if err != nil {
			return nil, err
		}
		v := &visitor{Conn: conn, porch: p, source: sourceOf(addressOf(conn).Addr())}
		out := p.admit(v)
		if out != nil {
			_ = out.Close()
		}
		if out != v {
			return v, nil
		}
	}
}

// admit returns whoever must leave: v itself, or the oldest of the source that has most.
func (p *porch) admit(v *visitor) (out *visitor) {
	defer p.lock()()
	if !p.friends[v.source] && (p.failures[v.source] >= maxFailures || len(p.failures) >= maxSources) {
		return v
	}
	if p.waiting = append(p.waiting, v); len(p.waiting) <= maxWaiting {
		return nil
	}
	counts := map[netip.Prefix]int{}
	for _, w := range p.waiting {
		counts[w.source]++
	}
	return slices.MaxFunc(p.waiting, func(a, b *visitor) int { return counts[a.source] - counts[b.source] })
}

func (p *porch) leave(v *visitor) bool {
	before := len(p.waiting)
	p.waiting = slices.DeleteFunc(p.waiting, func(w *visitor) bool { return w == v })
	return len(p.waiting) < before
}

// welcome says that v is a paired client.
func (v *visitor) welcome() {
	p := v.porch
	defer p.lock()()
	if p.friends == nil || len(p.friends) >= maxSources {
		p.friends = map[netip.Prefix]bool{}
	}
	p.leave(v)
	p.friends[v.source] = true
}

func (v *visitor) Close() error {
	unlock := v.porch.lock()
	if v.porch.leave(v) {
		v.porch.failures[v.source]++
	}
	unlock()
	return v.Conn.Close()
}

// tryCode runs redeem, unless v's source has failed too often.
func (v *visitor) tryCode(redeem func() bool) (tried bool) {
	p := v.porch
	defer p.lock()()
	if p.badCodes[v.source] >= maxBadCodes {
		return false
	}
	if !redeem() {
		p.badCodes[v.source]++
	}
	return true
}
