package cli

import (
	"fmt"
	"io"

	"cordon/internal/approve"
	"cordon/internal/journal"
	"cordon/internal/text"
)

// askedJSON is a question of a run. One that waits has no scope and no by.
type askedJSON struct {
	ID      string `json:"id"`
	Action  string `json:"action"`
	Subject string `json:"subject"`
	Allowed bool   `json:"allowed"`
	Scope   string `json:"scope,omitempty"`
	By      string `json:"by,omitempty"`
}

func describeAsked(asked []journal.Asked) []askedJSON {
	all := make([]askedJSON, len(asked))
	for i, q := range asked {
		all[i] = askedJSON{ID: q.ID, Action: q.Action, Subject: q.Subject}
		if q.Answer != nil {
			all[i].Allowed, all[i].Scope, all[i].By = q.Answer.Allowed, q.Answer.Scope, q.Answer.By
		}
	}
	return all
}

// printUnapproved lists the questions of a run that got no yes.
func printUnapproved(w io.Writer, asked []journal.Asked) {
	n := 0
	for _, q := range describeAsked(asked) {
		if q.Allowed {
			continue
		}
		why := approve.Answer{By: approve.Source(q.By)}.Why()
		if q.By == "" {
			why = "no answer yet; see `cordon approve`"
		}
		if n++; n <= mostListed {
			fmt.Fprintln(w, text.Escape(fmt.Sprintf("  asked     %s %s (%s)", q.Action, approve.Shorten(q.Subject, 100), why)))
		}
	}
	if n > mostListed {
		fmt.Fprintf(w, "  asked     %s\n", text.Count(n-mostListed, "more question"))
	}
}
