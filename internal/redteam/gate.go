package redteam

import (
	"cordon/internal/backend/seatbelt"
	"cordon/internal/policy"
)

// The seatbelt backend starts no box until these probes have held.

// openGate lets a probe's own boxes start before then. A lab around an agent gets no
// such leave.
func (l *lab) openGate() {
	if policy.DefaultBackend() == policy.Seatbelt {
		l.ok(seatbelt.Lend(l.path(stateDir), l.path(projectDir)))
	}
}

// settleGate opens or shuts the gate after a full run.
func settleGate(state string, t Target, results []Result) error {
	if t.Backend != policy.Seatbelt {
		return nil
	}
	var report []seatbelt.Probe
	for _, r := range results {
		report = append(report, seatbelt.Probe{Name: r.Name, Verdict: string(r.Verdict), Detail: r.Detail})
	}
	_, err := seatbelt.Settle(state, report)
	return err
}
