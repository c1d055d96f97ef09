// Package telemetry tells an operator who has asked for it what cordon has done:
// names, durations and outcomes. docs/telemetry.md has the schema.
//
// A Collector turns a log's records into events, and leaves them in a spool in
// the state directory. Only a detached process ever touches the destination, so
// nothing that happens there can hold up a run.
package telemetry

import "time"

// Version is that of the events, in the spool and at the destination.
const Version = 1

// Event is one thing that has happened. Its text is from fixed sets, but for the
// ids and Command.
type Event struct {
	Version    int       `json:"version"`
	ID         string    `json:"id"`
	Name       Name      `json:"name"`
	Time       time.Time `json:"time"` // of its beginning
	DurationMS int64     `json:"duration_ms"`
	Outcome    Outcome   `json:"outcome"`
	Run        string    `json:"run,omitempty"`

	Backend     string `json:"backend,omitempty"`
	Workspace   string `json:"workspace,omitempty"`
	Harness     string `json:"harness,omitempty"`
	Uncontained bool   `json:"uncontained,omitempty"`
	Action      string `json:"action,omitempty"`
	ExitCode    *int   `json:"exit_code,omitempty"`

	Changes            int `json:"changes,omitempty"`
	Programs           int `json:"programs,omitempty"`
	RefusedPrograms    int `json:"refused_programs,omitempty"`
	Connections        int `json:"connections,omitempty"`
	RefusedConnections int `json:"refused_connections,omitempty"`

	Command string `json:"command,omitempty"`
}

// Name is the kind of an event.
type Name string

// The names.
const (
	Run      Name = "run"
	Box      Name = "box"
	Question Name = "question"
	Exec     Name = "exec"
	Hook     Name = "hook"
	Apply    Name = "apply"
	Discard  Name = "discard"
	Undo     Name = "undo"
)

// Outcome is how an event ended.
type Outcome string

// The outcomes.
const (
	OK         Outcome = "ok"
	Failed     Outcome = "failed"
	TimedOut   Outcome = "timeout"
	Signalled  Outcome = "signal"
	Refused    Outcome = "refused"
	Unanswered Outcome = "unanswered"
)
