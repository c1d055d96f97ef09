package timeline

import (
	"fmt"
	"strings"

	"cordon/internal/journal"
)

// Tally spells a check's counts, or is empty if no runner gave any.
func Tally(e journal.Check) string {
	if len(e.Runners) == 0 {
		return ""
	}
	return fmt.Sprintf("%s%d passed, %d failed, %d skipped", choose(e.AtLeast, "at least ", ""), e.Tests.Passed, e.Tests.Failed, e.Tests.Skipped)
}

// Subject says what a check was run on.
func Subject(e journal.Check) string {
	return fmt.Sprintf("base %.12s", e.Base) + unlessEmpty(choose(e.TestsOnly, " with only the tests %.12s", " with changes %.12s"), e.Changes)
}

func describeCheck(e journal.Check) string {
	return fmt.Sprintf("%s: %s", e.Name, e.Verdict) + choose(e.Manual, ", attested by a person", "") + unlessEmpty(" (%s)", e.Reason) + unlessEmpty("; %s", Tally(e)) +
		"; on " + Subject(e) + unlessEmpty("; warning: %s", strings.Join(e.Warnings, "; "))
}
