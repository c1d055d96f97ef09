package box

import (
	"encoding/json"
	"reflect"
	"slices"
	"sync"
	"time"

	"cordon/internal/commits"
	"cordon/internal/egress"
	"cordon/internal/keeper"
	"cordon/internal/watch"
)

// report is what a joined run's summary needs, but for the changed paths, which
// JSON could not carry.
type report struct {
	*Result
	Git *commits.Work
}

// mostReported is more paths than a summary lists.
const mostReported = 16

// refusedSoFar is what the box has been refused since it came up.
func (l *liveBox) refusedSoFar() (r Result) {
	l.gateway.report(&r)
	return r
}

// refusedSince is what has been added to an earlier refusedSoFar.
func (l *liveBox) refusedSince(before Result) Result {
	news := l.refusedSoFar()
	news.Unsigned = news.Unsigned[len(before.Unsigned):]
	news.Refused = beyond(news.Refused, before.Refused, true)
	news.Unreached = beyond(news.Unreached, before.Unreached, false)
	return news
}

// beyond takes earlier counts off a list that has an entry for each host and port,
// or for each reason too.
func beyond(list, before []egress.Refusal, byReason bool) []egress.Refusal {
	for i := range list {
		now := &list[i]
		for _, old := range before {
			if old.Host == now.Host && old.Port == now.Port && (!byReason || old.Reason == now.Reason) {
				now.Count -= old.Count
			}
		}
	}
	return slices.DeleteFunc(list, func(r egress.Refusal) bool { return r.Count <= 0 })
}

// writeReport says what was refused while the run lasted, and what is pending.
func (r *run) writeReport(done *keeper.Done, before Result, note func(string)) {
	news := r.refusedSince(before)
	news.Commands, news.SecretInArgv = r.result.Commands, r.result.SecretInArgv
	pending, err := r.pendingNow()
	if r.result.Pending, r.uncounted = pending, err != nil; err != nil {
		note("cannot tell what is pending: " + err.Error())
	}
	changes := pending.Changes()
	for _, c := range changes[:min(len(changes), mostReported)] {
		done.Changes = append(done.Changes, keeper.Change{Path: c.Path, Status: string(c.Status), Held: c.Held})
	}
	done.Unlisted = len(changes) - len(done.Changes)
	// The first use of JSON would cost the other process a tenth of its time.
	if !pending.Git.Empty() || !reflect.ValueOf(news).IsZero() {
		data, _ := json.Marshal(report{&news, &pending.Git})
		done.Report = string(data)
	}
}

// glance is the last look at what is pending, and what tells if it still holds.
type glance struct {
	sync.Mutex
	watcher *watch.Watcher
	pending *Pending
}

func (g *glance) close() {
	if g.watcher != nil {
		g.watcher.Close()
	}
}

// pendingNow scans the box only if something has been written to it.
func (l *liveBox) pendingNow() (Pending, error) {
	g := &l.glance
	if l.held == nil {
		return Pending{}, nil
	}
	g.Lock()
	defer g.Unlock()
	if g.watcher == nil {
		var roots []string
		for _, layer := range l.work.layers {
			if layer.copied {
				roots = append(roots, layer.replica().Tree())
			}
			roots = append(roots, layer.upper)
		}
		g.watcher = watch.Start(time.Now().UnixNano(), roots...)
	}
	if news := g.watcher.Drain(0); l.tender.refreshed.Swap(false) || l.work.far != nil || !news.Complete || len(news.Paths) > 0 {
		g.pending = nil
	}
	if g.pending == nil {
		if err := l.tender.afterRun(); err != nil {
			return Pending{}, err
		}
		pending, err := l.Pending()
		if err != nil {
			return Pending{}, err
		}
		g.pending = &pending
	}
	return *g.pending, nil
}
