package change

import (
	"os"

	"cordon/internal/change/stored"
)

// receiptPaths is how many paths a receipt names.
const receiptPaths = 100

// Receipt tells of an apply, discard or undo that was committed. It is part of
// the commit, and waits in the store until the caller has logged it, so that
// no crash leaves a change to the project unrecorded.
type Receipt struct {
	Action string   `json:"action"`
	Digest string   `json:"digest"` // of the changes that it moved
	Count  int      `json:"count"`
	Commit string   `json:"commit,omitempty"` // see Rider
	Paths  []string `json:"-"`                // the first of them
}

func newReceipt(action string, of summary, changes []*Change) Receipt {
	r := Receipt{Action: action, Digest: of.Digest, Commit: of.Commit, Count: len(changes)}
	for _, c := range changes[:min(len(changes), receiptPaths)] {
		r.Paths = append(r.Paths, c.Path)
	}
	return r
}

func (r Receipt) write(file string) error {
	return stored.Write(file, "receipt", r, len(r.Paths), func(yield func(stored.Path) bool) {
		for _, path := range r.Paths {
			if !yield(stored.Path(path)) {
				return
			}
		}
	})
}

// Record hands the waiting receipt, if there is one, to log, and forgets it
// once that has succeeded. Call it before and after each Commit and Undo.
func (s *Store) Record(log func(Receipt) error) error {
	var paths []string
	r, err := stored.Read[Receipt](s.file("receipt"), "receipt", func(p *stored.Path) { paths = append(paths, string(*p)) })
	if err != nil {
		return ignoreMissing(err)
	}
	r.Paths = paths
	if err := log(r); err != nil {
		return err
	}
	return os.Remove(s.file("receipt"))
}

// Unrecorded reports whether a receipt is waiting.
func (s *Store) Unrecorded() bool { return s.has("receipt") }
