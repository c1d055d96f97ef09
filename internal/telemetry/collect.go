package telemetry

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"sync"
	"time"

	"cordon/internal/journal"
)

// maxBatch bounds the events between two seals. Beyond it only runs are kept.
const maxBatch = 500

// Collector is a journal.Observer. It has no errors: what it cannot keep is lost.
type Collector struct {
	// Commands says that events may hold command lines.
	Commands bool
	// Deliver is given each batch, in the background.
	Deliver func([]Event)

	mu         sync.Mutex
	open       map[key]*Event
	batch      []Event
	delivering sync.WaitGroup
}

// key finds an event that has begun.
type key struct {
	name Name
	id   string
}

// Appended implements journal.Observer.
func (c *Collector) Appended(run string, record journal.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[key]*Event{}
	}
	now := time.Now().UTC()
	e := Event{Version: Version, Time: now, Run: run, Outcome: OK}
	if marked, ok := record.(journal.Uncontained); ok {
		record, e.Uncontained = marked.Event, true
	}
	// What belongs to no one run counts for the warm box, if there is one.
	counts := cmp.Or(c.open[key{Run, run}], c.open[key{Box, ""}], new(Event))
	switch r := record.(type) {
	case journal.Start:
		e.Backend, e.Workspace, e.Harness = r.Backend, r.Workspace, harnessName(cmp.Or(r.Harness, r.From))
		e.Uncontained, e.Command = e.Uncontained || r.Uncontained, c.command(r.Argv)
		c.open[key{Run, run}] = &e
	case journal.Exit:
		c.end(key{Run, run}, now, r.DurationMS, func(e *Event) { e.Outcome, e.ExitCode, e.Changes = outcomeOf(r), &r.Code, r.Changes })
	case journal.Up:
		e.Backend, e.Workspace, e.Harness = r.Backend, r.Workspace, harnessName(r.Harness)
		c.open[key{Box, ""}] = &e
	case journal.Down:
		c.end(key{Box, ""}, now, r.DurationMS, func(e *Event) { e.Changes = r.Changes })
	case journal.Question:
		e.Action = r.Action
		c.open[key{Question, r.Digest}] = &e
	case journal.Answer:
		if asked := c.open[key{Question, r.Digest}]; asked != nil {
			c.end(key{Question, r.Digest}, now, now.Sub(asked.Time).Milliseconds(), func(e *Event) { e.Outcome = answerOf(r) })
		}
	case journal.Network:
		if r.Allowed {
			counts.Connections += max(r.Count, 1)
		} else {
			counts.RefusedConnections += max(r.Count, 1)
		}
	case journal.Exec:
		if r.Refused == "" {
			counts.Programs += max(r.Omitted, 1)
			break
		}
		counts.RefusedPrograms++
		e.Outcome, e.Command = Refused, c.command(r.Argv)
		c.add(Exec, e)
	case journal.Hook:
		e.Uncontained, e.Harness, e.Action, e.Command = true, harnessName(r.Harness), r.Mode, cmp.Or(c.command(r.Argv), c.line(r.Line))
		if r.Refused != "" {
			e.Outcome = Refused
		}
		c.add(Hook, e)
	case journal.Apply:
		e.Changes = r.Count
		c.add(Apply, e)
	case journal.Discard:
		e.Changes = r.Count
		c.add(Discard, e)
	case journal.Undo:
		e.Changes = r.Count
		c.add(Undo, e)
	}
}

func (c *Collector) end(k key, now time.Time, durationMS int64, finish func(*Event)) {
	if e := c.open[k]; e != nil {
		delete(c.open, k)
		e.Time, e.DurationMS = now.Add(-time.Duration(durationMS)*time.Millisecond), durationMS
		finish(e)
		c.add(k.name, *e)
	}
}

func (c *Collector) add(name Name, e Event) {
	if e.Name, e.ID = name, spanOf(e.Run); name != Run {
		e.ID = spanOf(rand.Text())
	}
	if len(c.batch) < maxBatch || name == Run || name == Box {
		c.batch = append(c.batch, e)
	}
}

// spanOf makes an event's id. That of a run follows from the run's own, so that
// its other events can name it as their parent before it has ended.
func spanOf(seed string) string {
	sum := sha256.Sum256([]byte("span " + seed))
	return hex.EncodeToString(sum[:8])
}

// Sealing implements journal.Observer. The work overlaps the log's own sync.
func (c *Collector) Sealing() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if batch := c.batch; len(batch) > 0 {
		c.batch = nil
		c.delivering.Go(func() { c.Deliver(batch) })
	}
}

// Closed implements journal.Observer.
func (c *Collector) Closed() {
	c.Sealing()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.delivering.Wait()
}

// outcomeOf goes by the reason, which is empty if the command chose its status.
func outcomeOf(e journal.Exit) Outcome {
	switch {
	case e.Code == 0:
		return OK
	case e.Reason == "":
	case e.Code == 124:
		return TimedOut
	case e.Code == 125, e.Reason == "refused by policy":
		return Refused
	case e.Code > 128:
		return Signalled
	}
	return Failed
}

func answerOf(a journal.Answer) Outcome {
	switch {
	case a.Allowed:
		return OK
	case a.By == "person" || a.By == "remembered":
		return Refused
	}
	return Unanswered
}

// harnessName keeps back a name that a user or a project has chosen.
func harnessName(name string) string {
	if name == "" || slices.Contains([]string{"claude", "codex", "copilot", "gemini", "opencode"}, name) {
		return name
	}
	return "other"
}
