package approve

import (
	"context"
	"slices"
	"time"
)

// Attend says that there is somebody to ask until leave is called. remind is
// called for each question that waits although Tell has reached nobody.
func (d *Desk) Attend(remind func()) (leave func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attendees = append(d.attendees, &remind)
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.attendees = slices.DeleteFunc(d.attendees, func(other *func()) bool { return other == &remind })
	}
}

// put offers a new question, and takes it back if there is nobody to ask.
func (d *Desk) put(t *ticket) {
	attended := d.config.Attended || len(d.attendees) > 0 || d.config.Listening != nil && d.config.Listening()
	if attended {
		if d.offer(t); t.err != nil {
			return
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	t.cancel = cancel
	t.timer = time.AfterFunc(d.config.Timeout, func() { d.end(t, TimedOut) })
	d.waiting = append(d.waiting, t)
	shown := t.Pending
	d.tells.Go(func() {
		told := d.config.Tell != nil && d.config.Tell(ctx, shown)
		for _, remind := range d.afterTelling(t, attended, told) {
			(*remind)()
		}
	})
}

// afterTelling returns the reminders that are due.
func (d *Desk) afterTelling(t *ticket, attended, told bool) []*func() {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case !slices.Contains(d.waiting, t), attended && told:
	case told:
		d.offer(t)
	case !attended:
		d.settle(t, Answer{Scope: Once, By: Nobody})
	case len(d.attendees) == 0 && d.config.Untold != nil:
		return []*func(){&d.config.Untold}
	default:
		return slices.Clone(d.attendees)
	}
	return nil
}
