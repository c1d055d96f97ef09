package fsx

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"cordon/internal/sys/unix"
)

// Dir is an open directory. A nil Dir stands for one that does not exist: it
// lists nothing, and every name in it is absent. Names are single components.
type Dir struct {
	fd     int
	path   string // for messages only
	locked bool
}

// Open opens a directory by a path that the caller trusts.
func Open(path string) (*Dir, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &Dir{fd: fd, path: path}, nil
}

// Close releases the descriptor, and its lock as Release does.
func (d *Dir) Close() {
	if d == nil {
		return
	}
	if d.locked {
		d.locked = false
		_ = unix.Flock(d.fd, unix.LOCK_UN)
	}
	_ = unix.Close(d.fd) // nothing is written through it
}

// at runs a system call on name, again if a signal interrupts it.
func (d *Dir) at(op, name string, call func(fd int) error) error {
	if d == nil {
		return &fs.PathError{Op: op, Path: name, Err: unix.ENOENT}
	}
	if name == ".." || strings.Contains(name, "/") {
		return &fs.PathError{Op: op, Path: d.path + "/" + name, Err: unix.EINVAL}
	}
	for {
		switch err := call(d.fd); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EINTR):
			return &fs.PathError{Op: op, Path: d.path + "/" + name, Err: err}
		}
	}
}

func (d *Dir) open(name string, flags int, mode uint32) (fd int, err error) {
	err = d.at("open", name, func(dir int) (err error) {
		fd, err = unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, mode)
		return err
	})
	return fd, err
}

// Sub opens a subdirectory. It returns nil if name is anything else.
func (d *Dir) Sub(name string) (*Dir, error) {
	fd, err := d.open(name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	switch {
	case err == nil:
		return &Dir{fd: fd, path: d.path + "/" + name}, nil
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP):
		return nil, nil
	}
	return nil, err
}

// Searchable is Sub, for a directory that may be both listed and entered.
func (d *Dir) Searchable(name string) (*Dir, error) {
	dir, err := d.Sub(name)
	if err == nil {
		if _, err = dir.Lstat("."); err != nil {
			dir.Close()
			return nil, err
		}
	}
	return dir, err
}

// Lstat describes name, or the directory itself for ".". A missing entry is
// not an error.
func (d *Dir) Lstat(name string) (Stat, error) {
	if d == nil {
		return Stat{}, nil
	}
	var st unix.Stat_t
	err := d.at("stat", name, func(fd int) error { return unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	if err == nil {
		return statAt(d.fd, name, &st), nil
	}
	if errors.Is(err, unix.ENOENT) {
		err = nil
	}
	return Stat{}, err
}

// Entry is a name in a directory.
type Entry struct {
	Name    string
	IsDir   bool
	Regular bool
}

// List returns the directory's entries, sorted by name.
func (d *Dir) List() ([]Entry, error) {
	if d == nil {
		return nil, nil
	}
	fd, err := d.open(".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), d.path)
	defer f.Close()
	var list []Entry
	for {
		batch, err := f.ReadDir(1024)
		for _, e := range batch {
			list = append(list, Entry{e.Name(), e.IsDir(), e.Type().IsRegular()})
		}
		if errors.Is(err, io.EOF) {
			slices.SortFunc(list, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
			return list, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// Names returns every name that any of dirs has, sorted.
func Names(dirs ...*Dir) (names []string, err error) {
	for _, dir := range dirs {
		entries, err := dir.List()
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			names = append(names, e.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Readlink returns the target of a link.
func (d *Dir) Readlink(name string) (target string, err error) {
	err = d.at("readlink", name, func(fd int) error {
		buf := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(fd, name, buf)
		target = string(buf[:max(n, 0)])
		return err
	})
	return target, err
}

// Create makes a new, private file and opens it for writing.
func (d *Dir) Create(name string) (*os.File, error) {
	fd, err := d.open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), d.path+"/"+name), nil
}

// Mkdir makes a private directory.
func (d *Dir) Mkdir(name string) error {
	return d.at("mkdir", name, func(fd int) error { return unix.Mkdirat(fd, name, 0o700) })
}

// Symlink makes a link.
func (d *Dir) Symlink(target, name string) error {
	return d.at("symlink", name, func(fd int) error { return unix.Symlinkat(target, fd, name) })
}

// Rename moves an entry to a name that must be free.
func (d *Dir) Rename(name string, to *Dir, toName string) error {
	return d.at("rename", name, func(fd int) error {
		if to == nil {
			return unix.ENOENT
		}
		err := renameExclusive(fd, name, to.fd, toName)
		if !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		// NFS and many FUSE file systems lack the flag.
		if st, err := to.Lstat(toName); err != nil || st.Kind != Absent {
			return unix.EEXIST
		}
		return unix.Renameat(fd, name, to.fd, toName)
	})
}

// Link gives the entry name a second name. A link is linked, not followed.
func (d *Dir) Link(name string, to *Dir, toName string) error {
	return d.at("link", name, func(fd int) error {
		return to.at("link to", toName, func(toFD int) error { return unix.Linkat(fd, name, toFD, toName, 0) })
	})
}

// Replace moves a file over another, in one step.
func (d *Dir) Replace(name string, to *Dir, toName string) error {
	return to.at("replace", toName, func(toFD int) error {
		return d.at("move", name, func(fd int) error { return unix.Renameat(fd, name, toFD, toName) })
	})
}

// Unlink removes anything but a directory.
func (d *Dir) Unlink(name string) error {
	return d.at("remove", name, func(fd int) error { return unix.Unlinkat(fd, name, 0) })
}

// Rmdir removes an empty directory.
func (d *Dir) Rmdir(name string) error {
	return d.at("rmdir", name, func(fd int) error { return unix.Unlinkat(fd, name, unix.AT_REMOVEDIR) })
}

// Chown sets the owner of name itself.
func (d *Dir) Chown(name string, uid, gid int) error {
	return d.at("chown", name, func(fd int) error { return unix.Fchownat(fd, name, uid, gid, unix.AT_SYMLINK_NOFOLLOW) })
}

// SetMtime sets the access and modification times of name itself.
func (d *Dir) SetMtime(name string, nanos int64) error {
	t := unix.NsecToTimespec(nanos)
	return d.at("set times of", name, func(fd int) error {
		return unix.UtimesNanoAt(fd, name, []unix.Timespec{t, t}, unix.AT_SYMLINK_NOFOLLOW)
	})
}

// Sync makes the directory's entries durable.
func (d *Dir) Sync() error {
	if err := d.at("sync", ".", syncDir); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil // this file system cannot sync a directory
}

// SyncAll makes everything on the directory's file system durable.
func (d *Dir) SyncAll() error { return d.at("sync", ".", syncVolume) }

// SyncDir makes the entries of the directory at a trusted path durable.
func SyncDir(path string) error {
	dir, err := Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
