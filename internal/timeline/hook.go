package timeline

import (
	"cordon/internal/journal"
	"cordon/internal/text"
)

func describeHook(e journal.Hook) string {
	command := e.Line + choose(e.Cut, " …", "")
	if e.Line == "" {
		command = describeExec(journal.Exec{Path: e.Path, Argv: e.Argv, Rule: e.Rule, Source: e.Source, Refused: e.Refused})
	}
	return "uncontained (" + e.Mode + ", " + e.Harness + ", in " + text.Shell(e.Dir) + "): " + command
}
