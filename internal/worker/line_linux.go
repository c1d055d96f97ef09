package worker

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/backend"
	"cordon/internal/carry"
	"cordon/internal/link"
	"cordon/internal/policy"
)

// line is the worker's end of one link. It has one box at most.
type line struct {
	server       *server
	tenant       *tenant
	link         *link.Link
	name         policy.PeerName
	box          policy.BoxName
	token, nonce string
	conn         atomic.Pointer[net.Conn] // the latest

	limits  policy.Limits // set before running is
	running atomic.Bool
}

func (l *line) serve() {
	s := l.server
	err := carry.Host{Store: l.tenant.store, Machine: s.Host, Walls: walls{s.Walls, l}, Admit: l.admit, Attest: l.attest}.Serve(l.link)
	if err != nil {
		s.Log("%s: box %s: %s", l.name, l.box, printable(err.Error()))
	}
	_ = l.link.Close()
	<-l.link.Done()
	s.remove(l)
}

func (l *line) admit(asked carry.Asked) (*policy.Policy, error) {
	p := *l.server.Policy
	p.Limits = capped(asked.Limits, p.Limits)
	l.limits = p.Limits
	return &p, l.server.checkQuota(l.tenant)
}

func (l *line) attest(layers backend.Layers) []byte {
	return l.server.id.attest(Statement{
		Client: l.tenant.Key, Box: string(l.box), Nonce: l.nonce, Backend: l.server.Policy.Backend, Layers: layers,
		Limits: Limits{time.Duration(l.limits.Timeout).Milliseconds(), int64(l.limits.Memory), float64(l.limits.CPUs), int64(l.limits.Pids), int64(l.limits.Tmp)},
	})
}

// walls is the worker's backend, with each guest counted from its start to its Close.
// So a slot is free by the time that a client hears of its box's end.
type walls struct {
	backend.Backend
	line *line
}

func (w walls) Start(p *policy.Policy) (backend.Guest, error) {
	l, s := w.line, w.line.server
	if err := s.takeSlot(l.tenant); err != nil {
		s.Log("%s: box %s is refused: %v", l.name, l.box, err)
		return nil, err
	}
	inner, err := w.Backend.Start(p)
	if err != nil {
		s.freeSlot(l.tenant)
		return nil, err
	}
	l.running.Store(true)
	s.watchQuota(l.tenant)
	s.Log("%s: box %s has started", l.name, l.box)
	var clock *time.Timer
	if life := time.Duration(p.Limits.Timeout); life > 0 {
		clock = time.AfterFunc(life, func() { l.link.Abort(fmt.Errorf("it has reached the worker's cap of %s on a box's life", life)) })
	}
	g := counted{inner, sync.OnceFunc(func() {
		if l.running.Store(false); clock != nil {
			clock.Stop()
		}
		l.tenant.uncounted.Store(true)
		s.freeSlot(l.tenant)
		s.Log("%s: box %s has ended", l.name, l.box)
	})}
	if sharer, ok := inner.(backend.Sharer); ok {
		return sharing{g, sharer}, nil
	}
	return g, nil
}

type counted struct {
	backend.Guest
	ended func()
}

func (c counted) Close() error {
	defer c.ended()
	return c.Guest.Close()
}

type sharing struct {
	counted
	backend.Sharer
}
