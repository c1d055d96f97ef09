package work

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/text"
)

const maxParts = 8

// addPart takes NAME GOAL PATH... into the plan.
func (s *seat) addPart(args []string) (string, error) {
	if len(args) < 3 || args[1] == "" {
		return "", fault.Usage("a part is a name, a goal and at least one path")
	}
	parts, err := withPart(s.parts, journal.WorkPart{Name: args[0], Goal: args[1], Scope: args[2:]})
	if err != nil {
		return "", fault.Usage("%w", err)
	}
	s.parts = parts
	return "The plan has " + text.Count(len(parts), "part") + ".", nil
}

// withPart adds a part whose scope meets no other's. Scopes are plain paths and
// not patterns, so that this can be decided.
func withPart(plan []journal.WorkPart, part journal.WorkPart) ([]journal.WorkPart, error) {
	switch {
	case len(plan) == maxParts:
		return nil, fmt.Errorf("a plan has at most %d parts", maxParts)
	case part.Name == "" || len(part.Name) > 24 || strings.Trim(part.Name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "":
		return nil, errors.New("a part's name is up to 24 lower-case letters, digits and hyphens")
	case slices.ContainsFunc(plan, func(other journal.WorkPart) bool { return other.Name == part.Name }):
		return nil, fmt.Errorf("there is a part called %s already", part.Name)
	}
	part.Scope = slices.Clone(part.Scope)
	for i, given := range part.Scope {
		own := path.Clean(strings.TrimSuffix(given, "/**"))
		if part.Scope[i] = own; !fs.ValidPath(own) || own == "." || strings.Contains(own, "*") {
			return nil, fmt.Errorf("%q is not a file or directory from the top of the project, such as src/api", given)
		}
		for _, other := range plan {
			for _, theirs := range other.Scope {
				if a, b := strings.ToLower(own), strings.ToLower(theirs); within(a, b) || within(b, a) {
					return nil, fmt.Errorf("%s overlaps %s, which belongs to the part %s", own, theirs, other.Name)
				}
			}
		}
	}
	return append(plan, part), nil
}

func within(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }

func inScope(part journal.WorkPart) func(*change.Change) bool {
	return func(c *change.Change) bool {
		return slices.ContainsFunc(part.Scope, func(dir string) bool { return within(c.Path, dir) })
	}
}

func (d drive) partBox(part journal.WorkPart) *box.Box {
	p := *d.box.Policy
	p.Box, p.Published = policy.BoxName("work-"+d.ID+"-"+part.Name), nil
	b := d.box.Box(&p, d.box.Notify)
	b.OwnVolumes = true
	return b
}

// buildInParts runs every part in a box of its own, which starts from all that is
// pending, and takes in the work of those that have kept to their scopes.
func (d drive) buildInParts(ctx context.Context) (trouble string, err error) {
	seed, err := d.box.Snapshot()
	if err != nil {
		return "", err
	}
	defer seed.Close()
	if d.plan == nil {
		if trouble, err := d.makePlan(ctx, seed); trouble != "" || err != nil {
			return trouble, err
		}
	}
	for _, part := range d.plan {
		if err := errors.Join(d.removePart(part), d.partBox(part).Adopt(seed)); err != nil {
			return "", err
		}
	}
	troubles, errs := make([]string, len(d.plan)), make([]error, len(d.plan))
	var parts sync.WaitGroup
	turns := make(chan struct{}, min(d.box.Policy.MostBoxes(), len(d.plan)))
	for i, part := range d.plan {
		s, brief := d.seat(builder, part.Name), d.partBrief(part)
		turns <- struct{}{}
		parts.Go(func() {
			defer func() { <-turns }()
			troubles[i], errs[i] = s.take(ctx, d.partBox(part), d.Agent, brief)
		})
	}
	parts.Wait()

	var kept []journal.WorkPart
	for i, part := range d.plan {
		stray, err := d.strayed(part, seed)
		switch {
		case err != nil:
			return "", err
		case stray != "":
			troubles[i] = fmt.Sprintf("The part %s wrote outside its scope (%s), so all that it did in that round is dropped.", part.Name, stray)
		default:
			kept = append(kept, journal.WorkPart{Name: part.Name, Scope: part.Scope})
		}
	}
	if err := d.record(journal.Work{Step: stepParts, Round: d.round, Parts: kept}); err != nil {
		return "", err
	}
	if err := d.merge(); err != nil {
		return "", err
	}
	return strings.Join(slices.DeleteFunc(troubles, func(s string) bool { return s == "" }), "\n"), errors.Join(errs...)
}

func (d drive) makePlan(ctx context.Context, seed *box.Snapshot) (trouble string, err error) {
	s := d.seat(planner, "")
	if trouble, err = s.take(ctx, d.onlooker(), d.Agent, d.plannerBrief(), seed); trouble != "" || err != nil {
		return trouble, err
	}
	if len(s.parts) == 0 {
		return "The planner made no plan. Each part takes one `cordon work part`.", nil
	}
	for _, part := range s.parts {
		d.Progress("part " + part.Name + " may write " + text.Shell(part.Scope...))
	}
	return "", d.record(journal.Work{Step: stepPlan, Parts: s.parts})
}

// strayed names what a part has changed outside its scope, if anything.
func (d drive) strayed(part journal.WorkPart, seed *box.Snapshot) (string, error) {
	now, err := d.partBox(part).Snapshot()
	if err != nil {
		return "", err
	}
	defer now.Close()
	own := inScope(part)
	var digests [2]string
	sides := map[string][2]change.Entry{}
	for i, snap := range []*box.Snapshot{seed, now} {
		outside, err := snap.Only(func(c *change.Change) bool { return !own(c) && !c.Refused })
		if err != nil {
			return "", err
		}
		digests[i] = outside.FilesDigest
		for _, c := range outside.Set.Changes {
			both := sides[c.Path]
			both[i] = c.New
			both[i].Size++ // tells a deletion from no change
			sides[c.Path] = both
		}
		outside.Close()
	}
	if digests[0] == digests[1] {
		return "", nil
	}
	for _, c := range slices.Concat(now.Set.Changes, seed.Set.Changes) {
		if both := sides[c.Path]; both[0] != both[1] {
			return text.Shell(c.Path), nil
		}
	}
	return "a file that was pending already", nil
}

// merge takes in the parts that wait for it, and removes the boxes of all. After a
// kill it can be done again.
func (d drive) merge() error {
	for _, part := range d.unmerged {
		if err := d.mergePart(part); err != nil {
			return err
		}
	}
	if len(d.unmerged) > 0 {
		if err := d.record(journal.Work{Step: stepMerged, Round: d.round}); err != nil {
			return err
		}
	}
	var errs []error
	for _, part := range d.plan {
		errs = append(errs, d.removePart(part))
	}
	return errors.Join(errs...)
}

func (d drive) mergePart(part journal.WorkPart) error {
	theirs := d.partBox(part)
	if exists, err := theirs.Exists(); !exists || err != nil {
		return err // somebody has removed it, and the checks will tell
	}
	var scoped [2]*box.Snapshot
	for i, b := range []*box.Box{d.box, theirs} {
		all, err := b.Snapshot()
		if err != nil {
			return err
		}
		scoped[i], err = all.Only(inScope(part))
		if all.Close(); err != nil {
			return err
		}
		defer scoped[i].Close()
	}
	return d.box.Advance(scoped[0], scoped[1])
}

// removePart keeps the part's log, as `cordon rm` does.
func (d drive) removePart(part journal.WorkPart) error {
	b := d.partBox(part)
	if exists, _ := b.Exists(); !exists {
		return nil
	}
	return retry(box.ErrBusy, 10*dying, func() error {
		_, err := b.Remove(true)
		return err
	})
}
