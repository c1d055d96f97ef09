package timeline

import (
	"fmt"
	"strings"

	"cordon/internal/journal"
)

func describeEnvelope(e journal.Envelope) string {
	return fmt.Sprintf("audit %d, %s: %s%s, on commit %.12s with brief %.12s", e.Audit, e.Dispatch, e.Role, unlessEmpty(" for %s", e.Target), e.Commit, e.BriefSHA256) +
		unlessEmpty("; independent of the remediator as another %s", e.Independence)
}

func describeReceipt(e journal.Receipt) string {
	return fmt.Sprintf("audit %d, %s: the %s %s its charter", e.Audit, e.Dispatch, e.Role, choose(e.MetCharter, "met", "did not meet")) +
		unlessEmpty(" (%s)", e.Failure) + unlessEmpty("; moved %s", strings.Join(e.Moved, " ")+choose(e.Count > len(e.Moved), " …", "")) +
		choose(e.Tokens > 0, fmt.Sprintf("; %d tokens", e.Tokens), "")
}
