package keeper

// The states of a Service.
const (
	Starting = "starting"
	Ready    = "ready"
	Ended    = "ended"
)

// Service is one that a warm box has started.
type Service struct {
	Name, State string
	Run         string   // its id in the log
	Argv        []string // redacted
	Since       int64
	// Code and Reason are set once it has ended.
	Code   int
	Reason string
}
