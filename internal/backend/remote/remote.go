// Package remote runs a box on a paired worker. The project goes there by package
// carry, over a link that outlasts short breaks.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"cordon/internal/backend"
	"cordon/internal/carry"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/link"
	"cordon/internal/policy"
	"cordon/internal/wire"
	"cordon/internal/worker"
)

// Backend implements backend.Backend and carry.Backend, once In has placed it.
type Backend struct{ state string }

// In implements backend.Placed.
func (Backend) In(state, _ string) backend.Backend { return Backend{state} }

// Features implements backend.Backend.
func (Backend) Features() backend.Features { return carry.Features }

// Gaps is for backend.GapsOf.
func (Backend) Gaps() []backend.Gap { return []backend.Gap{backend.RealKeys} }

func (b Backend) find(name policy.PeerName) (*worker.Caller, error) {
	if b.state == "" {
		return nil, fault.New("there is no state directory, in which pairings are kept").Hint("set HOME to a directory of your own")
	}
	return worker.BookIn(b.state).Find(name)
}

// Look implements backend.Backend. It asks the worker.
func (b Backend) Look(p *policy.Policy) backend.Standing {
	c, err := b.find(p.Config.Remote.Worker)
	if err != nil {
		return backend.Standing{Unavailable: err}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	status, err := c.Status(ctx)
	if err != nil {
		return backend.Standing{Unavailable: err}
	}
	s := backend.Standing{
		Unavailable: checkRisk(p, c.Name, status.Backend),
		Detail:      fmt.Sprintf("worker %s at %s, which says: backend %s, %d of %d boxes in use", c.Name, c.Address, status.Backend, status.Boxes, status.MaxBoxes),
		Lost:        []string{"the layers are the worker's word", "the worker's operator can read the project, and all that a box says"},
	}
	if c.PlainHTTP {
		s.Lost = append(s.Lost, "the link is not encrypted")
	}
	return s
}

func checkRisk(p *policy.Policy, name policy.PeerName, walls policy.BackendName) error {
	if risk := p.Config.Run.Risk; walls.Strength() < risk.Needs() {
		return fault.Usage("a run at risk %s needs %s, and worker %s uses the %s backend", risk, risk.Needs(), name, walls).
			Hint("use a worker that was started with --backend vm")
	}
	return nil
}

func (b Backend) open(p *policy.Policy, name policy.PeerName) (*worker.Line, policy.PeerName, error) {
	c, err := b.find(name)
	if err != nil {
		return nil, "", err
	}
	line, err := c.Open(cmp.Or(p.Box, policy.DefaultBox), time.Duration(p.Config.Remote.Lease))
	return line, c.Name, err
}

// Start implements backend.Backend.
func (b Backend) Start(p *policy.Policy) (backend.Guest, error) {
	line, name, err := b.open(p, p.Config.Remote.Worker)
	if err != nil {
		return nil, err
	}
	if err := checkRisk(p, name, line.Backend); err != nil { // before any of the project has left
		_ = line.Close()
		return nil, err
	}
	g, err := carry.Dial(line, p, string(name))
	if err != nil {
		return nil, fmt.Errorf("worker %s: %w", name, err)
	}
	return &guest{Guest: g, line: line, name: name, policy: p}, nil
}

// Reach implements carry.Backend.
func (b Backend) Reach(p *policy.Policy, place string) (io.ReadWriteCloser, error) {
	line, _, err := b.open(p, policy.PeerName(place))
	if err != nil {
		return nil, err
	}
	return line, nil
}

// Release implements carry.Backend. A worker holds nothing for a box but its files.
func (Backend) Release(*policy.Policy, string) error { return nil }

type guest struct {
	*carry.Guest
	line      *worker.Line
	name      policy.PeerName
	policy    *policy.Policy
	assertion journal.Assertion
}

// Measure has the worker sign for the layers that it reports.
func (g *guest) Measure(ready *wire.Ready) (backend.Layers, error) {
	layers, err := g.Guest.Measure(ready)
	if err != nil {
		return nil, err
	}
	attestation, err := g.Attestation()
	if err != nil {
		return nil, err
	}
	if g.assertion, err = g.line.Believe(attestation, layers, g.policy.Limits); err != nil {
		return nil, fault.New("the statement of worker %s about this box is refused: %w", g.name, err).Hint("nothing has run; tell the worker's operator")
	}
	if layers["landlock"] != backend.Reported && !g.policy.WithoutLandlock {
		return nil, fault.New("worker %s runs its boxes without Landlock", g.name).Hint("use another worker, or give up that second wall with --without-landlock")
	}
	return layers, nil
}

// Ended adds why the link has failed, if it has.
func (g *guest) Ended(cause error) error {
	switch why := g.line.Err(); {
	case why == nil || !errors.Is(cause, backend.ErrGuestGone):
		return cause
	case errors.Is(why, link.ErrLease):
		return fmt.Errorf("%w: worker %s is out of reach, and stops the box by itself: %s", cause, g.name, why.Error())
	default:
		return fmt.Errorf("%w: %s", cause, why.Error()) // the next step is to fetch, whatever it hints
	}
}

// Assertion returns the record of what Measure has believed.
func (g *guest) Assertion() journal.Assertion { return g.assertion }
