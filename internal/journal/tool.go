package journal

// Tool is the decision on one call of a tool of cordon's own agent. It precedes
// whatever the call does.
type Tool struct {
	Name    string `json:"name"`
	Subject string `json:"subject,omitempty"`
	// These are as in Exec.
	Rule    string `json:"rule,omitempty"`
	Source  string `json:"source,omitempty"`
	Refused string `json:"refused,omitempty"`
}

// Type implements Event.
func (Tool) Type() string { return "tool" }
