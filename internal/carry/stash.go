package carry

import (
	"os"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/git"
)

// checkStash refuses a repository whose stash holds an untracked file that is hidden
// or ignored, as `git stash --all` leaves one. It would go with the other objects.
func (s *scanner) checkStash(r *git.Repo, top spot) error {
	if _, err := os.Lstat(r.Common + "/logs/refs/stash"); err != nil && !r.UsesReftable() {
		return nil //nolint:nilerr // it has no stash
	}
	stashes, err := git.Output(r.Command("rev-list", "--walk-reflogs", "--parents", "--ignore-missing", "refs/stash", "--"))
	var untracked []byte
	for line := range strings.Lines(string(stashes)) {
		if ids := strings.Fields(line); len(ids) > 3 && err == nil {
			var names []byte
			names, err = git.Output(r.Command("ls-tree", "-r", "-z", "--name-only", "--full-tree", ids[3]))
			untracked = append(untracked, names...)
		}
	}
	if err != nil {
		return fault.New("cannot tell whether the stash of %+q holds ignored files: %w", r.Top, err).Hint("install git, or empty the stash")
	}
	for name := range strings.FieldsFuncSeq(string(untracked), func(r rune) bool { return r == 0 }) {
		if withheld(top.lower, top.path, name, top.host, s.hidden) {
			return fault.Usage("git's stash holds %+q, which is hidden or ignored and would go along with the history", join(top.path, name)).
				Hint("pop or drop that stash and run `git gc --prune=now`; an ignored file can be allowed with --send")
		}
	}
	return nil
}

// withheld reports whether an untracked file at rest, beneath the folder at, would stay here.
func withheld(dir *fsx.Dir, at, rest string, r rules, hidden pathSet) bool {
	name, rest, isDir := strings.Cut(rest, "/")
	path := join(at, name)
	if r = r.enter(at, dir).at(path, isDir); hidden.has(path) || !isDir {
		return hidden.has(path) || r.matched
	}
	sub, _ := dir.Sub(name)
	defer sub.Close()
	return withheld(sub, path, rest, r, hidden)
}
