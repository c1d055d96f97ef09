package box

import (
	"errors"
	"time"

	"cordon/internal/change"
	"cordon/internal/fault"
	"cordon/internal/journal"
)

// Adopt makes a snapshot's changes pending in this box too, with their bases, and
// logs that. Commits do not come along. It makes the box if need be, and treats
// one that is live as Open does. If a path is changed here in another way it does
// nothing, and fails with change.ErrClash. After a kill it can be done again.
func (b *Box) Adopt(s *Snapshot) error {
	return b.takeIn(s, func(store *change.Store) ([]*change.Change, error) { return store.Adopt(s.Set) })
}

// Advance is Adopt for what another box has done between two snapshots. Wherever
// those differ, this box must have the state of either, or nothing pending.
func (b *Box) Advance(from, to *Snapshot) error {
	return b.takeIn(to, func(store *change.Store) ([]*change.Change, error) { return store.Advance(from.Set, to.Set) })
}

func (b *Box) takeIn(s *Snapshot, take func(*change.Store) ([]*change.Change, error)) (err error) {
	if err := b.create(); err != nil {
		return err
	}
	unlock, err := b.lockIdle()
	if err != nil {
		return err
	}
	defer unlock()
	store, err := b.Changes()
	if err != nil {
		return err
	}
	log, err := b.OpenLog()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	taken, err := take(store)
	if errors.Is(err, change.ErrClash) {
		err = fault.New("box %s cannot take in the changes of box %s: %w", b.Name, s.Box, err).Hint("apply or discard that path in one of them first")
	}
	if err = errors.Join(err, LogReceipt(store, log)); err != nil || len(taken) == 0 {
		return err
	}
	e := journal.Adopt{From: string(s.Box), Changes: journal.Changes{Digest: s.FilesDigest, Count: len(taken)}}
	for _, c := range taken {
		e.Paths = append(e.Paths, c.Path)
	}
	return log.Append("", e)
}

// lockIdle waits for a command that has the box, but not for a keeper that has work.
func (b *Box) lockIdle() (unlock func(), err error) {
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if unlock, err = b.lock(editing); !errors.Is(err, ErrBusy) || time.Since(began) > patience {
			return unlock, err
		}
		if purpose, held := b.holder(); held && purpose == running && !b.endIdleKeeper() {
			return nil, err
		}
	}
}
