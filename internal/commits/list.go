package commits

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/change/stored"
	"cordon/internal/fsx"
	"cordon/internal/git"
)

// list adds refs to the record, with their new commits and what those touch.
func (c *collector) list(refs []Ref, next *record) error {
	if len(refs) == 0 {
		return nil
	}
	q := c.quarantine
	peeled, err := q.lookUp(ids(refs), "^{commit}")
	if err != nil {
		return err
	}
	tips, err := q.commits(c.module, lines("", ids(refs)), "--no-walk")
	if err != nil {
		return err
	}
	subjects := map[string]string{}
	for _, tip := range tips {
		subjects[tip.ID] = tip.Subject
	}
	var revisions strings.Builder
	for _, ref := range refs {
		ref.Subject = subjects[peeled[ref.ID]]
		if next.Refs = append(next.Refs, ref); ref.Name != stashRef {
			revisions.WriteString(ref.ID + "\n")
		}
	}
	if revisions.Len() == 0 {
		return nil
	}
	// What an earlier apply left under refs/cordon is not the user's yet.
	for name, id := range c.hostRefs {
		if !strings.HasPrefix(name, "refs/cordon") {
			revisions.WriteString("^" + id + "\n")
		}
	}
	commits, err := q.commits(c.module, revisions.String()+lines("^", c.hostHeads()), "--topo-order")
	if err != nil {
		return err
	}
	if next.Commits = append(next.Commits, commits...); c.module == project {
		next.paths, err = c.touched(commits)
	}
	return err
}

// commits lists the commits that revisions, one a line, select.
func (g hostGit) commits(module stored.Path, revisions, order string) ([]Commit, error) {
	cut := "%<(" + strconv.Itoa(maxSubject) + ",trunc)"
	out, err := g.feed(revisions, "rev-list", "--max-count="+strconv.Itoa(maxCommits+1), order, "--stdin", "--encoding=UTF-8", "--format=%x00%H%x00"+cut+"%an%x00"+cut+"%s%x00")
	fields := strings.Split(out, "\x00")
	clean := func(s string) string { return strings.ToValidUTF8(strings.TrimSpace(s), "\ufffd") }
	var list []Commit
	for ; len(fields) > 4; fields = fields[4:] {
		list = append(list, Commit{Module: module, ID: fields[1], Author: clean(fields[2]), Subject: clean(fields[3])})
	}
	if len(list) > maxCommits {
		return nil, fmt.Errorf("it has more than %d new commits", maxCommits)
	}
	return list, err
}

// touches returns the sorted paths that the commits change. For a merge those
// are the paths where it differs from every parent.
func (g hostGit) touches(commits []Commit) ([]string, error) {
	if len(commits) == 0 {
		return nil, nil
	}
	var input strings.Builder
	for _, commit := range commits {
		input.WriteString(commit.ID + "\n")
	}
	out, err := g.feed(input.String(), "diff-tree", "--stdin", "-r", "-z", "-c", "--root", "--name-only", "--no-commit-id", "--no-renames", "--ignore-submodules=none")
	return sorted(splitNul(out)), err
}

// sorted sorts list and drops what repeats.
func sorted[T cmp.Ordered](list []T) []T {
	slices.Sort(list)
	return slices.Compact(list)
}

// touched lists the commits' paths. Where the user has uncommitted edits in a
// path that a new commit touches, the commit has swept them up.
func (c *collector) touched(commits []Commit) ([]touched, error) {
	paths, err := c.quarantine.touches(commits)
	if err != nil {
		return nil, err
	}
	before := map[string]touched{}
	for _, t := range c.paths {
		before[string(t.Path)] = t
	}
	old := map[string]bool{}
	for _, commit := range c.Commits {
		old[commit.ID] = true
	}
	anew, err := c.quarantine.touches(slices.DeleteFunc(slices.Clone(commits), func(commit Commit) bool { return old[commit.ID] }))
	if err != nil {
		return nil, err
	}
	dirty, err := c.host.dirty(anew)
	list := make([]touched, len(paths))
	for i, p := range paths {
		t := before[p]
		if _, changed := slices.BinarySearch(anew, p); changed {
			t.Applied = false // what was applied is not this commit's file
			t.Swept = t.Swept || dirty[p] && t.Left != c.host.stamp(p)
		}
		t.Path = stored.Path(p)
		list[i] = t
	}
	return list, err
}

// stamp returns a number, never 0, that changes when a file of the work tree does.
func (g hostGit) stamp(path string) int64 {
	st, _ := fsx.Lstat(g.repo.Top + "/" + path)
	return cmp.Or(st.Ctime, -1)
}

// dirty reports which paths differ, in the host's work tree or index, from its
// HEAD. It may report other paths too.
func (g hostGit) dirty(paths []string) (map[string]bool, error) {
	dirty := map[string]bool{}
	// Few paths are quicker to name, and many to find by one walk.
	args := []string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty"}
	if len(paths) == 0 {
		return dirty, nil
	} else if len(paths) <= 200 {
		args = slices.Concat(args, []string{"--"}, paths)
	}
	out, err := g.run(args...)
	for _, entry := range splitNul(out) {
		dirty[entry[min(3, len(entry)):]] = true
	}
	return dirty, err
}

// Log writes the box's commits and stashes with their patches, as git shows
// them. The text is the box's, and unsafe on a terminal.
func (s *Store) Log(w Work, out io.Writer) error {
	for _, module := range (&record{Refs: w.Refs}).modules() {
		var list, stashes []string
		for _, c := range w.Commits {
			if c.Module == module {
				list = append(list, c.ID)
			}
		}
		for _, ref := range w.Refs {
			if ref.Module == module && ref.Name == stashRef {
				stashes = append(stashes, ref.ID)
			}
		}
		q := s.quarantine(module)
		untracked, err := q.lookUp(stashes, "^3") // where a stash keeps untracked files
		if err != nil {
			return err
		}
		for _, id := range stashes {
			list = append(list, id, untracked[id])
		}
		if len(list) == 0 {
			continue
		}
		cmd := q.command("log", "--no-walk=unsorted", "--stdin", "--patch", "--root", "--no-color", "--no-decorate",
			"--pretty=medium", "--ignore-submodules=none", "--submodule=short", "--diff-merges=first-parent")
		cmd.Stdin, cmd.Stdout = strings.NewReader(lines("", list)), out
		if _, err := git.Output(cmd); err != nil {
			return err
		}
	}
	return nil
}
