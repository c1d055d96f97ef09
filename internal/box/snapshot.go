package box

import (
	"bufio"
	"errors"
	"io"

	"cordon/internal/change"
	"cordon/internal/change/patch"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/policy"
)

// Snapshot is a private, frozen copy of pending changes: held ones too, and no
// ignored ones. One goroutine at a time may read it; any number may lay it over a box.
type Snapshot struct {
	// Box is where the changes were pending.
	Box policy.BoxName
	// Digest is the one that diff shows and apply checks, so it also covers the
	// box's commits. FilesDigest covers the files alone.
	Digest, FilesDigest string
	// Set lists the changes, and opens their old and new contents. Its Unignored
	// tells what the box has brought into it by editing a .gitignore.
	Set *change.Set

	commits []byte // their identity
	format  patch.Format
}

// Snapshot freezes what is pending, which in a box that does not exist is
// nothing. A live box is paused meanwhile; one that works on a copy of the
// project is refused while anything runs in it. Close the snapshot after use.
func (b *Box) Snapshot() (*Snapshot, error) {
	switch exists, err := b.Exists(); {
	case err != nil:
		return nil, err
	case !exists:
		return b.snapshotOfNothing(nil)
	}
	store, done, err := b.Edit()
	if err != nil {
		return b.snapshotOfNothing(err) // a box that is live and writes through cannot be borrowed
	}
	s, err := b.freeze(store)
	if late := done(); late != nil && err == nil {
		s.Close()
		return nil, late
	}
	return s, err
}

// snapshotOfNothing needs no lock. It fails with otherwise, if that is set and
// anything is or may be pending.
func (b *Box) snapshotOfNothing(otherwise error) (*Snapshot, error) {
	store, err := b.Changes()
	if err != nil {
		return nil, err
	}
	if otherwise == nil {
		return b.freeze(store)
	}
	if p, err := b.Pending(); err != nil || !p.Empty() || p.Files.Live {
		return nil, otherwise
	}
	return b.freeze(store)
}

func (b *Box) freeze(store *change.Store) (*Snapshot, error) {
	work, err := b.Commits(store).Pending()
	if err != nil {
		return nil, err
	}
	set, err := store.Freeze()
	if errors.Is(err, fsx.ErrChanged) {
		return nil, fault.New("the changes of box %s moved while they were copied", b.Name).Hint("try again, or end the box with `cordon down%s`", b.Name.Flag())
	} else if err != nil {
		return nil, err
	}
	return Snapshot{Box: b.Name, commits: work.Identity(), format: b.PatchFormat()}.of(set)
}

// PatchFormat is that of a patch that git apply takes in the project.
func (p *Project) PatchFormat() patch.Format {
	return patch.Format{SHA256: p.Repo != nil && p.Repo.ObjectFormat() == "sha256"}
}

func (s Snapshot) of(set *change.Set) (_ *Snapshot, err error) {
	s.Set = set
	if s.FilesDigest, err = set.Digest(); err == nil {
		s.Digest, err = set.Digest(s.commits)
	}
	if err != nil {
		set.Close()
		return nil, err
	}
	return &s, nil
}

// Only returns a snapshot of those changes for which keep is true. Each of the
// two is closed by itself.
func (s *Snapshot) Only(keep func(*change.Change) bool) (*Snapshot, error) {
	set, err := s.Set.Only(keep)
	if err != nil {
		return nil, err
	}
	return s.of(set)
}

// WritePatch writes what `cordon diff` would give to a pipe.
func (s *Snapshot) WritePatch(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, f := range patch.Files(s.Set, true) {
		diff, err := patch.Compare(s.Set, f)
		if err != nil {
			return err
		}
		err = diff.Write(s.format, func(_ patch.Kind, line string) { _, _ = out.WriteString(line + "\n") }) // Flush reports it
		if diff.Close(); err != nil {
			return err
		}
	}
	return out.Flush()
}

// Close frees the copy.
func (s *Snapshot) Close() { s.Set.Close() }

// layOver fills a throwaway box before it opens.
func (l *liveBox) layOver(over []*Snapshot) error {
	if len(over) == 0 {
		return nil
	}
	store, err := l.Changes()
	if err != nil {
		return err
	}
	sets := make([]*change.Set, len(over))
	for i, s := range over {
		sets[i] = s.Set
	}
	return store.LayOver(sets...)
}
