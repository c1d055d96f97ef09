package box

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/change"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/journal"
)

// Adopt makes a snapshot's changes pending in this box too, with their bases, and
// logs that. Commits do not come along. It makes the box if need be, and treats
// one that is live as Open does. If a path is changed here in another way it does
// nothing, and fails with change.ErrClash. After a kill it is to be done again,
// and until then those who look at the box are warned.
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
	unfinished := b.adoptingFrom()
	if unfinished == "" {
		if err := fsx.Replace(b.adoptingFile(), []byte(s.Box), 0o600); err != nil {
			return err
		}
	}
	taken, err := take(store)
	resumed := unfinished == string(s.Box) && err == nil
	if resumed {
		taken = s.Set.Changes // what was placed before the kill is not in the log either
	}
	if resumed || unfinished == "" && (err == nil || errors.Is(err, change.ErrClash)) {
		defer os.Remove(b.adoptingFile()) //nolint:errcheck // at worst it warns without need
	}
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

// adoptingFile names the box whose changes are being taken in, until all are in the log.
func (b *Box) adoptingFile() string { return filepath.Join(b.Path, "adopting") }

func (b *Box) adoptingFrom() string {
	name, _ := os.ReadFile(b.adoptingFile())
	return string(name)
}

// warnOfHalfAdopted keeps a part of some work from passing for the whole, for as
// long as anything is pending. The box is locked.
func (b *Box) warnOfHalfAdopted() {
	from := b.adoptingFrom()
	if from == "" {
		return
	}
	if p, err := b.Pending(); err == nil && p.Empty() {
		_ = os.Remove(b.adoptingFile()) // the next command tries again
		return
	}
	b.Notify(fmt.Sprintf("warning: box %s may have only a part of the changes of box %s, since the command that brought them in was cut short; resume that one for the rest", b.Name, from))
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
