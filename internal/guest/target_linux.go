package guest

import (
	"errors"
	"path"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// open returns a handle on a path in the new root. It follows no link, and
// opens a final link itself.
func (b *builder) open(target string) (int, error) {
	return unix.Openat2(b.root, "."+target, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}

// mayCreate reports whether target is in a place of the box's own. Nothing is
// ever made in the project or in another of the host's directories.
func (b *builder) mayCreate(target string) bool {
	m := b.holder(target)
	return m.Private || m.Kind == "" || m.Kind == wire.Scratch || m.Kind == wire.Dev
}

// mountPoint returns a handle on target, made if need be.
func (b *builder) mountPoint(target string, dir bool) (int, error) {
	want := uint32(unix.S_IFREG)
	if dir {
		want = unix.S_IFDIR
	}
	at, err := b.open(target)
	if err == nil {
		if fileType(at) == want {
			return at, nil
		}
		_ = unix.Close(at)
		err = errors.New("the box has another kind of file there")
	}
	if !b.mayCreate(target) {
		return -1, err
	}
	err = b.create(target, func(parent int, name string) error {
		if dir {
			return unix.Mkdirat(parent, name, 0o755)
		}
		return unix.Mknodat(parent, name, unix.S_IFREG|0o644, 0)
	})
	if err != nil {
		return -1, err
	}
	return b.open(target)
}

// link makes a symbolic link, unless a mount already shows the host's own.
func (b *builder) link(target, to string) error {
	if !b.mayCreate(target) {
		return nil
	}
	return b.create(target, func(parent int, name string) error {
		buf := make([]byte, unix.PathMax)
		if n, err := unix.Readlinkat(parent, name, buf); err == nil {
			if string(buf[:n]) == to {
				return nil
			}
			_ = unix.Unlinkat(parent, name, 0) // the host's link has moved on
		}
		return unix.Symlinkat(to, parent, name)
	})
}

// create runs makeIt in target's parent. Whatever an earlier run left in the
// way, in the box's home, is moved aside and kept.
func (b *builder) create(target string, makeIt func(parent int, name string) error) error {
	parent, err := b.mountPoint(path.Dir(target), true)
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	name := path.Base(target)
	if err := makeIt(parent, name); !errors.Is(err, unix.EEXIST) {
		return err
	}
	for n := 1; ; n++ {
		err := unix.Renameat2(parent, name, parent, name+".moved-"+strconv.Itoa(n), unix.RENAME_NOREPLACE)
		if err == nil {
			return makeIt(parent, name)
		}
		if !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
}

func fileType(fd int) uint32 {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return 0
	}
	return st.Mode & unix.S_IFMT
}

func isDir(fd int) bool { return fileType(fd) == unix.S_IFDIR }
