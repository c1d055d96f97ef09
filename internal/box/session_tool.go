package box

import (
	"path/filepath"

	"cordon/internal/policy"
)

// DecideTool is the policy's verdict on a call of one of the agent's tools,
// unless the box has dropped it.
func (s *Session) DecideTool(name, subject string) policy.Verdict {
	if v, dropped := s.live.gateway.ratchet.Tool(name, subject); dropped {
		return v
	}
	return s.live.Policy.DecideTool(name, subject)
}

// NotesDir holds the agent's knowledgebase, for every box of the project.
func (p *Project) NotesDir() string {
	return filepath.Join(p.Host.State, "notes", filepath.Base(p.boxesDir()))
}
