package egress

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"slices"
	"time"

	"cordon/internal/hostrule"
)

// Referee decides what the rules leave to a person, and knows what the box has
// given up. It is never asked about what a deny rule covers.
type Referee interface {
	// Dropped reports whether the box has given t up. Port 0 stands for every
	// port, and the zero Target for a forwarded socket or a published port.
	Dropped(t hostrule.Target) bool
	// DroppedAddr is Dropped for an address that a name has led to. Only a drop
	// of that address or its range counts.
	DroppedAddr(t hostrule.Target) bool
	// Asks reports whether t needs a person's leave. listed says that the rules
	// allow it.
	Asks(t hostrule.Target, listed bool) bool
	// AsksName reports whether that may be so for some port of h.
	AsksName(h hostrule.Host) bool
	// Ask waits for the answer, and puts it in words.
	Ask(ctx context.Context, t hostrule.Target) (allowed bool, why string)
}

const droppedReason = "the box has given it up with `cordon drop`"

func (g *Gateway) dropped(t hostrule.Target) bool { return g.referee != nil && g.referee.Dropped(t) }

// denied tells a deny rule's verdict from that on a host which is only unlisted.
func denied(v hostrule.Verdict) bool { return !v.Allowed && v.Flag == "" }

// check is the rules' verdict on t as it stands now. With ask, it holds only
// once a person has said yes.
func (g *Gateway) check(rules *hostrule.List, t hostrule.Target) (v hostrule.Verdict, ask bool) {
	switch v = rules.Check(t); {
	case g.referee == nil || denied(v):
	case g.dropped(t):
		return hostrule.Verdict{Reason: droppedReason}, false
	case g.referee.Asks(t, v.Allowed):
		return hostrule.Verdict{Allowed: true}, true
	}
	return v, false
}

// checkName is check for a look-up, which sends nothing and so asks nothing.
func (g *Gateway) checkName(h hostrule.Host) hostrule.Verdict {
	rules, anyPort := g.rules.Load(), hostrule.Target{Host: h}
	switch {
	case g.referee == nil || denied(rules.Check(anyPort)):
	case g.dropped(anyPort):
		return hostrule.Verdict{Reason: droppedReason}
	case g.referee.AsksName(h):
		return hostrule.Verdict{Allowed: true}
	}
	return rules.CheckName(h)
}

// checkAddr is the rules' verdict on an address, which no answer changes.
func (g *Gateway) checkAddr(rules *hostrule.List, t hostrule.Target, addr netip.Addr, own []netip.Addr) hostrule.Verdict {
	if g.referee != nil && g.droppedRange(netip.AddrPortFrom(addr, t.Port)) {
		return hostrule.Verdict{Reason: droppedReason}
	}
	return rules.CheckAddr(t, addr, own)
}

// droppedRange reports whether an address was given up as such. A name that a
// person has given back after the whole network went still leads somewhere.
func (g *Gateway) droppedRange(at netip.AddrPort) bool {
	t, err := hostrule.ParseTarget(at.String(), 0)
	return err == nil && g.referee.DroppedAddr(t)
}

// approve pauses a connection until a person has answered. Nothing has been
// looked up yet.
func (g *Gateway) approve(wait context.Context, box *boxConn, t hostrule.Target) (hostrule.Verdict, error) {
	rules := g.rules.Load()
	addr, fixed := rules.Pinned(t.Host)
	if !fixed {
		addr, fixed = t.Host.Addr()
	}
	// Nobody is asked about what a yes could not allow.
	if own, _ := g.ownAddrs(); fixed {
		if v := g.checkAddr(rules, t, addr, own); !v.Allowed {
			return v, g.refuse(t, v, addr.String())
		}
	}
	ctx, cancel := context.WithCancel(wait)
	defer cancel()
	defer context.AfterFunc(box.cut, cancel)()
	if wait == g.ctx { // else net/http reads the connection, and ends wait
		defer box.watch(cancel)()
	}
	var v hostrule.Verdict
	if v.Allowed, v.Reason = g.referee.Ask(ctx, t); g.dropped(t) {
		v = hostrule.Verdict{Reason: droppedReason}
	} else if !v.Allowed {
		v.Flag = rules.Check(t).Flag
	}
	if !v.Allowed {
		return v, g.refuse(t, v, "")
	}
	return v, nil
}

// watch calls gone if the client gives up before stop is called. What it says
// meanwhile is kept in head.
func (c *boxConn) watch(gone func()) (stop func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		head, err := c.peek(maxHello)
		// A client that has said all it has to say may close its side and listen.
		listens := errors.Is(err, io.EOF) && len(head) > 0 && !startsTLS(head)
		if err != nil && !listens && !errors.Is(err, os.ErrDeadlineExceeded) {
			gone()
		}
	}()
	return func() {
		_ = c.SetReadDeadline(time.Now())
		<-done
		_ = c.SetReadDeadline(time.Time{})
	}
}

// CutDropped closes the connections to whatever the referee now calls dropped.
func (g *Gateway) CutDropped() {
	g.conns.mu.Lock()
	for c := range g.conns.open {
		if to := c.to.Load(); to != nil && (g.dropped(to.target) || slices.ContainsFunc(to.addrs, g.droppedRange)) {
			_ = c.Conn.Close()
			c.cutOff()
		}
	}
	g.conns.mu.Unlock()
	g.web().transport().CloseIdleConnections()
}
