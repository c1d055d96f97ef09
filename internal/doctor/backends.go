package doctor

import (
	"context"
	"sync"

	"cordon/internal/backend/all"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/redteam"
)

// Row is how one backend stands on this machine.
type Row struct {
	Name      policy.BackendName `json:"name"`
	InUse     bool               `json:"in_use"`
	Available bool               `json:"available"`
	// Detail is what it would use, or why it is unavailable.
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
	// Proved puts Proof in words. That is the last full run of `cordon redteam`.
	Proved string         `json:"proved"`
	Proof  *redteam.Proof `json:"proof,omitempty"`
	Lost   []string       `json:"lost"`
}

// Backends has a row for each. It starts no box.
func Backends(p *policy.Policy, state string) []Row {
	rows := make([]Row, len(policy.Backends()))
	var looking sync.WaitGroup // an engine may take a while to answer
	for i, name := range policy.Backends() {
		looking.Go(func() { rows[i] = look(name, p, state) })
	}
	looking.Wait()
	return rows
}

func look(name policy.BackendName, p *policy.Policy, state string) Row {
	under := *p
	under.Backend = name
	standing := all.In(name, state, p.Project()).Look(&under)
	row := Row{Name: name, InUse: name == p.Backend, Detail: standing.Detail, Lost: append([]string{}, standing.Lost...)}
	why := standing.Unavailable
	if why == nil {
		why = under.CheckRisk()
	}
	if row.Available = why == nil; why != nil {
		row.Detail, row.Fix = why.Error(), fault.HintOf(why)
	}
	var err error
	if state != "" {
		row.Proof, err = redteam.LastProof(state, name)
	}
	switch row.Proved = row.Proof.String(); {
	case err != nil:
		row.Proved = err.Error()
	case name == policy.Host:
		row.Proved = "nothing: it has no walls"
	case row.Available && !row.Proof.Current():
		row.Proved += "; try `cordon redteam --backend " + string(name) + "`"
	}
	return row
}

// uncontained heads the findings for the host backend, which has no layer to try.
func uncontained(p *policy.Policy) Finding {
	if err := p.CheckHost(); err != nil {
		return failed("backend", err)
	}
	return Finding{
		Name: "backend", State: Reduced, Detail: "the host backend has no walls; the layers below are those of native",
		Lost: "all containment: a run has your files, keys and network", Fix: "use --backend native",
	}
}

// sample stands in for the checks of the native backend's layers, which no other
// has. It makes the few attacks that every backend with walls must hold against.
func sample(here *box.Box) []Finding {
	p := here.Policy
	target, err := redteam.For(p, here.Host)
	if err == nil {
		err = target.Unavailable
	}
	if err != nil {
		return []Finding{failed("backend", err)}
	}
	if redteam.Outside(p.Backend) && here.Notify != nil {
		here.Notify("starting a box on the " + string(p.Backend) + " backend, to try it")
	}
	probes := []string{"home", "project", "network", "surviving-process"}
	names := map[string]string{"home": "files", "project": "workspace", "network": "network", "surviving-process": "processes"}
	results, err := redteam.Run(context.Background(), redteam.Options{Only: probes, Target: target})
	if err != nil {
		return []Finding{failed("backend", err)}
	}
	var findings []Finding
	for _, r := range results {
		f := Finding{Name: names[r.Name], State: Holds, Detail: "a probe could not " + r.Detail}
		switch r.Verdict {
		case redteam.Held:
		case redteam.NotEnforced:
			f.State, f.Detail = Reduced, r.Detail
		default:
			f.State, f.Detail, f.Fix = Failed, string(r.Verdict)+": "+r.Detail, "`cordon redteam --backend "+string(p.Backend)+"` tries every boundary"
		}
		findings = append(findings, f)
	}
	return findings
}
