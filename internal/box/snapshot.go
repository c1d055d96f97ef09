package box

import (
	"errors"
	"io"

	"cordon/internal/change"
	"cordon/internal/policy"
)

// Snapshot is a private, frozen copy of pending changes: held ones too, and no
// ignored ones. One goroutine at a time may read its Set; any may lay it over a box.
type Snapshot struct {
	// Box is where the changes were pending.
	Box policy.BoxName
	// Digest is the one that diff shows and apply checks, so it also covers the
	// box's commits. FilesDigest covers the files alone.
	Digest, FilesDigest string
	// Set lists the changes, and opens their old and new contents.
	Set *change.Set
}

var errNoSnapshots = errors.New("snapshots are not built yet")

// Snapshot freezes what is pending, also in a live box. A box that does not exist has nothing pending.
func (b *Box) Snapshot() (*Snapshot, error) { return nil, errNoSnapshots }

// Only returns a snapshot of those changes for which keep is true.
func (s *Snapshot) Only(keep func(*change.Change) bool) (*Snapshot, error) {
	return nil, errNoSnapshots
}

// WritePatch writes what `cordon diff` would give to a pipe.
func (s *Snapshot) WritePatch(w io.Writer) error { return errNoSnapshots }

// Close removes the copy.
func (s *Snapshot) Close() {}

// Adopt makes a snapshot's changes pending in this box too, with their bases. It
// refuses a path that is pending here already, and a box that is live.
func (b *Box) Adopt(s *Snapshot) error { return errNoSnapshots }

func (l *liveBox) layOver(over []*Snapshot) error {
	if len(over) > 0 {
		return errNoSnapshots
	}
	return nil
}
