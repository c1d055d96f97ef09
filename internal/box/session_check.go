package box

import (
	"slices"

	"cordon/internal/fsx"
	"cordon/internal/policy"
)

// Layer opens a directory that has, at their paths in the project, all files that
// the box has written, ignored ones too, and maybe others. It is hostile data. It
// is nil for a box that writes through.
func (s *Session) Layer() (*fsx.Dir, error) {
	if s.live.held == nil {
		return nil, nil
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
