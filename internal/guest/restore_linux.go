package guest

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// restore answers a wire.Restore. Like refresh, it must not run on the main thread.
func restore(r *wire.Restore, files []*os.File) {
	defer wire.CloseAll(files)
	if len(files) != 1 {
		return
	}
	var m wire.Message
	if done, err := restored(r.Mounts); err != nil {
		m.Failed = failure(err)
	} else {
		m.Restored = done
	}
	_ = wire.NewConn(wire.NewUnix(int(files[0].Fd()))).Send(m)
}

func restored(mounts []wire.Mount) (*wire.Restored, error) {
	root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(root)
	b, done := builder{root: root}, &wire.Restored{Busy: signalEveryone(0)}
	for _, m := range mounts {
		met := false
		err := b.cover(m.Target, func(at int) (int, error) {
			met = true
			return b.missing(m, at)
		})
		switch { // ENOENT is for a target that has just gone
		case err == nil && met:
			done.Made = append(done.Made, m.Target)
		case err != nil && !errors.Is(err, errInPlace) && !errors.Is(err, unix.ENOENT):
			return nil, step("guarding "+m.Target, err)
		}
	}
	return done, nil
}

var errInPlace = errors.New("the mount is there")

// missing returns the tree for m, unless at is as that would make it.
func (b *builder) missing(m wire.Mount, at int) (int, error) {
	var fs unix.Statfs_t
	var has, wants unix.Statx_t
	if err := errors.Join(unix.Fstatfs(at, &fs), unix.Statx(at, "", unix.AT_EMPTY_PATH, unix.STATX_INO, &has)); err != nil {
		return -1, err
	}
	isReadOnly := fs.Flags&unix.ST_RDONLY != 0
	switch m.Kind {
	case wire.Pin:
		if isReadOnly || has.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
			return -1, errInPlace
		}
		return cloneMount(at, "", readWrite)
	case wire.Frozen:
		if isReadOnly {
			return -1, errInPlace
		}
		return cloneMount(at, "", readOnly)
	case wire.Mask:
		if m.Source = emptyFile; isDir(at) {
			m.Source = emptyDir
		}
	case wire.Bind:
	default:
		return -1, fmt.Errorf("cannot restore a mount of kind %q", m.Kind)
	}
	if err := unix.Statx(b.root, "."+m.Source, 0, unix.STATX_INO, &wants); err != nil {
		return -1, errors.New(m.Source + ": " + err.Error()) // which must not pass for a target that has gone
	}
	if has.Ino == wants.Ino && has.Dev_major == wants.Dev_major && has.Dev_minor == wants.Dev_minor {
		return -1, errInPlace
	}
	return cloneMount(b.root, "."+m.Source, readOnly)
}
