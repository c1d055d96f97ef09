package check

import (
	"slices"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/commits"
	"cordon/internal/fault"
)

// ClearApply returns nil if a plan brings the project exactly what has a strict pass
// of the configured checks. The plan holds the project's lock. work is the box's
// pending git work, and inBox is as for Demand.
func ClearApply(b *box.Box, plan *commits.Plan, work commits.Work, inBox string) error {
	const wholly = "apply all of it, or take out what you do not want and check again"
	all := plan.Files.Set.All()
	if i := slices.IndexFunc(plan.Files.Chosen, func(c *change.Change) bool { return c.Ignored }); i >= 0 {
		return fault.New("%s is ignored by git, so no check has seen it", plan.Files.Chosen[i].Path).Hint("leave out --ignored")
	}
	if plan.Files.Partial() {
		return fault.New("only the whole change set can be verified, and this takes part of a file").Hint(wholly)
	}
	chosen := make(map[*change.Change]bool, len(plan.Files.Chosen))
	for _, c := range plan.Files.Chosen {
		chosen[c] = true
	}
	for _, c := range all {
		if chosen[c] || c.Ignored {
			continue
		}
		err := fault.New("only the whole change set can be verified, and this leaves out %s", c.Path)
		if c.Held && !c.Refused {
			return err.Hint("it is held: read it, and name it too, as in `cordon apply%s . PATH` from the top of the project\nor discard it, and check again", inBox)
		}
		return err.Hint(wholly)
	}
	digest, err := plan.Files.DigestWith(work.Identity())
	if err != nil {
		return err
	}
	contracts, err := Configured(b.Policy)
	if err != nil {
		return err
	}
	standing, err := Stand(b, contracts, digest)
	if err != nil {
		return err
	}
	if err := standing.Demand(inBox); err != nil {
		return err
	}
	path, err := plan.Unlike()
	if path != "" {
		return fault.New("the box's commits have another %s than the one that was checked", path).
			Hint("commit the rest in the box and check again, or add --commit")
	}
	return err
}
