package cli

import (
	"fmt"
	"io"

	"cordon/internal/approve"
	"cordon/internal/journal"
	"cordon/internal/text"
)

// printRefusedCommands is status's list of what the exec rules kept from starting.
func printRefusedCommands(out io.Writer, refused []journal.RefusedCommand) {
	const mostRunes = 100
	for _, c := range refused[:min(len(refused), mostListed)] {
		line := approve.Shorten(text.Shell(c.Argv...), mostRunes)
		if c.Unread {
			line = "a program started by " + text.Shell(c.Caller)
		}
		fmt.Fprintf(out, "  refused   %s (%s)\n", line, text.Escape(c.Refused))
	}
	if more := len(refused) - mostListed; more > 0 {
		fmt.Fprintf(out, "  refused   %s\n", text.Count(more, "more command"))
	}
}
