// Package keeper is how other processes speak to the one that holds a live box.
//
// It listens on keeper.sock in the box's directory, which no box sees, and answers
// only the peers that package control would. Each side begins with eight bytes
// that no version will change: "cordon", a letter, and the sender's version.
//
//	t   talk: messages follow, in the frames of package wire
//	d   end the box; the keeper closes the connection when it has
//	y   the same if the box is warm and idle, which one more byte says
//	x   the keeper's refusal of a peer
//
// A run goes as follows. Failed may answer any request, and Note and Output come at any time.
//
//	Join          -> Joined, once the start is in the log
//	OpenTerminal  -> Terminal, with the master side
//	Spawn         -> Started, then any number of Stopped, then Ended
//	Signal           (no answer)
//	Stop             (no answer; it kills the run's processes, so Ended follows)
//	Finish        -> Done, once the exit is sealed
//
// A connection that closes before Ended takes the run's processes with it. One
// that the keeper closes before any answer has met a box on its way down.
package keeper

import (
	"cordon/internal/fault"
	"cordon/internal/output"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// Version changes whenever Message does, since fields are known by their order.
const Version = 5

// Message holds exactly one of its fields.
type Message struct {
	Join         *Join
	OpenTerminal *struct{}
	Spawn        *Spawn
	Signal       *wire.Signal
	Stop         *struct{}
	Finish       *Finish
	Describe     *struct{} // answered by State
	Keep         *Keep     // answered by State
	Borrow       *Borrow
	// Redact is answered by State, with two pipes: what is written to the first
	// comes out of the second, redacted.
	Redact *Asked
	Lodge  *Lodge
	Query  *Query
	Job    *Job

	Joined   *Joined
	Terminal *struct{}
	Started  *struct{}
	Stopped  *wire.Stopped
	Ended    *Ending
	Done     *Done
	State    *State
	Note     *string
	Failed   *Ending
	Lent     *Lent
	Output   *string // of a setup step, for the client's stderr
	Lodged   *Lodged
	Answer   *Answer
	Launched *string // JSON for a job's start record
}

// Asked is the policy that a client's flags add up to.
type Asked struct {
	// Insists is false if it has none, and so takes the box's.
	Insists  bool
	Settings []policy.Setting
	Harness  string
	// Project is the ProjectDigest of its policy.
	Project string
	// Guarded wants a box for a harness on the host. One of another policy ends.
	Guarded bool
	// Setup is as the client's configuration has it now. It runs under the box's policy.
	Setup []policy.Step
	// Least holds whether or not it insists.
	Least policy.Strength
}

// Join begins a run.
type Join struct {
	Asked
	Argv             []string
	Dir              string
	Environ          []string // the client's own
	Env              []policy.Variable
	Timeout          policy.Duration
	Yolo, YoloByFlag bool
	Quiet            bool
	OnTerminal       bool
	From             string // the harness on the host that asks
	// Within, if set, shortens the time-out that the run would have had.
	Within policy.Duration
}

// Joined is the answer to Join.
type Joined struct {
	ID      string
	Timeout policy.Duration
}

// Spawn starts the command. Its files are those of wire.Spawn.
type Spawn struct {
	OnTerminal [3]bool
	Foreground bool
}

// Ending is how a command ended, or why it could not start.
type Ending struct {
	Code    int
	Reason  string
	ByLimit bool
	Error   *Error
}

// Finish says that the output has been passed on. Its files are the streams to
// which something in the box may write yet.
type Finish struct {
	Ending
	// Output is for the keeper to redact, since it has the vault.
	Output []output.Raw
}

// Done is the answer to Finish.
type Done struct {
	// Changes are the first of the pending ones, and Unlisted counts the rest.
	Changes  []Change
	Unlisted int
	// Report is JSON for the rest of the summary, or empty if there is none.
	Report string
	Error  *Error
}

// Change is a line of a summary.
type Change struct {
	Path, Status string
	Held         bool
}

// Keep asks that a warm box of this policy stay up.
type Keep struct {
	Asked
	Idle policy.Duration // zero leaves it as it is
}

// State describes a live box.
type State struct {
	PID  int
	Warm bool
	// Since is in milliseconds from 1970.
	Since int64
	Idle  policy.Duration
	Runs  []Run
	// Addresses are the stable ones of its published ports.
	Addresses []string
	Services  []Service
}

// Run is one that is under way.
type Run struct {
	ID    string
	Argv  []string // redacted
	Since int64
}

// Error is an error on its way to another process.
type Error struct {
	Cause, Hint string
	Usage       bool
}

// Pack returns nil for nil.
func Pack(err error) *Error {
	if err == nil {
		return nil
	}
	return &Error{err.Error(), fault.HintOf(err), fault.IsUsage(err)}
}

// Unpack rebuilds what Pack was given.
func (e *Error) Unpack() error {
	switch {
	case e == nil:
		return nil
	case e.Usage:
		return fault.Usage("%s", e.Cause).Hint("%s", e.Hint)
	}
	return fault.New("%s", e.Cause).Hint("%s", e.Hint)
}
