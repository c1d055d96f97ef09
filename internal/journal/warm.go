package journal

// Up says that a warm box has come up. Its members are those of Start.
type Up struct {
	PolicyDigest string            `json:"policy_digest"`
	GitHead      string            `json:"git_head,omitempty"`
	Backend      string            `json:"backend"`
	Workspace    string            `json:"workspace"`
	Harness      string            `json:"harness,omitempty"`
	Secrets      []string          `json:"secrets,omitempty"`
	Exposed      []string          `json:"exposed,omitempty"`
	Layers       map[string]string `json:"layers,omitempty"`
	Image        *Image            `json:"image,omitempty"`
	IdleMS       int64             `json:"idle_ms"`
}

// Down says that a warm box has ended, with every process in it.
type Down struct {
	Reason     string `json:"reason"`
	DurationMS int64  `json:"duration_ms"`
	Changes    int    `json:"changes"`
}

// Type implements Event.
func (Up) Type() string { return "up" }

// Type implements Event.
func (Down) Type() string { return "down" }
