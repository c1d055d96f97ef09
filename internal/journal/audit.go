package journal

// ForAudit is the purpose of a run that an audit has started.
const ForAudit = "audit"

// Envelope says that an audit has sent a role off, and under what terms.
type Envelope struct {
	Audit    int    `json:"audit"`
	Dispatch string `json:"dispatch"`
	Role     string `json:"role"`
	Target   string `json:"target,omitempty"`
	// Box has the run's own records.
	Box              string            `json:"box"`
	ExecutableSHA256 string            `json:"executable_sha256"`
	PolicyDigest     string            `json:"policy_digest"`
	BriefSHA256      string            `json:"brief_sha256"`
	Commit           string            `json:"commit"`
	Layers           map[string]string `json:"layers"`
	// Independence is a verifier's: "provider", "model" or "run".
	Independence string `json:"independence,omitempty"`
}

// Receipt says what came of a dispatch.
type Receipt struct {
	Audit    int    `json:"audit"`
	Dispatch string `json:"dispatch"`
	Role     string `json:"role"`
	// Moved has the first hundred of the Count passes and findings that it added or changed.
	Moved      []string `json:"moved,omitempty"`
	Count      int      `json:"count"`
	MetCharter bool     `json:"met_charter"`
	Failure    string   `json:"failure,omitempty"`
	Tokens     int64    `json:"tokens,omitempty"`
}

// Type implements Event.
func (Envelope) Type() string { return "envelope" }

// Type implements Event.
func (Receipt) Type() string { return "receipt" }
