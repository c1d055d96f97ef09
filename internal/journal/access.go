package journal

// Allow says that the user widened a live run.
type Allow struct {
	Rule string `json:"rule"`
}

// Secret says that a secret was put into a request, or was first refused to one.
type Secret struct {
	Name string `json:"name"`
	Host string `json:"host"`
	Port int    `json:"port"`
	// Use counts the requests that the grant has served, this one included.
	Use     int    `json:"use"`
	Refused string `json:"refused,omitempty"`
}

// Revoke says that the user ended a secret's grants during a run.
type Revoke struct {
	Name string `json:"name"`
}

// Signature says that the box asked the user's ssh-agent to sign a login.
type Signature struct {
	Host    string `json:"host,omitempty"`
	Port    int    `json:"port,omitempty"`
	User    string `json:"user,omitempty"`
	Key     string `json:"key,omitempty"`
	HostKey string `json:"host_key,omitempty"`
	Refused string `json:"refused,omitempty"`
}

// Type implements Event.
func (Allow) Type() string { return "allow" }

// Type implements Event.
func (Secret) Type() string { return "secret" }

// Type implements Event.
func (Revoke) Type() string { return "revoke" }

// Type implements Event.
func (Signature) Type() string { return "signature" }
