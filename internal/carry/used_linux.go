package carry

import (
	"math"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// deepestCounted bounds the descriptors that one count holds.
const deepestCounted = 1024

// Used counts the disk that the store takes now, with what its boxes have written.
// A store that is too deep to count is over any quota.
func (s *Store) Used() int64 {
	total, whole := usedIn(unix.AT_FDCWD, s.dir, 0)
	if !whole {
		return math.MaxInt64
	}
	return total
}

// usedIn goes by descriptors, since a box can make paths that are too long to name.
func usedIn(parent int, folder string, depth int) (total int64, whole bool) {
	if depth > deepestCounted {
		return 0, false
	}
	fd, err := openToCount(parent, folder)
	if err != nil {
		return 0, true // it has gone, and the rest still counts
	}
	dir := os.NewFile(uintptr(fd), folder)
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(256)
		if err != nil {
			return total, true
		}
		for _, name := range names {
			var st unix.Stat_t
			if unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
				continue
			}
			// Blocks may lie past a file's end, and an empty one still takes an inode.
			if total += max(st.Blocks*512, blockSize); st.Mode&unix.S_IFMT == unix.S_IFDIR {
				below, whole := usedIn(fd, name, depth+1)
				if total += below; !whole {
					return total, false
				}
			}
		}
	}
}

// openToCount leaves a folder open to its owner, as enter does. To close it again
// could shut out a look that is under way.
func openToCount(parent int, name string) (int, error) {
	handle, err := unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(handle)
	open := func() (int, error) { return unix.Openat(handle, ".", unix.O_RDONLY|unix.O_CLOEXEC, 0) }
	fd, err := open()
	var st unix.Stat_t
	if os.IsPermission(err) && unix.Fstat(handle, &st) == nil && unix.Chmod("/proc/self/fd/"+strconv.Itoa(handle), st.Mode&0o7777|0o500) == nil {
		return open()
	}
	return fd, err
}
