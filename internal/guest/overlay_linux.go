package guest

import (
	"errors"
	"path"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// overlaysRefused lists the overlays that cannot be had here. The supervisor
// has another way to serve each.
type overlaysRefused struct {
	targets []string
	cause   error
}

func (e *overlaysRefused) Error() string { return e.cause.Error() }

// nobody is the user and the group that own nothing.
const nobody = 65534

// startOverlay begins to make an overlay, and returns the function that
// finishes. The kernel spends about a millisecond on the work directory of a
// writable one, so those are made in the background, side by side.
func (b *builder) startOverlay(m wire.Mount) func() (int, error) {
	var layers layerPaths
	options := b.overlayOptions(m, &layers)
	mount := func() (int, error) { return mountOverlay(m, options) }
	switch {
	case layers.err != nil:
	case m.Writable:
		once := sync.OnceValues(mount)
		go once() //nolint:errcheck // the call below has the result
		mount = once
	case m.Kind == wire.Public && unix.Getuid() == 0:
		mount = asNobody(mount)
	}
	return func() (int, error) {
		defer layers.close()
		if layers.err != nil {
			return -1, layers.err
		}
		tree, err := mount()
		if err != nil {
			b.refused.targets = append(b.refused.targets, m.Target)
			b.refused.cause = step("the kernel refuses an overlay", err)
		}
		return tree, err
	}
}

func (b *builder) overlayOptions(m wire.Mount, layers *layerPaths) []string {
	var lower []string
	if m.Upper != "" && !m.Writable {
		lower = append(lower, layers.open(unix.AT_FDCWD, m.Upper))
	}
	if len(m.Replace) > 0 {
		dir, err := b.stageAll(m.Replace)
		layers.err = errors.Join(layers.err, err)
		lower = append(lower, layers.open(b.root, "."+dir))
	}
	lower = append(lower, layers.open(unix.AT_FDCWD, m.Source))
	options := []string{"userxattr", "index=off"}
	if m.Writable {
		options = append(options, "upperdir="+layers.open(unix.AT_FDCWD, m.Upper), "workdir="+layers.open(unix.AT_FDCWD, m.Work))
	} else if len(lower) == 1 {
		lower = append(lower, layers.open(b.root, emptyDir[1:])) // the kernel wants two
	}
	return append(options, "lowerdir="+strings.Join(lower, ":"))
}

func mountOverlay(m wire.Mount, options []string) (int, error) {
	if !m.Writable {
		return newMount("overlay", readOnly, options...)
	}
	if !takesMarks(m.Upper) {
		return -1, errors.New("its upper layer takes no extended attributes")
	}
	tree, err := newMount("overlay", readWrite, options...)
	if err == nil && !takesWrites(tree) {
		_ = unix.Close(tree)
		return -1, errors.New("its upper layer takes no writes")
	}
	return tree, err
}

// takesWrites tells a real overlay from one that the kernel has quietly made
// read-only because it could not prepare the work directory.
func takesWrites(tree int) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(tree, &fs) == nil && fs.Flags&unix.ST_RDONLY == 0
}

// takesMarks reports whether an overlay can mark directories in upper. On tmpfs
// before Linux 6.6 it cannot. The kernel mounts it all the same, and then fails
// to rename or replace a directory.
func takesMarks(upper string) bool {
	_, err := unix.Getxattr(upper, "user.overlay.opaque", nil)
	return !errors.Is(err, unix.EOPNOTSUPP)
}

// asNobody wraps the making of an overlay. An overlay reads its layers with
// the rights of whoever made it, whoever asks later.
func asNobody(mount func() (int, error)) func() (int, error) {
	return func() (int, error) {
		gid, _ := unix.SetfsgidRetGid(nobody)
		uid, _ := unix.SetfsuidRetUid(nobody)
		tree, err := mount()
		// These calls report no failure, only the id that was in force.
		usedUID, _ := unix.SetfsuidRetUid(uid)
		usedGID, _ := unix.SetfsgidRetGid(gid)
		if err == nil && (usedUID != nobody || usedGID != nobody) {
			_ = unix.Close(tree)
			return -1, errors.New("there is no unprivileged user to read as")
		}
		return tree, err
	}
}

// stageAll writes files into a new directory, to serve as a layer.
func (b *builder) stageAll(files []wire.File) (string, error) {
	dir := b.stage()
	for _, f := range files {
		name := path.Join(dir, f.Path)
		if err := errors.Join(b.mkdirAll(path.Dir(name)), b.writeFile(name, []byte(f.Data))); err != nil {
			return "", err
		}
	}
	return dir, nil
}

// layerPaths names directories by descriptor. That needs no escaping of
// commas and colons, and keeps the host's paths out of the box's mount table.
type layerPaths struct {
	fds []int
	err error
}

func (l *layerPaths) open(dir int, name string) string {
	fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		l.err = step(name, err)
		return ""
	}
	l.fds = append(l.fds, fd)
	return "/proc/self/fd/" + strconv.Itoa(fd)
}

func (l *layerPaths) close() {
	for _, fd := range l.fds {
		_ = unix.Close(fd)
	}
}
