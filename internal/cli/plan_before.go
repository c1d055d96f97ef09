package cli

import (
	"cordon/internal/journal"
	"cordon/internal/policy"
)

// beforeJSON is a command of the configuration's that may run ahead of a planned one.
type beforeJSON struct {
	Purpose string   `json:"purpose"`
	Argv    []string `json:"argv"`
}

func runsBefore(p *policy.Policy, nix []string) (list []beforeJSON) {
	for _, prep := range p.Config.Prep {
		list = append(list, beforeJSON{journal.ForPrep, prep.Run})
	}
	if nix != nil {
		list = append(list, beforeJSON{journal.ForPrep, nix})
	}
	for _, step := range p.Config.Setup {
		list = append(list, beforeJSON{journal.ForSetup, step.Run})
	}
	order, _ := p.ServiceOrder() // `up` says what is wrong
	for _, name := range order {
		list = append(list, beforeJSON{journal.ForService, p.Config.Services[name].Run})
	}
	return list
}

func (c beforeJSON) remark() string {
	switch c.Purpose {
	case journal.ForPrep:
		return " (on the host, uncontained)"
	case journal.ForService:
		return " (in a warm box)"
	}
	return " (unless it is done)"
}
