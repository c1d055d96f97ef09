package change

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fsx"
	"cordon/internal/wire"
)

// maxHops is how many links the kernel follows in one path.
const maxHops = 40

const holdsHeld = "replaces a directory with a held path in it"

// flag marks the changes that are held or refused.
func (set *Set) flag() {
	if len(set.Changes) == 0 || wire.HoldOff {
		return
	}
	set.learnHeld()
	gitDirs := set.store.gitDirs()
	for _, c := range set.Changes {
		c.Reason = c.node.refused
		if posesAsGit(c.Path) {
			c.Reason = "some file systems read this name as .git"
		}
		for _, dir := range gitDirs {
			if mayBeWithin(c.Path, dir) || mayBeWithin(dir, c.Path) && c.New.Kind != fsx.Directory {
				c.Reason = "the project's own git directory"
			}
		}
		if c.Refused = c.Reason != ""; !c.Refused {
			c.Reason = set.heldReason(c)
		}
		c.Held = c.Reason != ""
	}
	// A file cannot replace a directory from which a held path has yet to go.
	for _, c := range set.Changes {
		for n := c.node.parent; c.Held && n != nil; n = n.parent {
			if above := n.change; above != nil && !above.Held && isLeaf(above.New.Kind) {
				above.Held, above.Reason = true, holdsHeld
			}
		}
	}
}

// gitDirs returns the paths in the project that its git directories have,
// other than the usual one.
func (s *Store) gitDirs() (dirs []string) {
	if s.cfg.Repo == nil {
		return nil
	}
	for _, dir := range []string{s.cfg.Repo.Dir, s.cfg.Repo.Common} {
		if rel, err := filepath.Rel(s.cfg.Project, dir); err == nil && filepath.IsLocal(rel) {
			dirs = append(dirs, rel)
		}
	}
	return dirs
}

// HeldPath reports whether a file at p would be held, changed or not.
func (set *Set) HeldPath(p string) bool {
	set.learnHeld()
	return set.heldPath(p, false) != ""
}

func (set *Set) learnHeld() {
	if set.holder == nil {
		set.holder, set.potent = newHolder(set.store.cfg.Hold), set.store.potentPaths()
		set.findAliases(".", 1)
	}
}

// heldPath returns why p is held whatever it holds, or "".
func (set *Set) heldPath(p string, isDir bool) string {
	if reason := set.holder.reason(p, isDir); reason != "" {
		return reason
	}
	if i := slices.IndexFunc(set.potent, func(at potent) bool { return mayBeWithin(p, at.path) }); i >= 0 {
		return set.potent[i].reason
	}
	for _, a := range set.aliases {
		if mayBeWithin(p, a.target) {
			if reason := set.holder.reason(a.link+canonical(p)[len(canonical(a.target)):], isDir); reason != "" {
				return reason + ", through the link " + a.link
			}
		}
	}
	return ""
}

func (set *Set) heldReason(c *Change) string {
	if reason := set.heldPath(c.Path, c.New.Kind == fsx.Directory); reason != "" {
		return reason
	}
	if c.New.Kind == fsx.Link {
		if reason := set.holder.match(c.Path, true); reason != "" {
			return reason
		}
		if i := slices.IndexFunc(set.potent, func(at potent) bool { return mayBeWithin(at.path, c.Path) }); i >= 0 {
			return set.potent[i].reason
		}
		return set.linkReason(c.Path)
	}
	// Git takes any directory with these names in it for a bare repository,
	// and obeys its configuration as soon as a shell prompt asks about it.
	if dir, name := path.Split(c.Path); slices.Contains([]string{canonical("HEAD"), "config", "commondir"}, canonical(name)) {
		if set.exists(dir+"HEAD") && (set.exists(dir+"objects") || set.exists(dir+"commondir")) {
			return "part of a bare repository, whose settings git runs"
		}
	}
	return ""
}

func (set *Set) exists(p string) bool {
	upper, _ := set.upper.Lstat(p)
	host, _ := set.host.Lstat(p)
	return host.Kind != fsx.Absent || upper.Kind != fsx.Absent && upper.Kind != fsx.Whiteout
}

// alias is a link near the top of the host's tree, with a held name, that makes
// another path of the project as potent as that name.
type alias struct{ link, target string }

// aliasDepth reaches .claude/hooks/NAME, and stays out of the checkouts and
// caches that some held directories have further down.
const aliasDepth = 3

func (set *Set) findAliases(dir string, depth int) {
	entries, _ := set.host.List(dir)
	for _, e := range entries {
		p := join(dir, e.Name)
		if e.Regular || e.IsDir && (depth == aliasDepth || p == ".git") || set.holder.match(p, true) == "" {
			continue
		}
		if e.IsDir {
			set.findAliases(p, depth+1)
		} else if target, ok := set.resolve(p, set.host, set.host); ok && target != p && target != "." {
			set.aliases = append(set.aliases, alias{p, target})
		}
	}
}

// linkReason returns why the box's link at p is held, or "". Other links on
// its way may or may not be applied with it, so both cases must be harmless.
func (set *Set) linkReason(p string) string {
	for _, first := range []*fsx.Tree{set.upper, set.host} {
		target, inside := set.resolve(p, set.upper, first)
		if !inside {
			return "a link that points out of the project"
		}
		if top, _, _ := strings.Cut(target, "/"); fold(top) == ".git" {
			return "a link into the git directory"
		}
	}
	return ""
}

// resolve follows the link that tree has at p. Further on, it prefers a link in
// first to one in the other tree. It fails on a path that leaves the project,
// and on a ".." after a name, whose meaning a later link could change.
func (set *Set) resolve(p string, tree, first *fsx.Tree) (target string, inside bool) {
	at, rest := path.Dir(p), []string{path.Base(p)}
	climbing := false // nothing but ".." has been met in the current link
	for hops := 0; len(rest) > 0 && hops <= maxHops; {
		name := rest[0]
		rest = rest[1:]
		switch {
		case name == "" || name == ".":
			continue
		case name == ".." && (at == "." || !climbing):
			return "", false
		case name == "..":
			at = path.Dir(at)
			continue
		}
		next := join(at, name)
		link, isLink := set.readlink(next, tree)
		tree = first
		if climbing = isLink; !isLink {
			at = next
			continue
		}
		if hops++; path.IsAbs(link) {
			if !within(link, set.store.cfg.Project) {
				return "", false
			}
			at, link = ".", link[len(set.store.cfg.Project):]
		}
		if slices.Contains(rest, "..") {
			return "", false
		}
		rest = append(strings.Split(link, "/"), rest...)
	}
	return at, true // a loop leads nowhere
}

func (set *Set) readlink(p string, first *fsx.Tree) (string, bool) {
	for _, tree := range []*fsx.Tree{first, set.upper, set.host} {
		if dir, name, err := tree.Parent(p); err == nil {
			if target, err := dir.Readlink(name); err == nil {
				return target, true
			}
		}
	}
	return "", false
}
