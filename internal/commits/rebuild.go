package commits

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"cordon/internal/fsx"
	"cordon/internal/git"
)

// pin keeps the box's HEAD where the host had it when the box began, in a
// layer that must otherwise stay as it is.
func (s *Store) pin(st *state) error {
	if st.layer.reftable || st.layer.err != nil {
		return nil //nolint:nilerr // End reports a layer that cannot be read
	}
	l := s.layer()
	if err := l.addLine(s.worktree()+"/HEAD", headLine(st.base)); err != nil {
		return err
	}
	if st.base.Ref != "" && st.base.Commit != "" && !st.layer.staleRefs {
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
	if len(st.refsOf(project)) == 0 && st.Head == nil {
		return nil
	}
	write := s.writeRefFiles
	if s.Repo.UsesReftable() {
		write = s.writeReftable
	}
	if err := write(s.refsToRestore(st)); err != nil || st.Head == nil {
		return err
	}
	return s.writeIndex(st.head(st.base))
}

// writeIndex gives the box an index that matches its own HEAD.
func (s *Store) writeIndex(head git.Head) error {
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
	return s.layer().addFile(path.Join(s.worktree(), "index"), index)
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
	settings := "'core.splitIndex=false'"
	if !copyHosts {
		settings += " 'core.sparseCheckout=false' 'index.sparse=false' 'core.safecrlf=false' 'core.ignoreStat=false'"
	}
	return q.with("GIT_INDEX_FILE="+index, "GIT_CONFIG_PARAMETERS="+settings), index, err
}

func copyFile(from, to string) error {
	info, err := os.Stat(from)
	if err == nil {
		err = withContent(from, func(content *fsx.Content) error { return writeOut(to, content) })
	}
	if err != nil {
		return err
	}
	// Git tells by an index's age which of its entries it can trust.
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}
