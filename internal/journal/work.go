package journal

// Work is one step of a piece of work. Its state is what these add up to.
type Work struct {
	ID string `json:"id"`
	// Step is open, goal, resume, round, route, plan, parts, merged, built, attempt,
	// review, advice or state.
	Step string `json:"step"`
	// Manifest is the SHA-256 of the frozen manifest, in the first step.
	Manifest string `json:"manifest,omitempty"`
	Round    int    `json:"round,omitempty"`
	Route    string `json:"route,omitempty"`
	State    string `json:"state,omitempty"`
	// Verdict is that of an attempt or a review: pass or fail. It is waiting in a
	// block that a person must lift, and proposed or adopted for advice.
	Verdict string `json:"verdict,omitempty"`
	// Text is the goal, a reason, or what is handed back to the agent.
	Text  string     `json:"text,omitempty"`
	Parts []WorkPart `json:"parts,omitempty"`
	// These are the digests of what was judged.
	Contract string `json:"contract,omitempty"`
	Base     string `json:"base,omitempty"`
	Changes  string `json:"changes,omitempty"`
	// Files is Changes without the commits, as an apply logs it. In the first step it
	// is of what the box held already.
	Files string `json:"files,omitempty"`
	// NeverRed marks a pass of checks of which none was seen to fail before the work.
	NeverRed bool `json:"never_red,omitempty"`
}

// WorkPart is one part of split work. Scope lists the paths that it may write.
type WorkPart struct {
	Name  string   `json:"name"`
	Goal  string   `json:"goal"`
	Scope []string `json:"scope"`
}

// Type implements Event.
func (Work) Type() string { return "work" }
