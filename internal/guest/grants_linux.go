package guest

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// writable lists the paths beneath which a walled box may change anything.
type writable []string

// holds reports whether an open file lies there. The box can move nothing in or
// out, so the answer lasts.
func (w writable) holds(fd int) bool {
	at, err := pathOf(fd)
	return err == nil && slices.ContainsFunc(w, func(dir string) bool { return at == dir || beneath(at, dir) })
}

func beneath(name, dir string) bool {
	return name != dir && strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// ownFD is a path that leads to the very file that is open.
func ownFD(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func pathOf(fd int) (string, error) { return readLink(ownFD(fd)) }

func readLink(name string) (string, error) {
	var buf [unix.PathMax]byte
	size, err := unix.Readlink(name, buf[:])
	return string(buf[:max(size, 0)]), err
}

// openReal returns a handle on a path that has no link in it: an earlier run may
// have left one where a grant is now made.
func openReal(dir int, name string) (int, error) {
	return unix.Openat2(dir, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// grant turns a flat view into rules. Landlock can only add rights on the way
// down, so a grant with something narrower beneath it is given entry by entry.
func (r *ruleset) grant(mounts []wire.Mount) (writable, error) {
	var masks, readOnly []string
	for _, m := range mounts {
		switch {
		case m.Kind == wire.Mask:
			if at, ok := realPath(m.Target); ok {
				masks = append(masks, at)
			}
		case m.Kind != wire.Bind || m.Source != m.Target || m.Target == "/":
			return nil, errors.New("with no mounts, the box cannot have a " + string(m.Kind) + " at " + m.Target)
		case !m.Writable:
			readOnly = append(readOnly, m.Target)
		}
	}
	var whole writable
	for _, m := range mounts {
		if m.Kind != wire.Bind || slices.Contains(masks, m.Target) {
			continue
		}
		fd, err := openReal(unix.AT_FDCWD, m.Target)
		if !m.Writable && (errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES)) {
			continue
		} else if err != nil {
			return nil, step("granting "+m.Target, err)
		}
		if _, err = r.allowAround(fd, m.Target, mayRead, masks); err == nil && m.Writable {
			var parts []string
			parts, err = r.allowAround(fd, m.Target, mayWrite, slices.Concat(masks, readOnly))
			whole = append(whole, parts...)
		}
		if _ = unix.Close(fd); err != nil {
			return nil, step("granting "+m.Target, err)
		}
	}
	return whole, nil
}

// realPath follows links. A path that cannot be reached is kept as it is, since
// the box might open the way to it.
func realPath(name string) (string, bool) {
	fd, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return name, errors.Is(err, unix.EACCES)
	}
	defer unix.Close(fd)
	if at, err := pathOf(fd); err == nil {
		name = at
	}
	return name, true
}

// allowAround grants rights on all at and beneath fd but the holes, and returns
// the paths that got them. The directories above a hole can only be listed.
func (r *ruleset) allowAround(fd int, at string, rights uint64, holes []string) (granted []string, err error) {
	if !slices.ContainsFunc(holes, func(hole string) bool { return beneath(hole, at) }) || !isDir(fd) {
		return []string{at}, r.allow(fd, rights)
	}
	entries, err := readDir(fd, ".")
	if errors.Is(err, unix.EACCES) {
		return nil, nil
	} else if err = errors.Join(err, r.allow(fd, mayList)); err != nil {
		return nil, err
	}
	for _, e := range entries {
		name := path.Join(at, e.Name())
		if slices.Contains(holes, name) {
			continue
		}
		child, err := openReal(fd, e.Name())
		if err != nil {
			continue // a link, which is judged by where it leads, or it has gone
		}
		parts, err := r.allowAround(child, name, rights, holes)
		if _ = unix.Close(child); err != nil {
			return nil, err
		}
		granted = append(granted, parts...)
	}
	return granted, nil
}

// grantKernelFiles opens /proc for reading, the harmless devices, and cordon
// itself. Landlock keeps a box from what /proc shows only to a debugger.
func (r *ruleset) grantKernelFiles() error {
	for name, rights := range map[string]uint64{
		"/proc": mayRead, "/proc/self/exe": mayRead,
		"/dev/null": mayDrive, "/dev/zero": mayDrive, "/dev/full": mayDrive, "/dev/random": mayDrive, "/dev/urandom": mayDrive,
		"/dev/tty": mayDrive, "/dev/ptmx": mayDrive,
	} {
		fd, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
		if errors.Is(err, unix.ENOENT) {
			continue
		} else if err == nil {
			err = r.allow(fd, rights)
			_ = unix.Close(fd)
		}
		if err != nil {
			return step("granting "+name, err)
		}
	}
	return nil
}
