package journal

// Adopt says that changes of another box became pending in this one. Digest is
// that of all the files that they were taken from.
type Adopt struct {
	From string `json:"from"`
	Changes
}

// Type implements Event.
func (Adopt) Type() string { return "adopt" }
