package approve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"cordon/internal/journal"
	"cordon/internal/text"
)

// The limits of a desk. docs/approvals.md states them.
const (
	DefaultTimeout = 5 * time.Minute
	MaxSubject     = 32 << 10
	maxWaiting     = 32   // distinct questions at once
	maxPaused      = 256  // actions that wait for them
	maxPerMinute   = 60   // new questions
	maxRefusals    = 1000 // distinct ones that no person gave; more are not logged
)

// ErrClosed is what a closed desk answers.
var ErrClosed = errors.New("the run has ended")

// Config is what a Desk needs. Only Record must be set.
type Config struct {
	// Record writes to the log. If it fails, the answer is no.
	Record func(run string, e journal.Event) error
	// Redact takes secrets out of what is shown, logged and stored.
	Redact func(string) string
	// Timeout is how long a question waits. Zero is DefaultTimeout.
	Timeout time.Duration
	// Attended says that there is somebody to ask, whatever Tell returns.
	Attended bool
	// Tell announces a question, and reports whether that reached anyone. The
	// context ends when the question is settled.
	Tell func(context.Context, Pending) bool
	// Untold stands in for the reminders of Attend while nobody attends.
	Untold func()
	// Listening reports whether someone is waiting for questions.
	Listening func() bool
	// Store keeps the answers that hold always.
	Store *Store
}

// Desk holds the questions of one live box.
type Desk struct {
	config Config
	tells  sync.WaitGroup

	mu        sync.Mutex
	waiting   []*ticket
	known     map[topic]Answer // what holds for a run
	noted     map[topic]bool   // what the log shows to hold always
	unheard   map[topic]Source // the last refusal that no person gave
	recent    []time.Time      // when the last minute's questions were put
	attendees []*func()
	closed    bool
}

// topic is what like questions have in common.
type topic struct{ action, subject, run string }

func topicOf(q Question) topic { return topic{q.Action, digest(q.Subject), q.Run} }

// ticket is a question that waits.
type ticket struct {
	Pending
	topic  topic
	logged bool
	cancel context.CancelFunc
	timer  *time.Timer

	settled chan struct{}
	answer  Answer
	err     error
	spent   bool // a yes for one action has been taken
}

// NewDesk returns a desk. It starts nothing and opens nothing.
func NewDesk(c Config) *Desk {
	c.Timeout = cmp.Or(c.Timeout, DefaultTimeout)
	if c.Redact == nil {
		c.Redact = func(s string) string { return s }
	}
	return &Desk{config: c, known: map[topic]Answer{}, noted: map[topic]bool{}, unheard: map[topic]Source{}}
}

// Forget ends the answers that held for some runs, and has the log show anew
// what later runs are allowed or refused unasked.
func (d *Desk) Forget(runs ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.known, func(about topic, _ Answer) bool { return slices.Contains(runs, about.run) })
	clear(d.noted)
	clear(d.unheard)
}

// Ask waits for the answer to q. Both are in the log when it returns, unless
// they only repeat a standing answer. An error is a no. Ask knows nothing of
// rules, so the caller must not bring it what a rule denies.
func (d *Desk) Ask(ctx context.Context, q Question) (Answer, error) {
	for {
		t, answer, err := d.join(q)
		if t == nil {
			return answer, err
		}
		select {
		case <-t.settled:
		case <-ctx.Done():
			d.leave(t)
			return Answer{Scope: Once, By: Withdrawn}, nil
		}
		if d.take(t) {
			return t.answer, t.err
		}
	}
}

// take reports whether t's answer is the caller's too. A yes for once covers
// one action, or all the connections that wait: clients open them in bunches.
func (d *Desk) take(t *ticket) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	mine := !t.spent
	t.spent = t.answer.Allowed && t.answer.Scope == Once && t.Action != "network"
	return mine
}

// join returns the ticket to wait on, or else the answer.
func (d *Desk) join(q Question) (*ticket, Answer, error) {
	about := topicOf(q)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, Answer{Scope: Once, By: Withdrawn}, ErrClosed
	}
	if answer, ok := d.known[about]; ok {
		return nil, answer, nil
	}
	paused := 0
	for _, t := range d.waiting {
		paused += t.Waiting
	}
	if i := slices.IndexFunc(d.waiting, func(t *ticket) bool { return t.topic == about }); i >= 0 && paused < maxPaused {
		d.waiting[i].Waiting++
		return d.waiting[i], Answer{}, nil
	}
	// The store is read each time, so that a revocation holds at once.
	always, err := d.config.Store.has(about)
	if err != nil {
		return nil, Answer{}, err
	}
	t := d.newTicket(q, about)
	d.recent = slices.DeleteFunc(d.recent, func(at time.Time) bool { return time.Since(at) > time.Minute })
	switch {
	case always:
		d.settle(t, Answer{Allowed: true, Scope: Always, By: Remembered})
	case len(q.Subject) > MaxSubject || len(d.waiting) >= maxWaiting || paused >= maxPaused || len(d.recent) >= maxPerMinute:
		d.settle(t, Answer{Scope: Once, By: Limit})
	default:
		d.put(t)
	}
	return t, Answer{}, nil
}

func (d *Desk) newTicket(q Question, about topic) *ticket {
	tooLong := len(q.Subject) > MaxSubject
	// Escaping makes the words the same in JSON, in the log and on a terminal.
	q.Subject, q.Reason = text.Escape(d.config.Redact(q.Subject)), text.Escape(d.config.Redact(q.Reason))
	if tooLong {
		q.Subject = Shorten(q.Subject, 1000) // it is refused unasked
	}
	t := &ticket{Pending: newPending(q, d.config.Timeout), topic: about, settled: make(chan struct{})}
	t.Waiting = 1
	return t
}

// offer logs a question, from when on it can be listed and answered.
func (d *Desk) offer(t *ticket) {
	d.recent = append(d.recent, time.Now())
	if t.err = d.logQuestion(t); t.err != nil {
		d.settle(t, Answer{})
	}
}

func (d *Desk) logQuestion(t *ticket) error {
	if t.logged {
		return nil
	}
	t.logged = true
	return d.config.Record(t.Run, journal.Question{ID: t.ID, Digest: t.Digest, Nonce: t.Nonce, Action: t.Action, Subject: t.Subject, Reason: t.Reason})
}

// settle logs an answer, and only then lets those that wait go on.
func (d *Desk) settle(t *ticket, a Answer) {
	d.waiting = slices.DeleteFunc(d.waiting, func(other *ticket) bool { return other == t })
	if t.cancel != nil {
		t.cancel()
		t.timer.Stop()
	}
	defer close(t.settled)
	if t.err == nil && (t.logged || d.isNews(t.topic, a)) {
		if t.err = d.logQuestion(t); t.err == nil {
			t.err = d.config.Record(t.Run, journal.Answer{ID: t.ID, Digest: t.Digest, Allowed: a.Allowed, Scope: string(a.Scope), By: string(a.By)})
		}
	}
	if t.err != nil {
		t.err = fmt.Errorf("cannot record a question: %w", t.err)
		return
	}
	switch t.answer = a; {
	case a.Scope == ForRun:
		d.known[t.topic] = a
	case a.Allowed && a.Scope == Always:
		d.noted[t.topic] = true
	}
}

// isNews keeps a loop in the box from filling the log with unasked questions.
func (d *Desk) isNews(about topic, a Answer) bool {
	if a.By == Remembered {
		return !d.noted[about]
	}
	if d.unheard[about] == a.By || len(d.unheard) >= maxRefusals {
		return false
	}
	d.unheard[about] = a.By
	return true
}

func (d *Desk) end(t *ticket, by Source) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if slices.Contains(d.waiting, t) {
		d.settle(t, Answer{Scope: Once, By: by})
	}
}

func (d *Desk) leave(t *ticket) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t.Waiting--; t.Waiting == 0 && slices.Contains(d.waiting, t) {
		d.settle(t, Answer{Scope: Once, By: Withdrawn})
	}
}

// Close answers no to all that wait. Record is not called after it returns.
func (d *Desk) Close() {
	d.mu.Lock()
	d.closed = true
	for len(d.waiting) > 0 {
		d.settle(d.waiting[0], Answer{Scope: Once, By: Withdrawn})
	}
	d.mu.Unlock()
	d.tells.Wait()
}

// Shorten cuts the middle out of a long subject, and says so. Both ends stay.
func Shorten(s string, most int) string {
	runes := []rune(s)
	if len(runes) <= most {
		return s
	}
	return fmt.Sprintf("%s [%d characters not shown] %s", string(runes[:most/2]), len(runes)-most/2*2, string(runes[len(runes)-most/2:]))
}
