package journal

// The outcomes of a Fetch.
const (
	Fetched = "fetched"
	GivenUp = "given_up"
	Lost    = "lost"
)

// Fetch says what became of the work that a run had left on another machine.
type Fetch struct {
	Backend string `json:"backend"`
	Place   string `json:"place"`
	Outcome string `json:"outcome"`
}

// Type implements Event.
func (Fetch) Type() string { return "fetch" }
