package box

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fsx"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// guardSecrets keeps a refresh from showing the box what a new run would not
// see: a path that --hide has come to match, and a password that has been put in
// git's configuration.
func (t *tender) guardSecrets() error {
	hidden, _, err := view.Hidden(t.Policy.Hide, t.Root)
	if err != nil {
		return err
	}
	hidden = slices.DeleteFunc(hidden, func(path string) bool {
		return slices.Contains(t.work.hidden, path) || !slices.ContainsFunc(t.work.layers, func(l *layer) bool { return view.Within(path, l.lower) })
	})
	if len(hidden) > 0 {
		if err := t.Pause(); err != nil {
			return err
		}
		t.masks = hidden
		if err := t.Forget(); err != nil {
			return err
		}
		t.work.hidden = append(t.work.hidden, hidden...)
		if err := t.held.tracking.Hide(beneath(t.Root, hidden...)); err != nil {
			return err
		}
	}
	return t.scrubAnew()
}

// scrubAnew gives the box a clean copy of each of git's configuration files that
// needs one now and did not when the box came up.
func (t *tender) scrubAnew() error {
	repo := cmp.Or(t.Repo, t.lateRepo())
	if repo == nil {
		return nil
	}
	scrubbed, err := repo.Scrubbed()
	for path, data := range scrubbed {
		if _, done := t.work.scrubbed[path]; done || err != nil {
			continue
		}
		i := slices.IndexFunc(t.work.layers, func(l *layer) bool { return view.Within(path, l.lower) })
		if i < 0 {
			continue // the box does not see it
		}
		l := t.work.layers[i]
		rel := strings.TrimPrefix(path, l.lower+"/")
		if _, missing := os.Lstat(filepath.Join(l.upper, rel)); missing != nil {
			err = errors.Join(t.Pause(), t.writeInto(l, rel, data))
		}
	}
	return err
}

// writeInto puts a file in a layer as a process in the box would.
func (t *tender) writeInto(l *layer, path string, data []byte) error {
	handle, err := t.sandbox.Refresh(wire.Refresh{Targets: []string{l.lower}})
	if err != nil {
		return err
	}
	defer handle.Close()
	top, err := openView(handle)
	if err != nil {
		return err
	}
	defer top.Close()
	tree := fsx.NewTree(top)
	defer tree.Reset()
	return tree.At(path, func(dir *fsx.Dir, name string) error {
		if st, err := dir.Lstat(name); st.Kind == fsx.Absent {
			return err // the box has removed it, or a directory above it
		}
		draft := ".cordon-" + newID()
		f, err := dir.Create(draft)
		if err != nil {
			return err
		}
		if _, err = f.Write(data); errors.Join(err, f.Close()) != nil {
			return errors.Join(errors.New("cannot write a copy of "+path+" without its credentials"), err, dir.Unlink(draft))
		}
		return dir.Replace(draft, dir, name)
	})
}
