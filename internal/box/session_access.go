package box

import (
	"io"
	"slices"

	"cordon/internal/approve"
	"cordon/internal/fsx"
	"cordon/internal/policy"
)

// Redact takes the box's secrets and their placeholders out of a text.
func (s *Session) Redact(text string) string { return s.live.access.vault.Redact(text) }

// Redacting is Redact for a stream. Closing it writes what it has held back.
func (s *Session) Redacting(w io.Writer) io.WriteCloser { return s.live.access.vault.Redacting(w) }

// Placeholder returns what stands in the box for a secret that the policy binds to a host.
func (s *Session) Placeholder(name string) (placeholder string, bound bool) {
	for _, b := range s.live.Policy.Secrets {
		if b.Name == name {
			return s.live.access.extra.Env[name], true
		}
	}
	return "", false
}

// Desk is where the box's questions wait, and `cordon approve` finds them.
func (s *Session) Desk() *approve.Desk { return s.live.gateway.desk }

// Drop gives up a permission for the rest of the session, as `cordon drop` does.
func (s *Session) Drop(action policy.Action, match string) error {
	return s.live.gateway.drop([]string{string(action), match})
}

// Attend says that a person watches this process, so that questions wait for an
// answer for the rest of the session.
func (s *Session) Attend() { s.Desk().Attend(func() { s.live.Notify(reminder) }) }

// DecideTool is the policy's verdict on a call of one of the agent's tools,
// unless the box has dropped it.
func (s *Session) DecideTool(name, subject string) policy.Verdict {
	if v, dropped := s.live.gateway.ratchet.Tool(name, subject); dropped {
		return v
	}
	return s.live.Policy.DecideTool(name, subject)
}

// Layer opens a directory that has, at their paths in the project, all files that
// the box has written, ignored ones too, and maybe others. It is hostile data. It
// is nil for a box that writes through.
func (s *Session) Layer() (*fsx.Dir, error) {
	if s.live.held == nil {
		return nil, nil
	}
	if s.live.work.far != nil { // of what is ignored it then has only what files.send names
		if err := s.live.tender.afterRun(); err != nil {
			return nil, err
		}
		return fsx.Open(s.live.work.layers[0].upper)
	}
	project := s.live.work.layers[0]
	if project.copied {
		return fsx.Open(project.replica().Tree())
	}
	return fsx.Open(project.upper)
}

// Environment returns the variables that a job with these of its own would have.
func (s *Session) Environment(own []policy.Assignment) []string {
	l := s.live
	return l.sandbox.view.Environment(l.Host, l.Root, slices.Concat(l.Policy.Env, policy.Variables(own)))
}
