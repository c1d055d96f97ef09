package cli

import (
	"fmt"
	"strings"
	"time"

	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// liveJSON is a box that has a keeper.
type liveJSON struct {
	Warm   bool          `json:"warm"`
	Keeper int           `json:"keeper"` // its process id
	Since  time.Time     `json:"since"`
	IdleMS int64         `json:"idle_ms,omitempty"`
	Runs   []liveRunJSON `json:"runs"`
	// Addresses are the stable ones of its published ports.
	Addresses []string      `json:"addresses,omitempty"`
	Services  []serviceJSON `json:"services,omitempty"`
}

type liveRunJSON struct {
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	Argv    []string  `json:"argv"`
}

// describeLive returns nil for nil.
func describeLive(s *keeper.State) *liveJSON {
	if s == nil {
		return nil
	}
	j := &liveJSON{Warm: s.Warm, Keeper: s.PID, Since: time.UnixMilli(s.Since).UTC(), IdleMS: time.Duration(s.Idle).Milliseconds(), Runs: []liveRunJSON{}, Addresses: s.Addresses}
	j.Services = describeServices(s.Services)
	for _, r := range s.Runs {
		j.Runs = append(j.Runs, liveRunJSON{r.ID, time.UnixMilli(r.Since).UTC(), r.Argv})
	}
	return j
}

// briefly spells 30m0s as 30m.
func briefly(d policy.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// liveLine is empty for a box of which the last run says all.
func liveLine(s *keeper.State) string {
	switch {
	case s == nil || !s.Warm && len(s.Runs) < 2:
		return ""
	case s.Warm:
		serves := serviceLines(s)
		for _, address := range s.Addresses {
			serves += "serves: " + address + "\n"
		}
		return fmt.Sprintf("warm: came up %s, %s under way, ends after %s without one\n", ago(time.UnixMilli(s.Since)), text.Count(len(s.Runs), "run"), briefly(s.Idle)) + serves
	}
	return fmt.Sprintf("live: %s under way\n", text.Count(len(s.Runs), "run"))
}
