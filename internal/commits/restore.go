package commits

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fsx"
	"cordon/internal/git"
)

// restored is the refs that a rebuilt layer holds.
type restored struct {
	refs    map[string]string
	stashes []Ref // the host's and then the box's, oldest first; none if the box has none
	head    git.Head
	ownHead bool // head is the box's choice, not the host's
}

func (s *Store) refsToRestore(st *state) restored {
	r := restored{refs: map[string]string{}, head: st.head(st.host), ownHead: st.Head != nil}
	for _, ref := range st.refsOf(project) {
		switch {
		case ref.Name == stashRef:
			r.stashes = append(r.stashes, ref)
		case ref.Kind() != "detached":
			r.refs[string(ref.Name)] = ref.ID
		case r.head != git.Head{Commit: ref.ID}:
			r.refs[branches+"detached-"+Short(ref.ID)] = ref.ID
		}
	}
	if r.ownHead && r.head.Ref != "" && r.head.Commit != "" {
		r.refs[r.head.Ref] = r.head.Commit
	}
	if len(r.stashes) > 0 {
		// This fails on a host without stashes.
		out, _ := s.host(project).run("log", "--walk-reflogs", "--format=%H %gs", stashRef, "--")
		for line := range strings.Lines(out) {
			id, subject, _ := strings.Cut(strings.TrimSpace(line), " ")
			r.stashes = slices.Insert(r.stashes, 0, Ref{ID: id, Subject: subject})
		}
	}
	return r
}

// writeRefFiles writes loose refs, between which the host's show through.
func (s *Store) writeRefFiles(r restored) (err error) {
	l := s.layer()
	for name, id := range r.refs {
		err = cmp.Or(err, l.addLine(name, id))
	}
	if len(r.stashes) > 0 {
		var log []byte
		previous := strings.Repeat("0", len(r.stashes[0].ID))
		for _, stash := range r.stashes {
			log = fmt.Appendf(log, "%s %s cordon <cordon@localhost> 1 +0000\t%s\n", previous, stash.ID, stash.Subject)
			previous = stash.ID
		}
		err = cmp.Or(err, l.add("logs/"+stashRef, fsx.Bytes(log)), l.addLine(stashRef, previous))
	}
	if r.ownHead {
		err = cmp.Or(err, l.addLine(s.worktree()+"/HEAD", headLine(r.head)))
	}
	return err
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
