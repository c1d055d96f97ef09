package keeper

import "cordon/internal/policy"

// Lodge begins a run that has no process in the box: a loop in the client, which
// acts through jobs. It keeps the box live until it ends.
//
//	Lodge   -> Lodged
//	Query   -> Answer, any number of times
//	Finish  -> Done
//
// Ended comes unasked if the box is ended meanwhile. Queries are still answered
// then, for a few seconds. Each job has a connection of its own:
//
//	Job     -> State
//	Spawn   -> Launched, once the start is in the log; then Done
//
// Spawn has the job's three streams. Any further message stops the job, and so
// does a connection that closes.
type Lodge struct {
	Join
	// Known are values to redact. A box that has been given one refuses, and so
	// does one that sees a file of Hidden.
	Known, Hidden []string
}

// Lodged is the answer to Lodge.
type Lodged struct {
	// Launch is JSON for the run's id and the box's part of its start record.
	Launch string
	// Timeout is that of the box's runs.
	Timeout policy.Duration
}

// Query asks something of the box's vault, rules or drops.
type Query struct {
	Op            Op
	Name, Subject string
}

// Op is a kind of Query.
type Op int

// The kinds of Query.
const (
	OpRedact      Op = iota // Subject
	OpKnow                  // Subject
	OpPlaceholder           // Name
	OpDecideTool            // Name and Subject
	OpDrop                  // the action as Name, and the match as Subject
)

// Answer has the fields that its Query calls for.
type Answer struct {
	Text    string
	Verdict policy.Verdict
	Error   *Error
}

// Job is a command of the run that lodges.
type Job struct {
	Argv          []string
	Dir           policy.Subdir
	Env           []policy.Assignment
	Timeout       policy.Duration
	Purpose, Name string
}
