package box

import (
	"path/filepath"

	"cordon/internal/devshell"
	"cordon/internal/volume"
)

// These directories of the state have an entry for each project, beside its boxes.
const (
	approvalsDir = "approvals"
	auditsDir    = "audits"
	lastRunsDir  = "last"
	nixDir       = "nix"
	notesDir     = "notes"
	volumesDir   = "volumes"
)

// entryIn returns the project's entry in one of them.
func (p *Project) entryIn(dir string) string {
	return filepath.Join(p.Host.State, dir, filepath.Base(p.boxesDir()))
}

// AuditDir is the folder of the project's audits; see package ledger.
func (p *Project) AuditDir() string { return p.entryIn(auditsDir) }

// NotesDir holds the agent's knowledgebase, for every box of the project.
func (p *Project) NotesDir() string { return p.entryIn(notesDir) }

// LastRunFile is where package lastrun keeps the project's.
func (p *Project) LastRunFile() string { return p.entryIn(lastRunsDir) }

// Volumes returns the project's store of volumes.
func (p *Project) Volumes() volume.Store { return volume.Store(p.entryIn(volumesDir)) }

// DevShell returns the store of the project's Nix dev shell.
func (p *Project) DevShell() devshell.Store { return devshell.Store(p.entryIn(nixDir)) }
