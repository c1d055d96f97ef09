package carry

import (
	"path"
	"strings"

	"cordon/internal/fsx"
	"cordon/internal/git"
)

// Ignoring says which files stay where they are, beside what .gitignore files say.
type Ignoring struct {
	// Excludes are the texts of the ignore files that rank below every .gitignore.
	Excludes []string `json:"excludes,omitempty"`
	// Send has patterns of ignored files that travel all the same.
	Send []string `json:"send,omitempty"`
	Fold bool     `json:"fold,omitempty"`
}

// rules is the state of those at one place in a walk.
type rules struct {
	ignore, top, send *git.Ignore
	matched           bool // this path or one above it is ignored
	off               bool // nothing is: in a git directory, or beneath what is asked for
}

func (i Ignoring) rules() rules {
	r := rules{top: git.Patterns(nil, i.Fold)}
	for _, text := range i.Excludes {
		r.top = r.top.Push("", []byte(text))
	}
	if r.ignore = r.top; len(i.Send) > 0 {
		r.send = git.Patterns(i.Send, i.Fold)
	}
	return r
}

// at returns the rules at p, an entry of the current folder.
func (r rules) at(p string, isDir bool) rules {
	r.off = r.off || !r.matched && path.Base(p) == ".git" || r.send != nil && r.send.Match(p, isDir)
	r.matched = !r.off && (r.matched || r.ignore.Match(p, isDir))
	return r
}

// shut reports whether nothing at or beneath an ignored path can be asked for.
func (r rules) shut(isDir bool) bool { return r.matched && (!isDir || r.send == nil) }

// enter returns the rules inside a folder, whose layers are given from the top.
func (r rules) enter(at string, layers ...*fsx.Dir) rules {
	if r.matched || r.off {
		return r
	}
	if _, st := topmost(".git", layers); st.Kind != fsx.Absent && st.Kind != fsx.Whiteout {
		r.ignore = r.top // a repository has rules of its own
	}
	if dir, st := topmost(".gitignore", layers); st.Kind == fsx.File {
		content, _ := dir.ReadFile(".gitignore", git.MaxIgnoreFile) // git, too, passes over one that it cannot read
		r.ignore = r.ignore.Push(at, content)
	}
	return r
}

func topmost(name string, layers []*fsx.Dir) (*fsx.Dir, fsx.Stat) {
	for _, dir := range layers {
		if st, _ := dir.Lstat(name); st.Kind != fsx.Absent {
			return dir, st
		}
	}
	return nil, fsx.Stat{}
}

// gitCarries reports whether a path in the host's git directory is sent. The list
// is of what git needs, since hooks, reflogs, FETCH_HEAD and other tools' files
// may hold credentials. worktree names the one that the project is, if any.
func gitCarries(p, worktree string) bool {
	first, rest, _ := strings.Cut(p, "/")
	switch first {
	case "HEAD", "ORIG_HEAD", "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "AUTO_MERGE", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD",
		"config", "config.worktree", "commondir", "gitdir", "index", "packed-refs", "shallow",
		"objects", "refs", "reftable", "info", "rebase-merge", "rebase-apply", "sequencer":
		return true
	case "modules": // each git directory in it is judged by itself
		return true
	case "lfs":
		return rest == "" || rest == "objects" || strings.HasPrefix(rest, "objects/")
	case "logs":
		return rest == "" || rest == "refs" || rest == "refs/stash"
	case "worktrees":
		name, inner, _ := strings.Cut(rest, "/")
		return worktree != "" && (rest == "" || name == worktree && (inner == "" || gitCarries(inner, "")))
	}
	return strings.HasPrefix(first, "sharedindex.") || strings.HasPrefix(first, "BISECT_")
}

// pathSet holds paths beneath a top.
type pathSet map[string]bool

func newPathSet(paths []string) pathSet {
	set := pathSet{}
	for _, p := range paths {
		set[spelling(path.Clean(p))] = true
	}
	return set
}

func (s pathSet) has(p string) bool { return len(s) > 0 && s[spelling(p)] }

// spelling folds a path where the file system may.
func spelling(p string) string {
	if fsx.Portable {
		return strings.ToLower(p)
	}
	return p
}
