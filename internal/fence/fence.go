// Package fence finds what a box that writes through to its project must leave
// alone: git's hooks and configuration, and the held paths.
//
// The project is walked once. From then on a watcher says where to look, so that
// a survey costs as much as there are changes and held paths. Directories that
// git ignores are passed over: they are full of other people's held paths, and a
// build must be able to remove them.
package fence

import (
	"errors"
	"maps"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"cordon/internal/fsx"
	"cordon/internal/git"
	"cordon/internal/sys/unix"
	"cordon/internal/watch"
)

const (
	// linkDepth is how far beneath a held directory a link is looked for. It
	// reaches .claude/hooks/NAME.
	linkDepth = 2
	// drainPatience bounds the wait for the watcher's walk of a small tree.
	drainPatience = 10 * time.Second
)

// Config describes a project. Its paths are absolute and free of links.
type Config struct {
	Root string
	Repo *git.Repo // nil without git
	// Held says why a path, relative to Root, is held, or returns "".
	Held func(path string, isDir bool) string
}

// Fence follows one project. It is not for concurrent use.
type Fence struct {
	Config
	watcher *watch.Watcher
	// found has the topmost held paths and the links just beneath them, each
	// with its reason. They are relative to Root.
	found map[string]string
	// ignores has the rules in force in some directories, during one survey.
	ignores map[string]*git.Ignore
}

// New walks the project, and watches it until Close.
func New(c Config) *Fence {
	f := &Fence{Config: c, watcher: watch.Start(time.Now().UnixNano(), c.Root), found: map[string]string{}}
	f.walk(".", -1)
	return f
}

// Close stops the watching.
func (f *Fence) Close() { f.watcher.Close() }

// catchUp takes in what has changed, and reports whether that is known in full.
// If not, the top of the project is up to date, and the rest will follow.
func (f *Fence) catchUp() (sure bool) {
	f.ignores = nil
	began := time.Now().UnixNano()
	news := f.watcher.Drain(drainPatience)
	for _, changed := range news.Paths {
		if p, ok := strings.CutPrefix(changed, f.Root+"/"); ok {
			f.consider(p)
		}
	}
	// Without watches, a small project has just been walked.
	if sure = news.Complete || news.Until >= began; !sure {
		f.walk(".", 2)
	}
	maps.DeleteFunc(f.found, func(p, _ string) bool { return !exists(f.Root + "/" + p) })
	return sure
}

// consider looks at one path as the walk would, if it came that far.
func (f *Fence) consider(p string) {
	rules := path.Base(p) == ".gitignore"
	if strings.HasPrefix(p, ".git/") || !rules && f.Held(p, true) == "" && f.Held(p, false) == "" {
		return
	}
	names := strings.Split(p, "/")
	for i := range names {
		at := path.Join(names[:i+1]...)
		info, err := os.Lstat(f.Root + "/" + at)
		if err != nil {
			return
		}
		if reason := f.Held(at, info.IsDir()); reason != "" {
			_, known := f.found[at]
			if f.found[at] = reason; !known || len(names)-1-i <= linkDepth {
				f.findLinks(at, reason, linkDepth)
			}
			return
		}
		if i < len(names)-1 && (!info.IsDir() || len(names)-1-i > f.reach(at, len(names))) {
			return
		}
	}
	if rules { // which may have brought a directory into view
		f.walk(path.Dir(p), -1)
	}
}

// reach returns how many levels beneath dir are to be looked at, out of depth.
func (f *Fence) reach(dir string, depth int) int {
	switch name := path.Base(dir); {
	case name == "node_modules":
		return 0
	case !f.rulesIn(path.Dir(dir)).Match(dir, true):
		return depth
	case name[0] == '.' && depth != 0:
		return 1 // for the likes of .cargo/config.toml
	}
	return 0
}

// walk looks at so many levels beneath dir, or at all if depth is negative.
func (f *Fence) walk(dir string, depth int) {
	if depth == 0 {
		return
	}
	for _, e := range list(f.Root + "/" + dir) {
		p := path.Join(dir, e.Name())
		if reason := f.Held(p, e.IsDir()); reason != "" {
			f.found[p] = reason
			f.findLinks(p, reason, linkDepth)
		} else if e.IsDir() {
			f.walk(p, f.reach(p, depth-1))
		}
	}
}

func (f *Fence) findLinks(dir, reason string, depth int) {
	if depth == 0 || path.Base(dir) == ".git" {
		return
	}
	for _, e := range list(f.Root + "/" + dir) {
		if p := dir + "/" + e.Name(); e.Type() == os.ModeSymlink {
			f.found[p] = reason
		} else if e.IsDir() {
			f.findLinks(p, reason, depth-1)
		}
	}
}

func (f *Fence) rulesIn(dir string) *git.Ignore {
	rules, ok := f.ignores[dir]
	if ok {
		return rules
	}
	if dir == "." {
		rules, f.ignores = git.Excludes(f.Repo), map[string]*git.Ignore{}
	} else {
		rules = f.rulesIn(path.Dir(dir))
	}
	content, _ := fsx.ReadRegular(f.Root+"/"+dir+"/.gitignore", fsx.NoFollow, git.MaxIgnoreFile)
	rules = rules.Push(dir, content)
	f.ignores[dir] = rules
	return rules
}

// list returns nothing for what is not itself a directory.
func list(dir string) []os.DirEntry {
	d, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	defer d.Close()
	entries, _ := d.ReadDir(-1)
	return entries
}

// exists gives the benefit of the doubt, since a box can close a directory.
func exists(p string) bool {
	_, err := os.Lstat(p)
	return !errors.Is(err, os.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}
