package commits

import (
	"cmp"

	"cordon/internal/change"
	"cordon/internal/change/stored"
	"cordon/internal/fault"
	"cordon/internal/fsx"
)

// Commit carries the plan out, wholly or not at all. The files' transaction
// decides which: the intent is written before it, and acted on after it.
func (p *Plan) Commit() error {
	if len(p.Conflicts()) > 0 {
		return change.ErrConflict
	}
	in := &p.intent
	if in.Clears = p.Clears; p.Empty() || in.Move == nil && len(in.Updates)+len(in.applied) == 0 && !in.Clears {
		return p.Files.Commit()
	}
	if err := p.store.checkAtRest(); in.Clears && err != nil {
		return err
	}
	if err := p.prepare(); err != nil {
		return err
	}
	files := p.Files
	if p.request.Branch != "" && len(files.Chosen) > 0 {
		var err error
		if files, err = p.divert(); err != nil {
			return err
		}
		defer files.Close()
	}
	files.Rider.Applies = p.request.Branch != ""
	return p.store.carry(in, files, files.Commit)
}

func (s *Store) carry(in *intent, files *change.Plan, commit func() error) error {
	if err := s.declare(in); err != nil {
		return err
	}
	files.Rider.Tag = in.ID
	if in.Move != nil {
		files.Rider.Commit = in.Move.New
	}
	if err := commit(); err != nil {
		return err // Recover will see what became of the files
	}
	if err := s.finish(in); err != nil {
		return fault.New("the files are done, but git's part is not: %w", err).
			Hint("mend the cause; the next cordon command on this box will complete it")
	}
	return nil
}

// CommitSelection carries out a plan for files alone. The commits stay pending,
// and can land once all of their files have been accepted whole.
func (s *Store) CommitSelection(p *change.SelectionPlan, accepted change.Selection) error {
	rec, err := s.load()
	if err != nil {
		return err
	}
	in := &intent{applied: rec.unapplied(func(path string) bool {
		part, ok := accepted[path]
		return ok && !part.Partial
	})}
	if len(in.applied) == 0 {
		return p.Commit()
	}
	return s.carry(in, p.Plan, p.Commit)
}

// unapplied returns the commits' paths that are chosen and not yet marked as applied.
func (r *record) unapplied(chosen func(path string) bool) (paths []stored.Path) {
	for _, t := range r.paths {
		if !t.Applied && chosen(string(t.Path)) {
			paths = append(paths, t.Path)
		}
	}
	return paths
}

// prepare does all that can fail, and that git's user would not notice: it
// makes the commit and gives the host the objects.
func (p *Plan) prepare() (err error) {
	in := &p.intent
	if move := in.Move; move != nil {
		if p.request.commits() {
			if p.Made, err = p.makeCommit(move.New); err != nil {
				return err
			}
			move.New = cmp.Or(p.Made, move.New)
		}
		if move.New == move.Old && (!move.Create || move.New == "") {
			in.Move, p.Target = nil, ""
		} else if err := p.store.checkMove(move); err != nil {
			return err
		}
	}
	return p.store.handOver(in)
}

// divert returns a plan that takes the chosen files out of the
// box, now that the new branch has them.
func (p *Plan) divert() (*change.Plan, error) {
	opts, chosen := change.Options{Ignored: p.request.Ignored}, p.chosen()
	for _, c := range p.Files.Chosen {
		opts.Paths = append(opts.Paths, c.Path)
	}
	p.Files.Close()
	discard, err := p.files.Discard(opts)
	if err != nil {
		return nil, err
	}
	for _, c := range discard.Chosen {
		if chosen[c.Path] == nil && c.New.Kind != fsx.Directory {
			discard.Close()
			return nil, fault.New("%s cannot stay in the box while the changes around it go to a branch", c.Path).Hint("name it too, or discard it first")
		}
	}
	return discard, nil
}
