package audit

import (
	"context"
	"errors"
	"fmt"

	"cordon/internal/audit/ledger"
	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/check"
	"cordon/internal/policy"
)

// prove runs the finding's own check with the fix and without it. The results go
// to the fix's box, since an agent's check must not count for `apply --verified`.
func (t *task) prove(ctx context.Context, work *box.Box, fix *box.Snapshot) (*ledger.Proof, error) {
	contracts := []check.Contract{{
		Name: "reproduce", AdHoc: true,
		Check: policy.Check{Run: []string{"sh", "-c", t.finding.Reproduce}, Timeout: t.keys.Timeout},
	}}
	proof := new(ledger.Proof)
	if err := check.Validate(contracts); err != nil {
		proof.Detail = err.Error()
		return proof, nil //nolint:nilerr // a check that cannot run has not passed, which the proof says
	}
	passes := func(redFirst bool) (bool, error) {
		const tries = 3
		for range tries {
			results, err := check.Run(ctx, check.Request{Box: work, Contracts: contracts, Over: []*box.Snapshot{fix}, RedFirst: redFirst})
			switch {
			case errors.Is(err, change.ErrConflict):
				proof.Detail = err.Error()
				return false, nil
			case err != nil:
				return false, err
			case results[0].Moved:
				continue
			case redFirst:
				proof.Detail = fmt.Sprintf("%.300s", results[0].Reason)
			}
			return check.Passed(results), nil
		}
		return false, errors.New("the project kept changing while the finding's check ran")
	}
	t.notify(t.label() + ": running the finding's check, with the fix and without")
	both, err := passes(true)
	if proof.RedBefore, proof.GreenAfter = both, both; !both && err == nil {
		proof.GreenAfter, err = passes(false) // which of the two it lacks
	}
	return proof, err
}
