package commits

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/change/stored"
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
func (g hostGit) touches(commits []string) ([]string, error) {
	if len(commits) == 0 {
		return nil, nil
	}
	out, err := g.feed(lines("", commits), "diff-tree", "--stdin", "-r", "-z", "-c", "--root", "--name-only", "--no-commit-id", "--no-renames", "--ignore-submodules=none")
	paths := splitNul(out)
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// touched lists the commits' paths. Where the user has uncommitted edits in a
// path that is new to the list, the commit has swept them up.
func (c *collector) touched(commits []Commit) ([]touched, error) {
	var names []string
	for _, commit := range commits {
		names = append(names, commit.ID)
	}
	paths, err := c.quarantine.touches(names)
	if err != nil {
		return nil, err
	}
	before := map[string]touched{}
	for _, t := range c.paths {
		before[string(t.Path)] = t
	}
	dirty, err := c.host.dirty(slices.DeleteFunc(slices.Clone(paths), func(p string) bool { return before[p].Path != "" }))
	list := make([]touched, len(paths))
	for i, p := range paths {
		list[i] = touched{Path: stored.Path(p), Swept: dirty[p] || before[p].Swept, Applied: before[p].Applied}
	}
	return list, err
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
