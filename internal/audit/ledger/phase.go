package ledger

import "slices"

// Phase is what an audit needs next.
type Phase string

// The phases.
const (
	Verifying Phase = "verifying"
	Fixing    Phase = "fixing"
	Planning  Phase = "planning"
	Auditing  Phase = "auditing"
	AtGate    Phase = "triage" // it waits for a person
	Done      Phase = "done"
	Cancelled Phase = "cancelled"
)

// Next returns the phase, and the findings or passes that are due in it, first
// things first. Verifying comes before fixing, and that before auditing. No new
// pass is due while gate findings wait for a person.
func (a *Audit) Next(gate int) (Phase, []string) {
	var verify, fix []*Finding
	waiting := 0
	for _, f := range a.Findings {
		switch {
		case f.Waits():
			waiting++
		case f.Status == Fixed, f.Status == Closed && !f.Fix.Landed:
			verify = append(verify, f)
		case f.NeedsFix():
			fix = append(fix, f)
		}
	}
	slices.SortStableFunc(fix, func(x, y *Finding) int { return x.Severity.Rank() - y.Severity.Rank() })
	passes := slices.DeleteFunc(slices.Clone(a.Passes), func(p *Pass) bool { return p.Status != Open })
	slices.SortStableFunc(passes, func(x, y *Pass) int { return x.Failures - y.Failures })
	switch findingID := func(f *Finding) string { return f.ID }; {
	case a.Cancelled:
		return Cancelled, nil
	case len(verify) > 0:
		return Verifying, ids(verify, findingID)
	case len(fix) > 0:
		return Fixing, ids(fix, findingID)
	case !a.Planned:
		return Planning, []string{""}
	case len(passes) > 0 && waiting < gate:
		return Auditing, ids(passes, func(p *Pass) string { return p.ID })
	case waiting > 0:
		return AtGate, nil
	}
	return Done, nil
}

func ids[T any](list []T, id func(T) string) []string {
	out := make([]string, len(list))
	for i, item := range list {
		out[i] = id(item)
	}
	return out
}
