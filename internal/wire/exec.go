package wire

// Watch names programs that must not start before the supervisor's Verdict. It
// adds to what was named before.
type Watch struct {
	ID       int64
	Programs []string
	All      bool
}

// Watching is the answer to Watch, which is in force by then.
type Watching struct{ ID int64 }

// Program is what an exec call names. See guard.Program.
type Program struct {
	Path, File  string
	Interpreter []string
}

// Exec tells of a program that a process starts. The guest sends these in
// batches and in order, and all of a run's before its Exited.
type Exec struct {
	// ID is not zero if the process waits for a Verdict.
	ID      int64
	Run     int64 // zero if it is not known
	Program Program
	Argv    []string
	Cut     bool // there was more than Argv holds
	// Unread says that the process's memory could not be read. All that is
	// known then is Caller, the name of the process.
	Unread bool
	Caller string
	// Approved says that a person allowed the same command for this process or
	// an ancestor, of which this is the next step: a wrapper's or a script's.
	Approved bool
}

// Verdict is the answer to an Exec that waits.
type Verdict struct {
	ID int64
	// Refusal, if not empty, fails the call and goes to the process's stderr.
	Refusal string
	// Approved says that it took a person's leave.
	Approved bool
}

// Withdraw says that the process behind a waiting Exec has ended.
type Withdraw struct{ ID int64 }
