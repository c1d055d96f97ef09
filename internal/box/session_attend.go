package box

// Attend says that a person watches this process, so that questions wait for an
// answer for the rest of the session.
func (s *Session) Attend() { s.Desk().Attend(func() { s.live.Notify(reminder) }) }
