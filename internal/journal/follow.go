package journal

import (
	"os"

	"cordon/internal/fault"
)

// Follower reads a log that may still grow. Like Read, it checks nothing.
type Follower struct {
	Dir    string
	offset int64
	file   os.FileInfo
}

// Next yields the whole records that have been added since the last call. With
// no log, the error is fs.ErrNotExist.
func (t *Follower) Next(yield func(Record) bool) error {
	return withLog(t.Dir, func(f *os.File, size int64) error {
		info, err := f.Stat()
		if err != nil {
			return err
		}
		if size < t.offset || t.file != nil && !os.SameFile(t.file, info) {
			return fault.New("%s was replaced or cut short while it was being followed", f.Name())
		}
		t.file = info
		return each(f, t.offset, size, func(r Record) bool {
			t.offset += int64(len(r.Line)) + 1
			return yield(r)
		})
	})
}
