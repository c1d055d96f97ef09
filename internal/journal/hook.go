package journal

// Hook says that a harness was let run a command on the host, or was refused a
// passthrough call. Nothing is known of what the command went on to do.
type Hook struct {
	// Uncontained is always true.
	Uncontained bool `json:"uncontained"`
	// Mode is "audit" or "passthrough".
	Mode    string `json:"mode"`
	Harness string `json:"harness"`
	Session string `json:"session,omitempty"`
	Dir     string `json:"dir"`
	// Line is an audited command. Cut says that it is only the start of one.
	Line string `json:"line,omitempty"`
	Cut  bool   `json:"cut,omitempty"`
	// These are for a passthrough call, and are as in Exec.
	Path    string   `json:"path,omitempty"`
	Argv    []string `json:"argv,omitempty"`
	Rule    string   `json:"rule,omitempty"`
	Source  string   `json:"source,omitempty"`
	Refused string   `json:"refused,omitempty"`
}

// Type implements Event.
func (Hook) Type() string { return "hook" }
