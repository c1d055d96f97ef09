package tunnel

import (
	"context"
	"slices"
	"sync"

	"cordon/internal/backend/tunnel/mux"
)

// outputs keeps the news of a command behind what it wrote. Whoever hears Exited
// or Cleared reads only what is in the pipes by then, so those wait until all
// that the far side held has been put there. A command whose reader is slow thus
// seems to run on, as it would when blocked on a full pipe.
type outputs struct {
	patience patience

	mu    sync.Mutex
	runs  map[int64]*runOutputs
	ended bool // no run is worth a long wait any more
}

type runOutputs struct {
	channels []*mux.Channel
	// hurried ends when the run is told to end.
	hurried context.Context
	hurry   func()

	latest chan struct{} // closed when the last message held is delivered
	held   int
	exited bool
}

// maxHeld bounds the stops of one run that wait. The session keeps no more.
const maxHeld = 8

// add notes one of a run's channels, until the function that it returns is called.
func (o *outputs) add(run int64, c *mux.Channel) (done func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	r := o.runs[run]
	if r == nil {
		r = &runOutputs{}
		if r.hurried, r.hurry = context.WithCancel(context.Background()); o.ended {
			r.hurry()
		}
		o.runs[run] = r
	}
	r.channels = append(r.channels, c)
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		r.channels = slices.DeleteFunc(r.channels, func(other *mux.Channel) bool { return other == c })
		o.prune(run, r)
	}
}

func (o *outputs) prune(run int64, r *runOutputs) {
	if len(r.channels) == 0 && r.held == 0 {
		delete(o.runs, run)
	}
}

// each calls f, with the lock held, for one run or with 0 for all.
func (o *outputs) each(run int64, f func(*runOutputs)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for number, r := range o.runs {
		if run == 0 || run == number {
			f(r)
		}
	}
}

func (o *outputs) hurry(run int64) { o.each(run, func(r *runOutputs) { r.hurry() }) }

func (o *outputs) hurryAll() {
	o.mu.Lock()
	o.ended = true
	o.mu.Unlock()
	o.hurry(0)
}

// flush waits, but not for long, for the output of one run or with 0 of all.
func (o *outputs) flush(run int64) { o.flushUntil(inAHurry(), run) }

func (o *outputs) flushUntil(hurried context.Context, run int64) {
	var all sync.WaitGroup
	o.each(run, func(r *runOutputs) {
		for _, c := range r.channels {
			all.Go(func() { o.patience.flushOne(hurried, c) })
		}
	})
	all.Wait()
}

// after has a run's Stopped or Exited delivered in its turn, after the output.
// It reports false if there is nothing to wait for.
func (o *outputs) after(run int64, held *sync.WaitGroup, exited bool, deliver func()) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	r := o.runs[run]
	if r == nil {
		return false
	}
	if r.exited || !exited && r.held >= maxHeld {
		return true
	}
	before, mine := r.latest, make(chan struct{})
	r.latest, r.held, r.exited = mine, r.held+1, exited
	held.Go(func() {
		defer close(mine)
		if before != nil {
			<-before
		}
		if exited {
			o.flushUntil(r.hurried, run)
		} else {
			o.flush(run) // its reader may have been stopped with it
		}
		deliver()
		o.mu.Lock()
		defer o.mu.Unlock()
		r.held--
		o.prune(run, r)
	})
	return true
}
