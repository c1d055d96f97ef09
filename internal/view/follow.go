package view

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// maxLinks is how many links the kernel follows in one path.
const maxLinks = 40

// trail is a path resolved, with the links that were met on the way.
type trail struct {
	real  string
	isDir bool
	links []wire.Mount
}

// follow resolves an absolute path, and reports whether anything is there.
func follow(path string) (trail, bool) { return lookups{}.follow(path) }

// lookups remembers what is at each path, since those of one view share most of
// their steps.
type lookups map[string]lookup

type lookup struct {
	found, isDir bool
	leadsTo      string // if it is a link
	real         string // otherwise: the path as its volume spells it
}

// spelled makes paths comparable as text on a volume that takes ~/.SSH for ~/.ssh.
// A test puts in such a volume.
var spelled = sys.Spelled

func (known lookups) at(path string) lookup {
	l, ok := known[path]
	if ok {
		return l
	}
	var st unix.Stat_t
	err := unix.Lstat(path, &st)
	for errors.Is(err, unix.EINTR) {
		err = unix.Lstat(path, &st)
	}
	if err == nil && st.Mode&unix.S_IFMT == unix.S_IFLNK {
		l.leadsTo, err = os.Readlink(path)
	} else if err == nil {
		l.real = spelled(path)
	}
	l.found, l.isDir = err == nil, st.Mode&unix.S_IFMT == unix.S_IFDIR
	known[path] = l
	return l
}

func (known lookups) follow(path string) (trail, bool) {
	t := trail{real: "/", isDir: true}
	for path != "" {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(t.real, name)
		if next == t.real {
			continue
		}
		l := known.at(next)
		if !l.found || len(t.links) > maxLinks {
			return t, false
		}
		if l.leadsTo == "" {
			t.real, t.isDir = l.real, l.isDir
			continue
		}
		t.links = append(t.links, wire.Mount{Kind: wire.Link, Target: next, Source: l.leadsTo})
		if path = l.leadsTo + "/" + path; filepath.IsAbs(l.leadsTo) {
			t.real = "/"
		}
	}
	return t, true
}

// retrace gives the box those links of a trail that it does not see already,
// so that the path works there as it was spelled.
func (b *builder) retrace(why string, t trail) {
	for _, link := range t.links {
		if key := "link " + link.Target; !b.visited[key] && !b.visible(link.Target) {
			b.visited[key] = true
			b.add(why, link, "")
		}
	}
}

// locateSecrets adds the real place of each secret whose folder is reached through a
// link, as all of /etc is on macOS. The view shows a folder only at its real path.
func (b *builder) locateSecrets() {
	for _, path := range b.secrets {
		dir := filepath.Dir(path)
		if t, ok := b.follow(dir); ok && t.real != dir && !slices.Contains(b.Policy.Read, path) {
			b.secrets = append(b.secrets, filepath.Join(t.real, filepath.Base(path)))
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
