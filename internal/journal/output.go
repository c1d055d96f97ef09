package journal

// Output names what is kept of a run's output. When stdout and stderr lead to
// one file or pipe, the box has one pipe for both, and that is Stdout.
type Output struct {
	Terminal Tail `json:"terminal,omitzero"`
	Stdout   Tail `json:"stdout,omitzero"`
	Stderr   Tail `json:"stderr,omitzero"`
}

// Tail is the end of one stream.
type Tail struct {
	// Bytes is how much the run wrote, and Cut whether any of it is left out.
	Bytes int64 `json:"bytes"`
	Cut   bool  `json:"cut,omitempty"`
	// SHA256 is of what is kept, after redaction.
	SHA256 Hash `json:"sha256"`
}
