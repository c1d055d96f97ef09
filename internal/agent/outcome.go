package agent

import (
	"cordon/internal/box"
	"cordon/internal/journal"
)

// Reason is why an agent has stopped working on a prompt.
type Reason string

// The reasons.
const (
	Done        Reason = "done"     // the model has nothing more to do, by its own word
	Question    Reason = "question" // it waits for the user's answer
	OutOfTurns  Reason = "turns"
	OutOfTokens Reason = "tokens"
	OutOfMoney  Reason = "money"
	OutOfTime   Reason = "time"
	NoProgress  Reason = "no_progress"
	ContextFull Reason = "context" // even after compaction
	Refused     Reason = "refused" // by the model
	Interrupted Reason = "interrupted"
	Failed      Reason = "error"
)

// Outcome is what came of one prompt. Its text is redacted, and not escaped.
type Outcome struct {
	Reason Reason
	// Detail puts any reason but Done in words. For a Question, it is the question.
	Detail string
	// Text is what the model said last.
	Text string
	// Turns and Usage include those of child agents.
	Turns int
	Usage journal.Usage
}

// halt ends the work on a prompt for a reason other than a failure.
type halt struct {
	reason Reason
	detail string
}

func (h halt) Error() string { return h.detail }

// ending is the outcome as if the agent were a command.
func (o Outcome) ending() box.Ending {
	switch o.Reason {
	case Done, "":
		return box.Ending{}
	case Question:
		return box.Ending{Code: 3, Reason: "waits for an answer"}
	case OutOfTime:
		return box.Ending{Code: box.StatusTimeout, Reason: "timed out", ByLimit: true}
	}
	return box.Ending{Code: 1, Reason: "stopped: " + string(o.Reason)}
}
