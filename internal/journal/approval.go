package journal

// Question says that an action was paused for a person to decide.
type Question struct {
	// ID is the beginning of Digest, which covers Nonce, the record's run and
	// the three members that follow.
	ID      string `json:"id"`
	Digest  string `json:"digest"`
	Nonce   string `json:"nonce"`
	Action  string `json:"action"`
	Subject string `json:"subject"`
	Reason  string `json:"reason,omitempty"`
}

// Answer settles the Question that has the same Digest.
type Answer struct {
	ID      string `json:"id"`
	Digest  string `json:"digest"`
	Allowed bool   `json:"allowed"`
	// Scope is "once", "run" or "always".
	Scope string `json:"scope"`
	// By is "person", "remembered", or why no person answered.
	By string `json:"by"`
}

// Drop says that a box gave up a permission, or that a person gave it back.
type Drop struct {
	Action string `json:"action"`
	// Match is empty for the whole network.
	Match    string `json:"match,omitempty"`
	Restored bool   `json:"restored,omitempty"`
}

// Type implements Event.
func (Question) Type() string { return "question" }

// Type implements Event.
func (Answer) Type() string { return "answer" }

// Type implements Event.
func (Drop) Type() string { return "drop" }
