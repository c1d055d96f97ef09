package box

import (
	"context"
	"io"

	"cordon/internal/approve"
	"cordon/internal/journal"
	"cordon/internal/policy"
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
	Done() <-chan struct{}
	Err() error
	Close() (Result, error)
}
