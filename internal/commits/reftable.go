package commits

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fsx"
	"cordon/internal/git"
)

// reftableScript prints the box's refs in the layout of packed-refs, and then
// what else the layer's files would tell.
const reftableScript = `set -e
[ "$2" = . ] || export GIT_DIR="$1"
git for-each-ref --format='%(objectname) %(refname)'
if ref=$(git symbolic-ref -q HEAD); then echo "head ref: $ref"; else echo "head $(git rev-parse HEAD)"; fi
if git rev-parse -q --verify refs/stash >/dev/null; then git log -g --format='stash %H' refs/stash --; fi
git log -g -1 --grep-reflog='^commit' --format='committed %H' HEAD -- 2>/dev/null || :
for ref in CHERRY_PICK_HEAD REVERT_HEAD MERGE_AUTOSTASH; do echo "$ref $(git rev-parse -q --verify $ref)"; done
for tree in "$1"/worktrees/*; do
	GIT_DIR=$tree git symbolic-ref -q HEAD >/dev/null 2>&1 || echo "worktree ${tree##*/} $(GIT_DIR=$tree git rev-parse HEAD 2>/dev/null)"
done
`

// readReftable asks git in the sandbox for refs that are not kept in files.
func (c *collector) readReftable() error {
	if !c.reftable {
		return nil
	}
	var out strings.Builder
	if err := inSandbox(c.sandbox, reftableScript, "", &out, maxRefFile, c.host.repo.Common, string(c.module)); err != nil {
		return err
	}
	c.packed = parseRefs(out.String())
	for line := range strings.Lines(out.String()) {
		switch kind, value, _ := strings.Cut(strings.TrimSpace(line), " "); {
		case kind == "head":
			c.rawHead = value
		case kind == "stash" && git.IsID(value):
			c.stashes = slices.Insert(c.stashes, 0, value)
		case kind == "MERGE_AUTOSTASH" && git.IsID(value):
			c.stashes = append(c.stashes, value)
		case strings.HasSuffix(kind, "_HEAD") && git.IsID(value) && c.module == project:
			c.noteUnfinished(kind, value)
		case kind == "committed":
			c.committed = true
		case kind == "worktree":
			name, id, _ := strings.Cut(value, " ")
			if git.IsID(id) && git.IsRef("refs/"+name) && c.host.repo.Dir != c.host.repo.Common+"/worktrees/"+name {
				c.packed["worktrees/"+name+"/HEAD"] = id
			}
		}
	}
	return nil
}

// noteUnfinished takes a ref such as REVERT_HEAD for the box's, unless it only
// shows through from the host.
func (c *collector) noteUnfinished(ref, id string) {
	for _, op := range operations() {
		if op.file != ref {
			continue
		}
		if onHost, _ := c.host.lookUp([]string{ref}, ""); onHost[ref] != id {
			c.layer.unfinished = cmp.Or(c.layer.unfinished, op.name)
		}
	}
}

// writeReftable writes all refs, the host's too, since one list of tables
// hides the other. A linked worktree has a second reftable for its HEAD.
func (s *Store) writeReftable(r restored) error {
	all, err := s.host(project).refs()
	if err != nil {
		return err
	}
	delete(all, stashRef)
	// A ref cannot exist beside one that has it for a directory.
	for own := range r.refs {
		maps.DeleteFunc(all, func(name, _ string) bool { return clash(name, own) })
	}
	maps.Copy(all, r.refs)
	if err := s.addReftable(".", restored{refs: all, stashes: r.stashes, head: r.head}); err != nil || s.worktree() == "." {
		return err
	}
	return s.addReftable(s.worktree(), restored{head: r.head})
}

func clash(a, b string) bool {
	return strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b+"/", a+"/")
}

// addReftable has git make the tables in a scratch repository.
func (s *Store) addReftable(dir string, r restored) error {
	scratch := s.Dir + "/scratch"
	if err := cmp.Or(fsx.RemoveAll(scratch), os.MkdirAll(scratch, 0o700)); err != nil {
		return err
	}
	defer func() { _ = fsx.RemoveAll(scratch) }()
	g := s.quarantine(project)
	g.repo = &git.Repo{Dir: scratch, Common: scratch}
	steps := [][]string{{"", "init", "--bare", "--template=", "--ref-format=reftable", "--object-format=" + s.Repo.ObjectFormat()}}
	var updates strings.Builder
	for name, id := range r.refs {
		updates.WriteString("create " + name + " " + id + "\n")
	}
	steps = append(steps, []string{updates.String(), "update-ref", "--stdin"})
	for _, stash := range r.stashes {
		steps = append(steps, []string{"", "update-ref", "--create-reflog", "-m", cmp.Or(stash.Subject, "stash"), stashRef, stash.ID})
	}
	if r.head.Ref != "" {
		steps = append(steps, []string{"", "symbolic-ref", "HEAD", r.head.Ref})
	} else {
		steps = append(steps, []string{"", "update-ref", "--no-deref", "HEAD", r.head.Commit})
	}
	for _, step := range steps {
		if _, err := g.feed(step[0], step[1:]...); err != nil {
			return err
		}
	}
	for _, file := range filesIn(scratch+"/reftable", "", "") {
		if err := s.layer().addFile(path.Join(dir, "reftable", filepath.Base(file)), file); err != nil {
			return err
		}
	}
	return nil
}
