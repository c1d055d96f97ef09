package timeline

import (
	"fmt"
	"strings"

	"cordon/internal/journal"
	"cordon/internal/text"
)

func describeWork(e journal.Work) string {
	line := e.Step
	switch e.Step {
	case "state":
		line = strings.ReplaceAll(e.State, "_", " ")
	case "round":
		line = fmt.Sprint("round ", e.Round)
	case "plan":
		line = "plan of " + text.Count(len(e.Parts), "part")
	}
	if e.NeverRed {
		e.Text = "no check was seen to fail before the work"
	}
	first, _, _ := strings.Cut(e.Text, "\n")
	return e.ID + " " + line + unlessEmpty(" %s", e.Route) + unlessEmpty(" %s", e.Verdict) + unlessEmpty(": %s", first)
}
