package box

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/backend"
	"cordon/internal/change"
	"cordon/internal/fsx"
	"cordon/internal/view"
	"cordon/internal/watch"
	"cordon/internal/wire"
)

const (
	// watchDelay lets a short run end before the watcher has cost anything.
	watchDelay = 200 * time.Millisecond
	// quiet is the least time from a change on the host to the refresh, so that
	// one refresh serves a burst. Refreshes take one part in refreshShare of the time.
	quiet        = 50 * time.Millisecond
	refreshShare = 10
	// What a refresh could not do is tried again at intervals that double.
	firstRetry, lastRetry = 250 * time.Millisecond, 30 * time.Second
	// drainPatience bounds the wait for the watcher's walk of a small tree.
	drainPatience = 10 * time.Second
)

// tender keeps what a live box sees of the project up to date.
type tender struct {
	*liveBox
	timer   *time.Timer
	stopped chan struct{}
	looping sync.WaitGroup
	// refreshed tells whoever clears it that the pending work may have changed.
	refreshed atomic.Bool

	// busy is held for a refresh, and for the whole of another process's edit.
	busy    sync.Mutex
	watcher *watch.Watcher
	news    change.News // with the host's own paths, until a refresh has succeeded
	due     bool        // a refresh is, even if the host has not changed
	top     *os.File    // the project's overlay
	view    *fsx.Dir
	masks   []string // for the next Forget

	resume    func() // nil unless the box is paused
	processes int    // that are paused
}

// tend begins to look after a box that has just been built.
func (l *liveBox) tend() {
	if l.held == nil {
		return
	}
	t := &tender{liveBox: l, stopped: make(chan struct{})}
	delay := watchDelay
	if l.warm {
		delay = 0
	}
	t.looping.Add(1)
	t.timer = time.AfterFunc(delay, t.loop)
	l.tender = t
	l.onSettle(t.stop)
}

func (t *tender) stop() {
	if close(t.stopped); !t.timer.Stop() {
		t.looping.Wait()
	}
	t.busy.Lock()
	defer t.busy.Unlock()
	if t.watcher != nil {
		t.watcher.Close()
	}
	t.view.Close()
	_ = t.top.Close()
}

// lock takes busy, and reports false, without it, if the box has ended.
func (t *tender) lock() bool {
	t.busy.Lock()
	if isClosed(t.stopped) {
		t.busy.Unlock()
		return false
	}
	if t.watcher == nil {
		var roots []string
		for _, l := range t.work.layers {
			roots = append(roots, l.lower)
		}
		t.watcher = watch.Start(t.since.UnixNano(), roots...)
	}
	return true
}

// unlock resumes the box, if it is paused.
func (t *tender) unlock() {
	if t.resume != nil {
		t.resume()
		t.resume = nil
		t.gate.Unlock()
	}
	t.busy.Unlock()
}

func (t *tender) loop() {
	defer t.looping.Done()
	var retry time.Duration
	for failures := 0; t.lock(); {
		began, watcher := time.Now(), t.watcher
		var err error
		if !t.copies() {
			err = t.catchUp(false)
		}
		due := t.due
		t.unlock()
		if failures++; err == nil || errors.Is(err, backend.ErrGuestGone) {
			failures = 0
		} else if failures == 3 {
			t.Notify(err.Error())
		}
		var again <-chan time.Time
		if retry = min(max(2*retry, firstRetry), lastRetry); due {
			again = time.After(retry)
		} else {
			retry = 0
		}
		wait := max(quiet, refreshShare*time.Since(began))
		select {
		case <-watcher.Changed():
		case <-again:
		case <-t.stopped:
		}
		select {
		case <-time.After(min(wait, lastRetry)):
		case <-t.stopped:
		}
	}
}

// beforeJoin lets the next command see all that the host has done so far.
func (t *tender) beforeJoin(note func(string)) error {
	if t == nil || !t.lock() {
		return nil
	}
	defer t.unlock()
	if t.copies() {
		return t.recopy(note)
	}
	return t.catchUp(true)
}

// afterRun has the store show what a run has left.
func (t *tender) afterRun() error {
	if !t.lock() {
		return nil
	}
	defer t.unlock()
	if !t.copies() {
		return t.note()
	}
	return t.refold()
}

// note records the bases of what the box has touched, and collects its commits.
func (t *tender) note() error {
	err := t.held.tracking.Note()
	if err != nil && t.resume == nil && t.Pause() == nil {
		err = t.held.tracking.Note() // the box may have got in the way
	}
	if err == nil && !t.due && t.held.tracking.Behind() {
		t.due = true
		err = t.catchUp(true)
	}
	_ = t.held.git.End(t.work.errand) // the record says what could not be collected
	return err
}

// drain adds what the watcher has seen to the news, and reports whether the
// host may have changed.
func (t *tender) drain() (changed, sure bool) {
	c := t.watcher.Drain(drainPatience)
	// Where the project holds cordon's state, each refresh would cause the next.
	c.Paths = slices.DeleteFunc(c.Paths, func(path string) bool { return view.Within(path, t.Host.State) })
	t.news.Paths, t.news.Until, t.news.Vague = append(t.news.Paths, c.Paths...), c.Until, t.news.Vague || c.Walked
	return len(t.news.Paths) > 0, c.Complete
}

// catchUp refreshes the box if the host has changed. To be exact, it also does
// so if the watcher cannot vouch for the opposite.
func (t *tender) catchUp(exact bool) error {
	if changed, sure := t.drain(); !changed && !t.due && !t.news.Edited && (sure || !exact) {
		return nil
	}
	t.due = true
	defer t.refreshed.Store(true)
	err := t.refresh()
	if err != nil && t.resume == nil && t.Pause() == nil {
		err = t.refresh() // the box may have got in the way
	}
	if err != nil {
		return fmt.Errorf("cannot show the box the host's changes: %w", err)
	}
	return nil
}

func (t *tender) refresh() error {
	if err := t.guardSecrets(); err != nil {
		return err
	}
	news := t.news
	news.Paths = beneath(t.Root, news.Paths...)
	if err := t.held.tracking.Refresh(t, news); err != nil {
		return err
	}
	t.news = change.News{}
	moved := false
	done, err := t.held.git.Follow(func() error { moved = true; return t.Pause() }, t.work.errand)
	if err != nil && t.resume != nil {
		// The commits stay in the box, and its status says what is wrong with them.
		done = true
	}
	if moved {
		if err := t.Forget(); err != nil {
			return err
		}
	}
	t.due = !done || t.held.tracking.Behind()
	return nil
}

// View implements change.Mount.
func (t *tender) View() *fsx.Dir { return t.view }

// Foreign implements change.Mount.
func (t *tender) Foreign() (paths []string) {
	for _, e := range t.sandbox.view.Entries {
		paths = append(paths, beneath(t.Root, e.Target)...)
	}
	if t.Repo != nil {
		paths = append(paths, beneath(t.Root, t.Repo.Common)...) // it need not be named .git
	}
	return paths
}

// Forget implements change.Mount.
func (t *tender) Forget() error {
	r := wire.Refresh{Masks: t.masks}
	for _, l := range t.work.layers {
		if !l.copied {
			r.Targets = append(r.Targets, l.lower)
		}
	}
	top, err := t.sandbox.Refresh(r)
	if err != nil {
		return err
	}
	if t.masks = nil; t.top != nil {
		return top.Close()
	}
	if t.view, err = openView(top); err != nil {
		return errors.Join(err, top.Close())
	}
	t.top = top
	return nil
}

func openView(top *os.File) (*fsx.Dir, error) {
	return fsx.Open("/proc/self/fd/" + strconv.Itoa(int(top.Fd())))
}

// Pause implements change.Mount. It also keeps commands from starting.
func (t *tender) Pause() (err error) {
	if t.resume != nil {
		return nil
	}
	t.gate.Lock()
	if t.resume, t.processes, err = t.sandbox.Pause(); err != nil {
		t.gate.Unlock()
	}
	return err
}

func (t *tender) copies() bool {
	return t.work.far != nil || slices.ContainsFunc(t.work.layers, func(l *layer) bool { return l.copied })
}
