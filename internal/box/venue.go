package box

import (
	"context"
	"io"

	"cordon/internal/approve"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// Venue is a live box in which a loop of this process has jobs run: a Session,
// or a Lodger. The methods are as a Session's.
type Venue interface {
	Preside(Job) (Launch, error)
	Run(context.Context, Job) (Outcome, error)
	Annex(context.Context, *Box) (*Session, error)
	Record(run string, events ...journal.Event) error
	Redact(text string) string
	Redacting(io.Writer) io.WriteCloser
	Placeholder(name string) (placeholder string, bound bool)
	DecideTool(name, subject string) policy.Verdict
	Drop(action policy.Action, match string) error
	Desk() *approve.Desk
	Policy() *policy.Policy
	Flat() *view.Flat
	Done() <-chan struct{}
	Err() error
	Close() (Result, error)
}

// Flat says where the box's programs find things. It is nil if nothing has moved.
func (s *Session) Flat() *view.Flat { return s.live.sandbox.view.Flat }

// Flat is that of a Session. The keeper's backend decides, whatever this process was told.
func (l *Lodger) Flat() *view.Flat { return l.box.on(policy.BackendName(l.launch.Backend)).flat() }
