package work

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/box"
	"cordon/internal/check"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// maxHandedBack bounds what an agent is told of all its failed checks.
const maxHandedBack = 32 << 10

// proof is what the checks make of a change.
type proof struct {
	base       string   // its digest
	objection  string   // empty for a strict pass of all that can run
	unattested []string // the manual checks that wait
}

func freezeChecks(contracts []check.Contract) (frozen []FrozenCheck) {
	for _, c := range contracts {
		frozen = append(frozen, FrozenCheck{c.Name, c.Digest(), c.Run, string(c.Dir), c.Description})
	}
	return frozen
}

// digestOf identifies a list of checks. It is empty for none.
func digestOf(checks []FrozenCheck) string {
	if len(checks) == 0 {
		return ""
	}
	var all []byte
	for _, c := range checks {
		all = fmt.Appendf(all, "%q %s\n", c.Name, c.Digest)
	}
	return sum(all)
}

// contracts returns a policy's checks, if they are the frozen ones.
func (w *Work) contracts(p *policy.Policy) ([]check.Contract, error) {
	contracts, err := check.Configured(p)
	if err == nil && digestOf(freezeChecks(contracts)) != w.Contract {
		err = fault.New("the checks are no longer those that the work has frozen").
			Hint("put them back, or run `cordon work cancel%s` and begin anew; the changes stay", w.box.Name.Flag())
	}
	return contracts, err
}

// prove runs the frozen checks on a snapshot. A pass with a warning is not strict.
func (d drive) prove(ctx context.Context, snap *box.Snapshot) (p proof, err error) {
	const tries = 3
	contracts, err := d.contracts(d.box.Policy)
	if err != nil {
		return p, err
	}
	var results []check.Result
	for try := 1; ; try++ {
		results, err = check.Run(ctx, check.Request{Box: d.box, Contracts: contracts, Over: []*box.Snapshot{snap}, RedFirst: d.RedFirst, Note: d.Progress})
		if err != nil {
			return p, err
		}
		if !slices.ContainsFunc(results, func(r check.Result) bool { return r.Moved }) {
			break
		} else if try == tries {
			return p, &block{"the project keeps changing on the host while it is checked", true}
		}
	}
	var objections []string
	for _, r := range results {
		p.base = r.Base
		warnings := slices.DeleteFunc(r.Warnings, func(line string) bool {
			// An edit to a check's script goes to a reviewer instead.
			return strings.HasPrefix(line, check.NotCompared) || strings.HasPrefix(line, check.EditsScript)
		})
		switch {
		case r.Waiting:
			p.unattested = append(p.unattested, r.Name)
		case r.Verdict != journal.Pass:
			tail := r.Tail[max(len(r.Tail)-maxHandedBack/len(results), 0):]
			objections = append(objections, fmt.Sprintf("The check %s: %s, %s\n%s%s", r.Name, r.Verdict, r.Reason, bullets(warnings), tail))
		case len(warnings) > 0 && !d.AllowWarnings:
			objections = append(objections, fmt.Sprintf("The check %s passes, but not strictly: %s", r.Name, strings.Join(warnings, "; ")))
		default:
			d.Progress("check " + r.Name + ": " + strings.Join(append([]string{"pass"}, warnings...), "; "))
		}
	}
	p.objection = text.EscapeLines(strings.Join(objections, "\n\n"))
	return p, nil
}
