package journal

import (
	"errors"
	"io/fs"
	"os"
)

// Held says that a held path has appeared in a project while a box that writes
// through to it was at work.
type Held struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Replaced says that it has taken the place of one that was guarded.
	Replaced bool `json:"replaced,omitempty"`
}

// Type implements Event.
func (Held) Type() string { return "held" }

// LastHeld returns the latest Held records, newest first. It verifies nothing.
func LastHeld(dir string, most int) (records []Record, err error) {
	err = withLog(dir, func(f *os.File, size int64) error {
		for to := size; len(records) < most; {
			at, err := lastIndex(f, 0, to, `","type":"`+Held{}.Type()+`"`)
			if err != nil || at < 0 {
				return err
			}
			if _, to, err = lineAround(f, at, size); errors.Is(err, errTorn) {
				continue
			} else if err != nil {
				return err
			}
			if err := each(f, to, size, func(r Record) bool {
				if _, ok := r.Event.(Held); ok {
					records = append(records, r)
				}
				return false
			}); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return records, err
}
