package carry

import (
	"io/fs"
	"path/filepath"

	"cordon/internal/sys"
)

// Used counts the disk that the store takes now, with what its boxes have written.
// It cannot see into a folder that a box has closed to its owner.
func (s *Store) Used() (total int64) {
	_ = filepath.WalkDir(s.dir, func(_ string, d fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // the rest still counts
		}
		if info, err := d.Info(); err == nil {
			if st, ok := info.Sys().(*sys.Stat); ok {
				total += min(onDisk(info.Size()), st.Blocks*512)
			}
		}
		return nil
	})
	return total
}
