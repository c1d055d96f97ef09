package box

import "path/filepath"

// AuditDir is the folder of the project's audits; see package ledger.
func (p *Project) AuditDir() string {
	return filepath.Join(p.Host.State, "audits", filepath.Base(p.boxesDir()))
}

// NotesDir holds the agent's knowledgebase, for every box of the project.
func (p *Project) NotesDir() string {
	return filepath.Join(p.Host.State, "notes", filepath.Base(p.boxesDir()))
}
