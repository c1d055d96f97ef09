package tunnel

import (
	"context"
	"fmt"
	"time"

	"cordon/internal/backend/tunnel/mux"
)

// patience is how long the far side has for each thing. Past the first two, the
// link is cut, which has an honest steward end its box.
type patience struct {
	work   time.Duration // to start, to build the box, to find or spawn a command
	answer time.Duration // for any other call
	// Once a run is to end, its output gets flush to arrive, and a reader of it
	// that has stopped gets stall.
	flush, stall time.Duration
}

func usualPatience() patience {
	return patience{2 * time.Minute, 15 * time.Second, 5 * time.Second, time.Second}
}

// elapse reports whether a time has passed before ctx ended or enough said so.
// It counts steps, so that hours for which this process was suspended are one.
func elapse(ctx context.Context, limit time.Duration, enough func() bool) bool {
	const steps = 50
	for range steps {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(limit / steps):
		}
		if enough != nil && enough() {
			return false
		}
	}
	return true
}

// Lease is for link.LeaseOf.
func (g *Guest) Lease() time.Duration { return g.link.Fixed(callChannel).Lease() }

// within cuts the link after a time and any lease, unless answered is called first.
func (g *Guest) within(limit time.Duration) (answered func()) {
	limit += g.Lease()
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		if elapse(ctx, limit, func() bool { return g.link.Err() != nil }) {
			g.link.Fail(fmt.Errorf("the box has not answered in %s", limit))
		}
	}()
	return cancel
}

// flushOne waits without a limit until it is hurried.
func (p patience) flushOne(hurried context.Context, c *mux.Channel) {
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	defer context.AfterFunc(hurried, func() {
		elapse(ctx, p.flush, func() bool { return c.Stalled() >= p.stall })
		giveUp()
	})()
	c.Flush(ctx)
}

// inAHurry is a context that has ended.
func inAHurry() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
