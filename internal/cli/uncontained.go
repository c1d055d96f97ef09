package cli

import (
	"fmt"

	"cordon/internal/box"
	"cordon/internal/journal"
	"cordon/internal/text"
)

// ranUncontained is what is said of a run with no walls.
const ranUncontained = "uncontained: on the host, with your files and network, and no change held back"

// noteOnHost says what a status cannot know, where the host backend is in use.
func noteOnHost(b *box.Box, last *journal.Run) string {
	if !b.Uncontained() && (last == nil || !last.Start.Uncontained) {
		return ""
	}
	return "the host backend sees only its own runs: anything started by hand is unknown to cordon"
}

// describeUncontained is the line of a verdict that keeps a good seal from being
// taken for containment.
func describeUncontained(r journal.Report) string {
	if r.UncontainedRecords == 0 {
		return ""
	}
	return fmt.Sprintf("uncontained: %s and %s in all; what runs on the host can reach this log, and a key that is in a file\n",
		text.Count(int(r.UncontainedRuns), "run"), text.Count(int(r.UncontainedRecords), "record"))
}
