package cli

import (
	"cordon/internal/audit/results"
	"cordon/internal/audit/triage"
	"cordon/internal/fault"
	"cordon/internal/text"
)

// auditScreen is `cordon audit triage` with no arguments.
func (a *app) auditScreen() error {
	project, store, err := openAudit()
	if err != nil {
		return err
	}
	defer store.Close()
	terminal := a.wholeTerminal()
	if terminal == nil {
		return fault.Usage("the triage screen needs a terminal").
			Hint("list findings with `cordon audit status`, read one with `cordon audit show ID`,\nand decide it with `cordon audit triage ID accept|reject|defer`")
	}
	done, err := triage.Run(terminal, store, &results.Project{Root: project.Root, Repo: project.Repo})
	if err == nil {
		a.notef("decided %s; %d waiting; to go on: cordon audit loop", text.Count(done.Decided, "finding"), done.Waiting)
	}
	return err
}
