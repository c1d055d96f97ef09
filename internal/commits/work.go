package commits

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/change"
	"cordon/internal/change/stored"
	"cordon/internal/git"
)

// Limits on what one box can bring back.
const (
	maxRefs    = 10000
	maxCommits = 10000
	maxSubject = 200
	maxBundle  = 4 << 30
)

// Work is what a box did with git and the host does not have yet.
type Work struct {
	Head    git.Head // the box's HEAD
	Refs    []Ref
	Commits []Commit // newest first, without those that make up stashes
	Paths   []string // what the project's commits touch, sorted
	Swept   []string // of Paths, those where they took up the user's uncommitted edits
	// Unfinished names an operation that was left half done, such as "rebase".
	Unfinished string
	// Problem says why the box may hold commits that are not listed here.
	Problem string
	// Moved says how the host's HEAD has moved since the box last followed it.
	Moved string

	accounted map[string]bool // swept up, or applied already
}

// Empty reports whether nothing would be lost with the box's git layer.
func (w Work) Empty() bool { return len(w.Refs) == 0 && w.Problem == "" }

// Ref is a branch, tag, stash or detached HEAD that the box made or moved.
type Ref struct {
	// Module is "." or a submodule's git directory, such as "modules/lib".
	Module stored.Path `json:"module"`
	// Name is a full ref name, "HEAD", "worktrees/NAME/HEAD" or, for each
	// stash from the oldest on, "refs/stash".
	Name    stored.Path `json:"name"`
	ID      string      `json:"id"`
	Subject string      `json:"subject"` // of the commit
}

// Commit is one new commit.
type Commit struct {
	Module  stored.Path `json:"module"`
	ID      string      `json:"id"`
	Author  string      `json:"author"`
	Subject string      `json:"subject"`
}

const (
	project  = "."
	stashRef = "refs/stash"
	branches = "refs/heads/"
)

// Kind returns "branch", "tag", "stash", "detached" or "ref".
func (r Ref) Kind() string {
	switch name := string(r.Name); {
	case strings.HasPrefix(name, branches):
		return "branch"
	case strings.HasPrefix(name, "refs/tags/"):
		return "tag"
	case name == stashRef:
		return "stash"
	case !strings.HasPrefix(name, "refs/"):
		return "detached"
	}
	return "ref"
}

// Label returns the name by which git's user knows the ref.
func (r Ref) Label() string {
	if r.Name == stashRef {
		return strconv.Quote(r.Subject)
	}
	return strings.TrimPrefix(strings.TrimPrefix(string(r.Name), branches), "refs/tags/")
}

// Where returns a note that names a submodule, or "" for the project.
func Where(module stored.Path) string {
	if module == project {
		return ""
	}
	_, name, _ := strings.Cut(string(module), "modules/")
	return " (in submodule " + name + ")"
}

// Beyond returns the paths in which the commits hold something of the box's
// that a review of the changed files would not show.
func (w Work) Beyond(set *change.Set) []string {
	if len(w.Paths) == 0 {
		return nil
	}
	shown := maps.Clone(w.accounted)
	for _, c := range set.All() {
		shown[c.Path] = true
	}
	return slices.DeleteFunc(slices.Clone(w.Paths), func(path string) bool { return shown[path] })
}

// Short cuts an object name to a length that people read.
func Short(id string) string { return id[:min(len(id), 10)] }

func describe(h git.Head) string {
	if h.Ref == "" {
		return "detached " + Short(h.Commit)
	}
	return strings.TrimPrefix(h.Ref, branches)
}

// movement says how the host got from one HEAD to another.
func movement(from, to git.Head) string {
	switch {
	case from == to || from == git.Head{}:
		return ""
	case from.Ref != to.Ref || from.Ref == "":
		return fmt.Sprintf("the host has switched from %s to %s", describe(from), describe(to))
	case from.Commit == "" || to.Commit == "":
		return fmt.Sprintf("the host's %s has started a new history", describe(to))
	}
	return fmt.Sprintf("the host's %s has moved from %s to %s", describe(to), Short(from.Commit), Short(to.Commit))
}

// Identity is what the git work adds to the digest of a change set.
func (w Work) Identity() []byte {
	if len(w.Refs) == 0 {
		return nil
	}
	b := fmt.Appendf(nil, "cordon-commits 1 %q %s\n", w.Head.Ref, w.Head.Commit)
	for _, ref := range w.Refs {
		b = fmt.Appendf(b, "%q %q %s\n", ref.Module, ref.Name, ref.ID)
	}
	return b
}

type operation struct{ file, name string }

// operations lists the files by which git remembers that it stopped half way. With
// reftable, CHERRY_PICK_HEAD and REVERT_HEAD are refs in the table instead.
func operations() []operation {
	return []operation{
		{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
		{"rebase-apply/next", "rebase"}, {"rebase-merge/head-name", "rebase"},
	}
}

// refName returns the ref that a commit on h moves.
func refName(h git.Head) stored.Path { return stored.Path(cmp.Or(h.Ref, "HEAD")) }
