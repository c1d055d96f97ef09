package commits

import (
	"cmp"
	"fmt"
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
