package commits

import (
	"fmt"
	"strings"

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
