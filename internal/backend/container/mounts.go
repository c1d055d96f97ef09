package container

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// mount is one that an engine is asked for.
type mount struct {
	target   string
	source   string // empty for a file system in memory, of size bytes
	size     int64
	writable bool
	private  bool   // its source is the box's own, so mount points may be made in it
	inode    uint64 // of the source, when it was checked
}

// layout turns a view into mounts. An engine follows links in both paths of a
// mount, and makes missing targets as its own user. So whatever lies in a host's
// directory is looked up here first, by descriptor.
type layout struct {
	stage   *stage
	secrets *secrets
	mounts  []mount
}

func (l *layout) add(m wire.Mount) error {
	switch m.Kind {
	case wire.Proc, wire.Dev, wire.Link: // the engine's, and the guest's
		return nil
	case wire.Scratch:
		return l.place(mount{target: m.Target, size: m.Size, writable: m.Writable}, fsx.Directory)
	case wire.Text:
		file := l.stage.file
		if l.secrets.takes(m.Target) {
			file = l.secrets.file
		}
		source, err := file(m.Data)
		if err != nil {
			return err
		}
		return l.bind(mount{target: m.Target, source: source})
	case wire.Mask, wire.Pin, wire.Frozen:
		return l.cover(m)
	case wire.Bind:
		if len(m.Replace) == 0 {
			return l.bind(mount{target: m.Target, source: m.Source, writable: m.Writable, private: m.Private})
		}
	}
	return fmt.Errorf("a container cannot have a mount of kind %q", m.Kind)
}

func (l *layout) bind(m mount) error {
	st, err := fsx.Lstat(m.source)
	if err != nil || st.Kind == fsx.Absent || st.Kind == fsx.Link {
		return errors.Join(err, errors.New(m.source+" has gone, or is now a link"))
	}
	m.inode = st.Ino
	return l.place(m, st.Kind)
}

// holder returns the mount that is on top at target, or the zero mount.
func (l *layout) holder(target string) (top mount) {
	for _, m := range l.mounts {
		if view.Within(target, m.target) && len(m.target) > len(top.target) {
			top = m
		}
	}
	return top
}

// uses reports whether any mount is at dir or beneath it.
func (l *layout) uses(dir string) bool {
	return slices.ContainsFunc(l.mounts, func(m mount) bool { return view.Within(m.target, dir) })
}

// place adds a mount, in the stead of any other at its target.
func (l *layout) place(m mount, kind fsx.Kind) error {
	if both := m.source + m.target; !utf8.ValidString(both) || strings.ContainsFunc(both, unicode.IsControl) {
		return errors.New("an engine cannot be given a path that is not UTF-8, or has a control character")
	}
	l.mounts = slices.DeleteFunc(l.mounts, func(other mount) bool { return other.target == m.target })
	if in := l.holder(m.target); in.source != "" {
		st, err := in.reach(m.target, func(dir *fsx.Dir, name string, last bool) error {
			if !in.private {
				return nil
			}
			return makePoint(dir, name, !last || kind == fsx.Directory)
		})
		if err != nil {
			return err
		}
		if st.Kind == fsx.Absent || st.Kind == fsx.Link || (st.Kind == fsx.Directory) != (kind == fsx.Directory) {
			return errors.New("the box has nothing there, or another kind of file")
		}
	}
	l.mounts = append(l.mounts, m)
	return nil
}

// cover mounts on top of what is at a target, if the host shows anything there.
func (l *layout) cover(m wire.Mount) error {
	in := l.holder(m.Target)
	if in.source == "" {
		return nil
	}
	st, err := in.reach(m.Target, func(*fsx.Dir, string, bool) error { return nil })
	source := in.source + m.Target[len(in.target):]
	switch {
	case errors.Is(err, fs.ErrPermission) && !in.writable: // nor can the box get there
		return nil
	case err != nil || st.Kind == fsx.Absent || st.Kind == fsx.Link:
		return err
	case m.Kind != wire.Mask:
		return l.place(mount{target: m.Target, source: source, writable: m.Kind == wire.Pin && in.writable, inode: st.Ino}, st.Kind)
	case st.Kind == fsx.Directory:
		return l.bind(mount{target: m.Target, source: l.stage.empty()})
	}
	return l.add(wire.Mount{Kind: wire.Text, Target: m.Target})
}

// reach describes what is at target in the mount, and follows no link. It calls
// before ahead of each step.
func (m mount) reach(target string, before func(dir *fsx.Dir, name string, last bool) error) (fsx.Stat, error) {
	if target == m.target {
		return fsx.Lstat(m.source)
	}
	dir, err := fsx.Open(m.source)
	if err != nil {
		return fsx.Stat{}, err
	}
	defer func() { dir.Close() }()
	for rest := target[len(m.target)+1:]; dir != nil; {
		name, below, more := strings.Cut(rest, "/")
		if err := before(dir, name, !more); err != nil {
			return fsx.Stat{}, err
		}
		if !more {
			return dir.Lstat(name)
		}
		sub, err := dir.Sub(name)
		if err != nil {
			return fsx.Stat{}, err
		}
		dir.Close()
		dir, rest = sub, below
	}
	return fsx.Stat{}, nil
}

// makePoint makes a directory or a file. Whatever an earlier run left in the way
// is moved aside and kept.
func makePoint(dir *fsx.Dir, name string, isDir bool) error {
	st, err := dir.Lstat(name)
	switch {
	case err != nil:
		return err
	case isDir && st.Kind == fsx.Directory && st.Perm()&0o700 != 0o700:
		return dir.Chmod(name, st.Perm()|0o700)
	case isDir && st.Kind == fsx.Directory, !isDir && st.Kind == fsx.File:
		return nil
	}
	for n := 1; st.Kind != fsx.Absent; n++ {
		if err := dir.Rename(name, dir, name+".moved-"+strconv.Itoa(n)); err == nil {
			break
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if isDir {
		return dir.Mkdir(name)
	}
	f, err := dir.Create(name)
	if err != nil {
		return err
	}
	return f.Close()
}

// forestall keeps Docker from making a volume that an image declares, which would
// be writable and without limit. It makes none where there is a mount.
func (l *layout) forestall(volume string) error {
	volume = path.Join("/", volume)
	in := l.holder(volume)
	switch {
	case in.target == volume:
		return nil
	case in.private:
		if err := l.place(mount{target: volume}, fsx.Directory); err != nil {
			return err
		}
		l.mounts = l.mounts[:len(l.mounts)-1] // only its mount point was wanted
		return l.cover(wire.Mount{Kind: wire.Pin, Target: volume})
	case in.source != "" || l.uses(volume):
		return fault.New("the image declares a VOLUME there, which overlaps the box's own files, and Docker cannot ignore it").Hint("use --engine podman, or an image without it")
	}
	return l.bind(mount{target: volume, source: l.stage.empty()})
}
