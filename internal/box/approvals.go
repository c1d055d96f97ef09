package box

import (
	"path/filepath"

	"cordon/internal/approve"
	"cordon/internal/journal"
)

// Approvals returns the answers that hold always, for every box of the project.
func (p *Project) Approvals() *approve.Store {
	return &approve.Store{Dir: filepath.Join(p.Host.State, "approvals", filepath.Base(p.boxesDir()))}
}

// NewDesk returns a desk that asks as the box's policy says.
func (b *Box) NewDesk(record func(run string, e journal.Event) error, redact func(string) string) *approve.Desk {
	return approve.NewDesk(approve.Config{Record: record, Redact: redact, Store: b.Approvals()})
}
