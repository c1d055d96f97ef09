package egress

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"cordon/internal/hostrule"
	"cordon/internal/offlimits"
)

// Forward joins each connection to l with one from dial: a published port, or
// a port or socket of the host. The user named both ends, so no rule applies.
// Each connection is recorded with label as its Host, and counts towards the
// gateway's limit. Forward returns as Serve does.
func (g *Gateway) Forward(l net.Listener, label string, dial func(context.Context) (net.Conn, error)) error {
	return g.ForwardTo(l, label, hostrule.Target{}, dial)
}

// ForwardTo is Forward for a place that the box can name, and so give up.
func (g *Gateway) ForwardTo(l net.Listener, label string, t hostrule.Target, dial func(context.Context) (net.Conn, error)) error {
	return g.forward(l, label, t, false, dial)
}

// ForwardGated is Forward for a way out of the box, which a Gate has to ask about.
func (g *Gateway) ForwardGated(l net.Listener, label string, dial func(context.Context) (net.Conn, error)) error {
	return g.forward(l, label, hostrule.Target{}, g.gate != nil, dial)
}

func (g *Gateway) forward(l net.Listener, label string, t hostrule.Target, ask bool, dial func(context.Context) (net.Conn, error)) error {
	d := Decision{Host: printable(label), Allowed: true, Reason: "forwarded"}
	return g.serve(l, func() error {
		for {
			c, err := l.Accept()
			if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
				time.Sleep(10 * time.Millisecond)
				continue
			}
			if err != nil {
				return err
			}
			if near := g.take(c); near != nil {
				near.to.Store(&route{target: t})
				go g.join(near, d, ask, dial)
			}
		}
	})
}

func (g *Gateway) join(near *boxConn, d Decision, ask bool, dial func(context.Context) (net.Conn, error)) {
	defer func() { _ = near.Close() }()
	if ask && !g.dropped(near.to.Load().target) {
		if err := g.askConnection(near, d.Host); err != nil {
			d.Allowed, d.Reason = false, err.Error()
		}
	}
	if g.dropped(near.to.Load().target) {
		d.Allowed, d.Reason = false, droppedReason
	}
	if g.note(d, "") != nil || !d.Allowed {
		return
	}
	ctx, cancel := context.WithTimeout(g.ctx, dialTimeout)
	far, err := dial(ctx)
	cancel()
	if errors.Is(err, offlimits.ErrRefused) {
		_ = g.note(Decision{Host: d.Host, Reason: err.Error()}, "") // a failure stops the gateway
	}
	if err == nil {
		g.relay(near, far, nil)
	} else if tcp, ok := near.Conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0) // a reset is the nearest thing to "connection refused"
	}
}
