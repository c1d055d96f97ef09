// Package fsx reaches into trees that someone else wrote. It works through
// directory descriptors, one name at a time, so it never follows a link, never
// blocks on a FIFO, and does not depend on the length of a path.
//
// It also has the one way to read, replace and lock a file at a path whose
// directories the caller trusts.
package fsx

import (
	"io/fs"

	"cordon/internal/sys/unix"
)

// Kind is the type of a directory entry. The values are stored.
type Kind uint8

// The kinds of entry.
const (
	Absent Kind = iota
	File
	Link
	Directory
	Whiteout // the 0/0 character device by which overlayfs marks a deletion, or a stand-in
	Special  // a FIFO, a socket or any other device
)

func (k Kind) String() string {
	if k > Special {
		return "unknown"
	}
	return [...]string{"absent", "file", "link", "directory", "whiteout", "special"}[k]
}

// Stat describes an entry. Its zero value describes a missing one, and two
// equal values describe the same, unchanged entry.
type Stat struct {
	Kind  Kind   `json:"kind,omitempty"`
	Mode  uint32 `json:"mode,omitempty"` // permission, set-id and sticky bits
	UID   uint32 `json:"uid,omitempty"`
	GID   uint32 `json:"gid,omitempty"`
	Ino   uint64 `json:"ino,omitempty"`
	Size  int64  `json:"size,omitempty"`
	Mtime int64  `json:"mtime,omitempty"` // nanoseconds since 1970
	Ctime int64  `json:"ctime,omitempty"`
}

// Perm returns the mode without its set-id and sticky bits.
func (s Stat) Perm() uint32 { return s.Mode & 0o777 }

// Moved reports whether s and t are the same entry, unchanged but for what a
// rename does to it.
func (s Stat) Moved(t Stat) bool {
	s.Ctime = t.Ctime
	return s == t
}

// standInWhiteout is the mode of a whiteout on a file system that takes no
// device, such as an overlay: a socket with only the sticky bit.
const standInWhiteout = unix.S_IFSOCK | unix.S_ISVTX

// whiteoutTarget makes a link a whiteout where Portable is set. Anyone can make a
// link, in one step and on any volume, and this one can lead nowhere.
const whiteoutTarget = "/dev/null/deleted in the box"

// statAt is statOf for the entry name in dir.
func statAt(dir int, name string, st *unix.Stat_t) Stat {
	s := statOf(st)
	if Portable && s.Kind == Link && s.Size == int64(len(whiteoutTarget)) {
		var target [len(whiteoutTarget) + 1]byte
		if n, err := unix.Readlinkat(dir, name, target[:]); err == nil && string(target[:n]) == whiteoutTarget {
			s.Kind = Whiteout
		}
	}
	return s
}

func statOf(st *unix.Stat_t) Stat {
	s := Stat{
		Kind: Special, Mode: uint32(st.Mode) & 0o7777, UID: st.Uid, GID: st.Gid, //nolint:unconvert // it has 16 bits on macOS
		Ino: st.Ino, Size: st.Size, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(),
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		s.Kind = File
	case unix.S_IFLNK:
		if s.Kind = Link; Portable {
			s.Mode = 0o777 // as on Linux; a Mac applies the umask, so a copy might differ
		}
	case unix.S_IFDIR:
		s.Kind = Directory
	case unix.S_IFCHR:
		if st.Rdev == 0 {
			s.Kind = Whiteout
		}
	case unix.S_IFSOCK:
		if st.Mode == standInWhiteout {
			s.Kind = Whiteout
		}
	}
	return s
}

// Lstat describes the entry at a path that the caller trusts.
func Lstat(path string) (Stat, error) {
	var st unix.Stat_t
	if err := unix.Lstat(path, &st); err != nil {
		return Stat{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return statAt(unix.AT_FDCWD, path, &st), nil
}

// Chmod sets a mode, as Stat spells it, at a path that the caller trusts.
func Chmod(path string, mode uint32) error {
	if err := unix.Chmod(path, mode); err != nil {
		return &fs.PathError{Op: "chmod", Path: path, Err: err}
	}
	return nil
}
