package fsx

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/sys"
)

func renameExclusive(from int, name string, to int, toName string) error {
	return unix.RenameatxNp(from, name, to, toName, unix.RENAME_EXCL)
}

// syncDir has the drive empty its cache too, which fsync does not do here.
func syncDir(fd int) error {
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0); err == nil {
		return nil
	}
	return unix.Fsync(fd) // network volumes have only this
}

func syncVolume(fd int) error { return sys.SyncVolume(fd) }

// Bare reports whether name is known to have no extended attribute, other than
// the one that macOS gives to everything.
func (d *Dir) Bare(name string) bool {
	var list [256]byte
	var n int
	err := d.at("list attributes of", name, func(dir int) error {
		fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_SYMLINK|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		n, err = unix.Flistxattr(fd, list[:])
		return err
	})
	return err == nil && strings.TrimPrefix(string(list[:n]), "com.apple.provenance\x00") == ""
}

// cloneAs returns nil, and leaves nothing behind, if the volume cannot clone.
func (c *Content) cloneAs(d *Dir, name string) *os.File {
	if c.file == nil {
		return nil
	}
	source := int(c.file.Fd())
	// A clone has its source's flags, and with these could be neither changed nor removed.
	const locked = unix.UF_IMMUTABLE | unix.UF_APPEND | unix.SF_IMMUTABLE | unix.SF_APPEND
	var st unix.Stat_t
	if unix.Fstat(source, &st) != nil || st.Flags&locked != 0 {
		return nil
	}
	if d.at("clone", name, func(dir int) error { return unix.Fclonefileat(source, dir, name, unix.CLONE_NOOWNERCOPY) }) != nil {
		return nil
	}
	fd, err := d.open(name, unix.O_RDONLY, 0)
	if err != nil {
		_ = d.Unlink(name)
		return nil
	}
	return os.NewFile(uintptr(fd), d.path+"/"+name)
}
