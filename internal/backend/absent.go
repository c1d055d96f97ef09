package backend

import "cordon/internal/policy"

// Absent stands in for a backend that cannot exist on this system.
type Absent struct{ Why error }

// Features claims all, so that the one refusal a user sees is the true cause.
func (Absent) Features() Features { return Everything }

// Look implements Backend.
func (a Absent) Look(*policy.Policy) Standing { return Standing{Unavailable: a.Why} }

// Start implements Backend.
func (a Absent) Start(*policy.Policy) (Guest, error) { return nil, a.Why }
