package box

import (
	"errors"

	"cordon/internal/change"
	"cordon/internal/commits"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

// held is the work that a live box holds back from the project.
type held struct {
	changes  *change.Store
	git      *commits.Store
	tracking *change.Run
}

// openWorkspace readies the box's pending work to be mounted.
func (l *liveBox) openWorkspace() error {
	hidden, err := l.hidden()
	if err != nil {
		return err
	}
	covered, err := l.useVolumes()
	if err != nil {
		return err
	}
	changes, err := l.Changes()
	if err != nil {
		return err
	}
	if l.work, err = l.workspace(l.Policy.Workspace, changes.Upper(), hidden); err != nil {
		return err
	}
	before, err := l.Pending()
	if err != nil {
		return err
	}
	if l.work.mode == policy.Direct {
		if policy.On(l.Policy.Config.Apply.Verified) {
			return fault.Usage("apply.verified lets only checked changes into the project, and a direct workspace writes straight to it").
				Hint("use --workspace review, or take apply.verified out of the configuration")
		}
		if !before.Empty() {
			return fault.New("box %s has pending work, which --workspace direct would not see", l.Name).
				Hint("apply or discard it first, or use another box with --box NAME")
		}
		return nil
	}

	l.warnOfAlternates()
	git := l.Commits(changes)
	note, err := git.Begin(len(before.Files.Changes) > 0)
	if err != nil {
		return err
	}
	if note != "" {
		l.Notify(note)
	}
	tracking, err := changes.Begin(beneath(l.Root, append(covered, hidden...)...))
	if err == nil {
		l.held = &held{changes, git, tracking}
	}
	return err
}

// settle stops serving a box in which nothing runs any more, and puts what was
// refused and what is pending in the result. cutShort says that the box was
// ended by force.
func (l *liveBox) settle(result *Result, cutShort bool) (err error) {
	if l.gateway != nil {
		err = l.gateway.close(result)
	}
	unwind(&l.undo.settle)
	l.sandbox.halt()
	if l.held == nil {
		return err
	}
	l.tendReserve()
	if fetchErr := l.fetchLast(); fetchErr != nil {
		return errors.Join(err, fetchErr)
	}
	if cutShort || err != nil {
		err = errors.Join(err, mendTorn(l.work.layers))
	}
	// If a copy cannot be folded back, the run stays open for the next command.
	if harvestErr := l.harvest(l.work.layers); harvestErr != nil {
		return errors.Join(err, harvestErr)
	}
	if !l.Policy.Throwaway {
		err = errors.Join(err, l.work.collectCommits(l.held.changes))
	}
	var endErr, gitErr error
	result.Pending.Files, endErr = l.held.tracking.End()
	result.Pending.Git, gitErr = l.held.git.Pending()
	return errors.Join(err, endErr, gitErr)
}
