package mcp

import (
	"context"
	"io"
	"time"
)

// Box is all that a client can reach. Nothing in it applies, approves or widens.
// Each method writes only what has been redacted, and gives up when ctx ends.
type Box interface {
	// Run returns when the command has ended, or its processes have been killed.
	Run(ctx context.Context, c Command, out io.Writer) (Ending, error)
	Status(ctx context.Context, out io.Writer) error
	// Diff shows the changes beneath paths, or all; with stat, only their sizes.
	Diff(ctx context.Context, paths []string, stat bool, out io.Writer) error
}

// Command is a line of shell.
type Command struct {
	Script string
	// Dir is absolute, or relative to the project.
	Dir string
	// Within, if set, shortens the operator's time-out.
	Within time.Duration
	// Started is called once the command has been let in.
	Started func()
	// Note takes a line that cordon has to say, such as a refusal.
	Note func(line string)
}

// Ending is how a command ended.
type Ending struct {
	Code   int
	Reason string // empty if it exited by itself
}
