package cli

import (
	"fmt"
	"time"

	"cordon/internal/keeper"
	"cordon/internal/text"
)

type serviceJSON struct {
	Name    string    `json:"name"`
	State   string    `json:"state"`
	Run     string    `json:"run"` // its id in the log
	Started time.Time `json:"started"`
	Argv    []string  `json:"argv"`
	Exit    *int      `json:"exit,omitempty"`
	Reason  string    `json:"reason,omitempty"`
}

func describeServices(services []keeper.Service) (list []serviceJSON) {
	for _, s := range services {
		j := serviceJSON{s.Name, s.State, s.Run, time.UnixMilli(s.Since).UTC(), s.Argv, nil, s.Reason}
		if s.State == keeper.Ended {
			j.Exit = &s.Code
		}
		list = append(list, j)
	}
	return list
}

// serviceLines is status's list of a live box's services.
func serviceLines(live *keeper.State) (lines string) {
	for _, s := range live.Services {
		state := s.State + ", started " + ago(time.UnixMilli(s.Since))
		if s.State == keeper.Ended {
			state = fmt.Sprintf("ended: %s (run %s)", text.Escape(s.Reason), s.Run)
		}
		lines += fmt.Sprintf("  service   %s: %s\n", s.Name, state)
	}
	return lines
}
