package commits

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"cordon/internal/fsx"
	"cordon/internal/git"
)

// pin keeps the box's HEAD where the host had it when the box began, in a
// layer that must otherwise stay as it is.
func (s *Store) pin(st *state) error {
	if st.layer.reftable || st.layer.err != nil {
		return nil
	}
	l := s.layer()
	if err := l.addLine(s.worktree()+"/HEAD", headLine(st.base)); err != nil {
		return err
	}
	if st.base.Ref != "" && st.base.Commit != "" && !st.layer.shadowsRefs {
		if err := l.addLine(st.base.Ref, st.base.Commit); err != nil {
			return err
		}
	}
	if st.unread() {
		return nil
	}
	st.Layer = s.readLayer().digest
	return s.save(st.record)
}

func headLine(h git.Head) string {
	if h.Ref == "" {
		return h.Commit
	}
	return "ref: " + h.Ref
}

// rebuild replaces the layer by one that holds the box's own refs and objects
// and nothing else, so that all the rest is the host's as it is now. Staging,
// reflogs and settings made in the box do not survive this.
func (s *Store) rebuild(st *state) error {
	if !st.layer.exists && len(st.Refs) == 0 && st.Head == nil && st.Layer == "" && !st.Rebuild {
		return nil
	}
	st.Rebuild = true
	if err := s.save(st.record); err != nil {
		return err
	}
	if err := s.writeLayer(st); err != nil {
		return fmt.Errorf("restore the box's git directory: %w", err)
	}
	st.Rebuild, st.Unfinished, st.Layer = false, "", s.readLayer().digest
	return s.save(st.record)
}

func (s *Store) writeLayer(st *state) error {
	l := s.layer()
	if err := l.emptyBut("modules", "lfs"); err != nil {
		return err
	}
	for _, file := range filesIn(s.quarantine(project).objects+"/pack", "pack-", "") {
		if err := l.addFile("objects/pack/"+filepath.Base(file), file); err != nil {
			return err
		}
	}
	var stashes []Ref
	for _, ref := range st.refsOf(project) {
		var err error
		switch name := string(ref.Name); {
		case name == stashRef:
			stashes = append(stashes, ref)
		case name == "HEAD" && st.head(st.base) == git.Head{Commit: ref.ID}:
		case ref.Kind() == "detached":
			err = l.addLine(branches+"detached-"+Short(ref.ID), ref.ID)
		default:
			err = l.addLine(name, ref.ID)
		}
		if err != nil {
			return err
		}
	}
	if err := s.writeStashes(stashes); err != nil || st.Head == nil {
		return err
	}
	return s.writeHead(st.head(st.base))
}

// writeStashes puts the box's stashes on top of the host's.
func (s *Store) writeStashes(stashes []Ref) error {
	if len(stashes) == 0 {
		return nil
	}
	var log strings.Builder
	previous := strings.Repeat("0", len(stashes[0].ID))
	add := func(id, subject string) {
		fmt.Fprintf(&log, "%s %s cordon <cordon@localhost> 1 +0000\t%s\n", previous, id, subject)
		previous = id
	}
	// This fails on a host without stashes.
	out, _ := s.host(project).run("log", "--walk-reflogs", "--format=%H %gs", stashRef, "--")
	theirs := strings.FieldsFunc(out, func(c rune) bool { return c == '\n' })
	for i := len(theirs) - 1; i >= 0; i-- {
		id, subject, _ := strings.Cut(theirs[i], " ")
		add(id, subject)
	}
	for _, stash := range stashes {
		add(stash.ID, stash.Subject)
	}
	l := s.layer()
	return cmp.Or(l.add("logs/"+stashRef, fsx.Bytes([]byte(log.String()))), l.addLine(stashRef, previous))
}

// writeHead gives the box its own HEAD, and an index to match.
func (s *Store) writeHead(head git.Head) error {
	l := s.layer()
	if err := l.addLine(s.worktree()+"/HEAD", headLine(head)); err != nil {
		return err
	}
	if head.Ref != "" && head.Commit != "" {
		if err := l.addLine(head.Ref, head.Commit); err != nil {
			return err
		}
	}
	q, index, err := s.scratchIndex(true)
	if err != nil {
		return err
	}
	defer os.Remove(index)
	args := []string{"read-tree", "--reset", "-i", head.Commit}
	if head.Commit == "" {
		args = []string{"read-tree", "--empty"}
	}
	if _, err := q.run(args...); err != nil {
		return err
	}
	return l.addFile(path.Join(s.worktree(), "index"), index)
}

// scratchIndex returns git on the quarantine and an index of the store's own.
// A copy of the host's keeps its stat data and its sparse checkout.
func (s *Store) scratchIndex(copyHosts bool) (q hostGit, index string, err error) {
	q, index = s.quarantine(project), s.Dir+"/index"
	if err := os.MkdirAll(q.objects+"/pack", 0o700); err != nil {
		return q, "", err
	}
	err = cmp.Or(fsx.RemoveAll(index), fsx.RemoveAll(index+".lock"))
	if copyHosts && err == nil {
		if err = copyFile(s.Repo.Dir+"/index", index); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	// A split index would have git write its other half next to the real one.
	return q.with("GIT_INDEX_FILE="+index, "GIT_CONFIG_PARAMETERS='core.splitIndex=false'"), index, err
}

func copyFile(from, to string) error {
	source, err := fsx.Open(filepath.Dir(from))
	if err != nil {
		return err
	}
	defer source.Close()
	content, err := source.Open(filepath.Base(from))
	if err != nil {
		return err
	}
	defer content.Close()
	f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(content.CopyTo(f), f.Close())
}
