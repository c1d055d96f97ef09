package policy

// ApprovalKeys is the [approvals] table. To set timeout or notify says that there is
// somebody to ask, which would stall an unattended run, so neither is a tightening.
type ApprovalKeys struct {
	Timeout Duration `toml:"timeout" class:"choice" assumed:"5m" digest:"-" doc:"How long a question waits for an answer. If it is set, questions wait in a run without a terminal too."`
	// Notify is a pointer so that a later layer replaces it, and does not add to it.
	Notify *[]string `toml:"notify" class:"operator" digest:"-" doc:"A program and its arguments, run on the host for each question, which it gets as JSON on stdin."`

	Effects *bool       `toml:"effects" class:"restrict" doc:"Ask about each request or connection that may change something outside the box. Always on in cordon work." see:"effects.md"`
	Unasked []AllowRule `toml:"unasked" class:"grant" doc:"Hosts and requests that approvals.effects lets pass, written as for network.allow."`
}
