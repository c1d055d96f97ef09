package guest

import (
	"errors"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// maxRebuildDepth bounds the descriptors that one rebuild holds open.
const maxRebuildDepth = 256

// makeMovable leaves dir as it is to the eye, but wholly in the upper layer.
func makeMovable(dir entry) error {
	// Only a rename tells whether the overlay can rename a directory.
	aside := entry{dir.parent, wire.AsidePrefix + strconv.FormatInt(time.Now().UnixNano(), 36)}
	note := aside.name + wire.AsideNote
	if err := unix.Symlinkat(dir.name, dir.parent, note); err != nil {
		return err
	}
	err := move(dir, aside, 0)
	if err == nil {
		err = rename(aside, dir)
	}
	return errors.Join(err, unix.Unlinkat(dir.parent, note, 0))
}

func rename(from, to entry) error {
	return unix.Renameat2(from.parent, from.name, to.parent, to.name, unix.RENAME_NOREPLACE)
}

// move renames from, or where the overlay will not, makes a new directory and
// moves the entries one by one. If it fails, all is back in its place.
func move(from, to entry, depth int) error {
	err := rename(from, to)
	if !errors.Is(err, unix.EXDEV) || depth > maxRebuildDepth {
		return err
	}
	var st unix.Stat_t
	if err := unix.Fstatat(from.parent, from.name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	if err := unix.Mkdirat(to.parent, to.name, 0o700); err != nil {
		return err
	}
	_ = unix.Fchmodat(to.parent, to.name, st.Mode&0o7777|0o700, 0)
	// Even its owner needs these rights to empty a directory.
	if st.Mode&0o700 != 0o700 {
		_ = unix.Fchmodat(from.parent, from.name, st.Mode&0o7777|0o700, 0)
	}
	err = moveEntries(from, to, depth)
	if err == nil {
		err = unix.Unlinkat(from.parent, from.name, unix.AT_REMOVEDIR)
	}
	kept := to
	if err != nil {
		_ = moveEntries(to, from, depth)
		_ = unix.Unlinkat(to.parent, to.name, unix.AT_REMOVEDIR)
		kept = from
	}
	_ = unix.UtimesNanoAt(kept.parent, kept.name, []unix.Timespec{st.Atim, st.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
	_ = unix.Fchmodat(kept.parent, kept.name, st.Mode&0o7777, 0)
	return err
}

func moveEntries(from, to entry, depth int) error {
	var fds [2]int
	for i, dir := range []entry{from, to} {
		fd, err := unix.Openat(dir.parent, dir.name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		fds[i] = fd
	}
	entries, err := readDir(fds[0], ".")
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := moveChild(entry{fds[0], e.Name()}, entry{fds[1], e.Name()}, e.IsDir(), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// moveChild is move for an entry that changes its parent, which for a
// directory takes the right to write to it.
func moveChild(from, to entry, dir bool, depth int) error {
	var st unix.Stat_t
	if !dir || unix.Fstatat(from.parent, from.name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || st.Mode&0o200 != 0 {
		return move(from, to, depth)
	}
	_ = unix.Fchmodat(from.parent, from.name, st.Mode&0o7777|0o200, 0)
	err := move(from, to, depth)
	if err != nil {
		to = from
	}
	_ = unix.Fchmodat(to.parent, to.name, st.Mode&0o7777, 0)
	return err
}
