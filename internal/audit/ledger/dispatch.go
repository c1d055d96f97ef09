package ledger

import "time"

// Dispatch is one run of a role.
type Dispatch struct {
	ID string `json:"id"`
	Envelope
	Began time.Time `json:"began"`
	// Launch is nil until its command has started, and Receipt until it has ended.
	Launch  *Launch  `json:"launch,omitempty"`
	Receipt *Receipt `json:"receipt,omitempty"`
	// Moved lists the passes and findings that it added or changed.
	Moved []string `json:"moved,omitempty"`
	// Concluded is the verb with which it answered its charter, and Note what it said then.
	Concluded Verb   `json:"concluded,omitempty"`
	Note      string `json:"note,omitempty"`
	// Met says that it ended well, and had done what its role is for.
	Met bool `json:"met"`
	// Logged says that its receipt has reached the box's log.
	Logged bool `json:"-"`
}

// Envelope is what a dispatch is sent off with.
type Envelope struct {
	Role        Role   `json:"role"`
	Target      string `json:"target,omitempty"` // a pass or a finding
	Box         string `json:"box"`
	BriefSHA256 string `json:"brief_sha256"`
	Agent       Agent  `json:"agent"`
	// Independence is a verifier's, from the remediator.
	Independence Independence `json:"independence,omitempty"`
}

// Launch is what was in force when a dispatch's command started.
type Launch struct {
	Run              string            `json:"run"` // its id in the box's log
	ExecutableSHA256 string            `json:"executable_sha256"`
	PolicyDigest     string            `json:"policy_digest"`
	Layers           map[string]string `json:"layers"`
}

// Receipt is how a dispatch ended.
type Receipt struct {
	Exit int `json:"exit"`
	// Failure says why the run counts as failed, or is empty.
	Failure string `json:"failure,omitempty"`
	// Interrupted says that cordon was stopped or could not start it, which is not the role's fault.
	Interrupted bool  `json:"interrupted,omitempty"`
	DurationMS  int64 `json:"duration_ms"`
	Tokens      int64 `json:"tokens,omitempty"`
}

// Agent is who played a role, as far as its command line tells.
type Agent struct {
	Program  string `json:"program"`
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
}

// Independence is how far a verifier is from the remediator.
type Independence string

// The degrees of independence.
const (
	OtherProvider Independence = "provider"
	OtherModel    Independence = "model"
	OtherRun      Independence = "run"
)

// From claims only the difference that is known.
func (a Agent) From(other Agent) Independence {
	differ := func(x, y string) bool { return x != "" && y != "" && x != y }
	switch {
	case differ(a.Provider, other.Provider):
		return OtherProvider
	case differ(a.Model, other.Model):
		return OtherModel
	}
	return OtherRun
}

// Words spells the degree for people.
func (i Independence) Words() string {
	if i == OtherRun {
		return "only another run"
	}
	return "another " + string(i)
}
