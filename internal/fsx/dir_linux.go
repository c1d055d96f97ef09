package fsx

import "golang.org/x/sys/unix"

func renameExclusive(from int, name string, to int, toName string) error {
	return unix.Renameat2(from, name, to, toName, unix.RENAME_NOREPLACE)
}

func exchange(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}

func syncDir(fd int) error { return unix.Fsync(fd) }

func syncVolume(fd int) error { return unix.Syncfs(fd) }

// OnOverlay reports whether path lies on an overlay. A directory there has
// only stand-in whiteouts, so it cannot be a layer of another.
func OnOverlay(path string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && fs.Type == unix.OVERLAYFS_SUPER_MAGIC
}
