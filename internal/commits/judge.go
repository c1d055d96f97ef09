package commits

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"cordon/internal/change"
	"cordon/internal/fsx"
	"cordon/internal/git"
)

// judge returns why the commits up to tip may not come onto a branch, or "".
// They may if all that they would put there is being applied as files too.
func (p *Plan) judge(onto git.Head, tip string) (reason string, err error) {
	q, newBranch := p.store.quarantine(project), p.request.Branch != ""
	switch head := p.Work.Head; {
	case p.Work.Problem != "":
		return p.Work.Problem, nil
	case p.Work.Unfinished != "":
		return "the box is in the middle of a " + p.Work.Unfinished, nil
	case !newBranch && p.store.hostBusy() != "":
		return "the project is in the middle of a " + p.store.hostBusy(), nil
	case !newBranch && head.Ref != onto.Ref:
		reason = fmt.Sprintf("the box is on %s and the host on %s", describe(head), describe(onto))
	}
	if onto.Commit != "" {
		if forward, err := q.is("merge-base", "--is-ancestor", onto.Commit, tip); !forward {
			p.Mergeable = !newBranch && p.Work.Moved != "" && !p.touchesHeld()
			return cmp.Or(reason, p.Work.Moved, "the box has rewritten commits that the host has"), err
		}
	}
	p.Resettable = !newBranch && !p.touchesHeld()
	if reason != "" {
		return reason, nil
	}
	commits, err := q.commits(project, tip+"\n"+lines("^", []string{onto.Commit}), "--topo-order")
	if err != nil {
		return "", err
	}
	if reason, err = p.judgePaths(commits, onto.Commit, tip); reason != "" || err != nil {
		return reason, err
	}
	if !newBranch && !p.store.indexAllows(onto.Commit, tip) {
		return "you have staged changes to files that they touch", nil
	}
	p.Landing, p.Resettable = commits, false
	return "", nil
}

// touchesHeld also counts a path that is held for what it is, such as a link.
func (p *Plan) touchesHeld() bool {
	return slices.ContainsFunc(p.Work.Paths, p.Files.Set.HeldPath) || slices.ContainsFunc(p.Files.Set.All(), func(c *change.Change) bool {
		_, touched := slices.BinarySearch(p.Work.Paths, c.Path)
		return c.Held && touched
	})
}

func (p *Plan) judgePaths(commits []Commit, from, tip string) (reason string, err error) {
	q := p.store.quarantine(project)
	paths, err := q.touches(commits)
	if err != nil {
		return "", err
	}
	net, err := q.difference(from, tip)
	if err != nil {
		return "", err
	}
	for path := range net {
		paths = append(paths, path) // a merge can bring in what no new commit touches
	}
	chosen, pending, known := p.chosen(), map[string]*change.Change{}, map[string]touched{}
	for _, c := range p.Files.Set.All() {
		pending[c.Path] = c
	}
	for _, t := range p.state.paths {
		known[string(t.Path)] = t
	}
	for _, path := range sorted(paths) {
		entry, changed := net[path]
		c, held := chosen[path], p.Files.Set.HeldPath(path) || pending[path] != nil && pending[path].Held
		switch {
		case held && c == nil:
			return fmt.Sprintf("they touch %s, which is held", path), nil
		case known[path].Swept:
			return fmt.Sprintf("they include your own uncommitted edits to %s", path), nil
		case entry.mode == git.ModeSubmodule:
			return fmt.Sprintf("they move the submodule %s", path), nil
		case c == nil && (pending[path] != nil || changed && (!known[path].Applied || entry.mode == git.ModeLink || p.request.Branch != "")):
			return fmt.Sprintf("they touch %s, which is not among the files applied", path), nil
		case held || entry.mode == git.ModeLink:
			// What makes these safe is their content, so it must be the same.
			if !changed || !p.isReviewed(c, entry) {
				return fmt.Sprintf("their %s differs from the one applied", path), nil
			}
		}
	}
	return "", nil
}

func (p *Plan) isReviewed(c *change.Change, entry treeEntry) bool {
	content, err := p.Files.Set.OpenNew(c)
	if content == nil {
		return err == nil && entry.mode == 0
	}
	defer content.Close()
	return p.isEntry(content, c.New.Kind, entry)
}

func (p *Plan) isEntry(content *fsx.Content, kind fsx.Kind, entry treeEntry) bool {
	if entry.mode == 0 || (entry.mode == git.ModeLink) != (kind == fsx.Link) {
		return false
	}
	cmd := p.store.quarantine(project).command("hash-object", "--stdin", "--no-filters")
	cmd.Stdin = content.Reader()
	id, err := git.Output(cmd)
	return err == nil && string(bytes.TrimSpace(id)) == entry.id
}

// treeEntry is a file in a commit. Its zero value is a missing one.
type treeEntry struct {
	mode uint32
	id   string
}

func parseEntry(mode, id string) (e treeEntry) {
	if _, _ = fmt.Sscanf(mode, "%o", &e.mode); e.mode != 0 {
		e.id = id
	}
	return e
}

// tree returns a commit, or the empty tree in place of none.
func (g hostGit) tree(commit string) (string, error) {
	if commit != "" {
		return commit, nil
	}
	return g.run("hash-object", "-t", "tree", "--stdin")
}

// difference returns the entries of to that differ from those of from.
func (g hostGit) difference(from, to string) (map[string]treeEntry, error) {
	from, err := g.tree(from)
	if err != nil {
		return nil, err
	}
	out, err := g.run("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to)
	entries := map[string]treeEntry{}
	for fields := splitNul(out); len(fields) > 1; fields = fields[2:] {
		if raw := strings.Fields(fields[0]); len(raw) == 5 {
			entries[fields[1]] = parseEntry(raw[1], raw[3])
		}
	}
	return entries, err
}

// carryIndex takes an index from one commit to another, and keeps what is
// staged in other files. It fails if something is staged in the same ones.
func (g hostGit) carryIndex(from, to string) error {
	from, err := g.tree(from)
	if err == nil {
		to, err = g.tree(to)
	}
	if err == nil {
		_, err = g.run("read-tree", "-m", "-i", from, to)
	}
	return err
}

// indexAllows tries carryIndex on a copy.
func (s *Store) indexAllows(from, to string) bool {
	q, index, err := s.scratchIndex(true)
	defer os.Remove(index)
	return err == nil && q.carryIndex(from, to) == nil
}
