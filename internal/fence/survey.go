package fence

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/sys"
)

// MostPaths bounds a Survey's Fixed, each of which costs a mount.
const MostPaths = 4000

const (
	gitHook     = "a git hook"
	gitSettings = "settings that the host's git reads"
)

// Survey is what has to be guarded at one moment. Its paths are absolute.
type Survey struct {
	// Fixed has the paths that are to be read-only, each with the reason. None
	// lies beneath another.
	Fixed map[string]string
	// Pinned are directories that must keep their places, parents first.
	Pinned []string
	// Sure is false if a recent change deep in a large project may be missing.
	Sure bool
}

// Survey returns what is there now.
func (f *Fence) Survey() (Survey, error) {
	s := surveyor{Config: f.Config, fixed: map[string]string{}, pinned: map[string]bool{}}
	sure := f.catchUp()
	if f.Repo != nil {
		s.repository(f.Repo)
	}
	for _, p := range slices.Sorted(maps.Keys(f.found)) {
		at := f.Root + "/" + p
		switch dir := filepath.Dir(at); {
		case filepath.Base(p) == ".git":
			s.dotGit(at, f.found[p])
		case strings.HasPrefix(filepath.Base(dir), "."): // the likes of .github
			s.fix(at, f.found[p], filepath.Dir(dir))
		default:
			s.fix(at, f.found[p], dir)
		}
	}
	covered := func(p string) bool {
		for p = filepath.Dir(p); p != "/"; p = filepath.Dir(p) {
			if s.fixed[p] != "" {
				return true
			}
		}
		return false
	}
	maps.DeleteFunc(s.fixed, func(p, _ string) bool { return covered(p) })
	if len(s.fixed) > MostPaths {
		return Survey{}, fault.New("the project has %d held paths, and a box can guard %d", len(s.fixed), MostPaths).
			Hint("have git ignore the directories that hold other people's code, then end the box with `cordon down`")
	}
	return Survey{s.fixed, slices.Sorted(maps.Keys(s.pinned)), sure}, nil
}

type surveyor struct {
	Config
	fixed  map[string]string
	pinned map[string]bool
}

// dotGit guards a repository and leaves it usable. A .git that git would not
// take for one is held like any other path.
func (s *surveyor) dotGit(at, reason string) {
	top := filepath.Dir(at)
	isRepo := top == s.Root && s.Repo != nil
	if !isRepo {
		if repo, _ := git.Discover(top); repo != nil && repo.Top == top {
			s.repository(repo)
			isRepo = true
		}
	}
	if info, err := os.Lstat(at); err == nil && (!isRepo || !info.IsDir()) {
		s.fixed[at] = reason
	}
}

func (s *surveyor) repository(r *git.Repo) {
	configs, hooks := r.Potent()
	for _, dir := range r.Dirs() {
		configs = append(configs, dir+"/config", dir+"/config.worktree", dir+"/commondir", dir+"/info/attributes")
		hooks = append(hooks, dir+"/hooks")
	}
	fix := func(p, reason string) {
		if beneath(p, r.Top) {
			s.fix(p, reason, r.Top)
		} else {
			s.fix(p, reason, "/")
		}
	}
	for _, p := range slices.Compact(slices.Sorted(slices.Values(configs))) {
		fix(filepath.Clean(p), gitSettings)
	}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(hooks))) {
		fix(filepath.Clean(dir), gitHook)
		for _, hook := range list(dir + "/.") {
			if hook.Type() == os.ModeSymlink {
				fix(filepath.Join(dir, hook.Name()), gitHook)
			}
		}
	}
}

// fix adds p and what it leads to, and pins the directories from top down to p.
func (s *surveyor) fix(p, reason, top string) {
	if !exists(p) {
		return
	}
	target, err := sys.Resolve(p)
	if err == nil && s.writable(target) {
		s.fixed[target] = reason
	}
	if target != p { // the link itself, or what cannot be looked at
		if dir, err := sys.Resolve(filepath.Dir(p)); err == nil {
			p = filepath.Join(dir, filepath.Base(p))
		}
		if s.writable(p) {
			s.fixed[p] = reason
		}
	}
	for dir := filepath.Dir(p); beneath(dir, top) && s.writable(dir); dir = filepath.Dir(dir) {
		s.pinned[dir] = true
	}
}

// writable reports whether p is a proper part of what the box may write to.
func (s *surveyor) writable(p string) bool {
	return beneath(p, s.Root) || s.Repo != nil && beneath(p, s.Repo.Common) && !beneath(s.Root+"/", p)
}

func beneath(p, dir string) bool { return strings.HasPrefix(p, strings.TrimSuffix(dir, "/")+"/") }

// IsGits reports whether a reason in a Survey is that git runs or obeys the path.
func IsGits(reason string) bool { return reason == gitHook || reason == gitSettings }
