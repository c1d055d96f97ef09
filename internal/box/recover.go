package box

import (
	"errors"

	"cordon/internal/change"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/torn"
	"cordon/internal/view"
)

// recover finishes what a killed command left half done.
func (b *Box) recover(interruptedRun bool) error {
	changes, err := b.Changes()
	if err != nil {
		return err
	}
	layers := b.layers(changes.Upper())
	if interruptedRun {
		b.awaitOrphans()
		b.awaitBorrower()
		b.unlinkInHome()
		b.clearAbandonedFlatDirs()
		err = mendTorn(layers)
	}
	if err := errors.Join(err, b.harvest(layers)); err != nil {
		return err
	}
	note, err := b.Commits(changes).Recover(changes)
	if note != "" {
		b.Notify(note)
	}
	if err == nil && changes.Unrecorded() {
		// A log that cannot be written must not keep the user from looking.
		// Whoever means to change the box opens the log, and fails there.
		if err := b.logLateReceipt(changes); err != nil {
			b.Notify(err.Error())
		}
	}
	if err != nil || !interruptedRun {
		return err
	}
	hidden, _, err := view.Hidden(b.Policy.Hide, b.Root)
	if err != nil {
		return err
	}
	w, err := b.asLastRun().workspace(policy.Review, changes.Upper(), hidden)
	if err != nil {
		return err
	}
	return w.collectCommits(changes)
}

func mendTorn(layers []*layer) (err error) {
	for _, l := range layers {
		err = errors.Join(err, torn.Mend(l.upper))
	}
	return err
}

// asLastRun returns the box on the backend of its last run, which is known to start
// here. The command that finds the run's remains has no --backend.
func (b *Box) asLastRun() *Box {
	var name policy.BackendName
	if last, _ := journal.LastRun(b.Path); last == nil || name.UnmarshalText([]byte(last.Start.Backend)) != nil {
		return b
	}
	return b.on(name)
}

// logLateReceipt records an apply, discard or undo that was killed between
// being done and being logged.
func (b *Box) logLateReceipt(changes *change.Store) error {
	log, err := b.OpenLog()
	if err != nil {
		return err
	}
	return errors.Join(LogReceipt(changes, log), log.Close())
}

// LogReceipt records and seals the last apply, discard or undo, if the log does
// not have it yet.
func LogReceipt(changes *change.Store, log *journal.Log) error {
	return changes.Record(func(r change.Receipt) error {
		set := journal.Changes{Digest: r.Digest, Count: r.Count, Paths: r.Paths, Commit: r.Commit}
		var event journal.Event = journal.Apply(set)
		switch r.Action {
		case "discard":
			event = journal.Discard(set)
		case "undo":
			event = journal.Undo(set)
		}
		if err := log.Append("", event); err != nil {
			return err
		}
		return log.Seal()
	})
}
