package view

import (
	"os"
	"path/filepath"
	"strings"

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
func follow(path string) (trail, bool) {
	t := trail{real: "/", isDir: true}
	for path != "" {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(t.real, name)
		if next == t.real {
			continue
		}
		info, err := os.Lstat(next)
		if err != nil || len(t.links) > maxLinks {
			return t, false
		}
		if info.Mode().Type() != os.ModeSymlink {
			t.real, t.isDir = next, info.IsDir()
			continue
		}
		to, err := os.Readlink(next)
		if err != nil {
			return t, false
		}
		t.links = append(t.links, wire.Mount{Kind: wire.Link, Target: next, Source: to})
		if path = to + "/" + path; filepath.IsAbs(to) {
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

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
