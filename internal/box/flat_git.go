package box

import (
	"errors"
	"maps"
	"os"

	"cordon/internal/fsx"
	"cordon/internal/git"
	"cordon/internal/view"
)

// maxGitConfig bounds a configuration file that a box has written.
const maxGitConfig = 1 << 20

// standIns returns what the box gets in place of git's own files, by their real
// paths: no credentials, and in a flat view no path that leads out of the copy.
func (w *workspace) standIns() map[string][]byte {
	f := w.flat()
	if f == nil || w.Repo == nil {
		return w.scrubbed
	}
	r := w.Repo.Redirect(f.Inside)
	maps.Copy(r.Files, w.scrubbed)
	for path, tree := range r.WorkTrees {
		data, ok := r.Files[path]
		if !ok {
			data, _ = git.ReadConfig(path)
		}
		if data = git.SwapWorkTree(data, tree.Real, tree.Copied); data != nil {
			r.Files[path] = data
		}
	}
	return r.Files
}

// repointWorkTrees mends core.worktree in the configuration files that the box has
// changed, for which nothing stands in. The run that wrote one may have had the other kind of view.
func (w *workspace) repointWorkTrees(l *layer) (err error) {
	if w.Repo == nil || w.dryRun || l.copied || w.silent && w.flat() == nil {
		return nil
	}
	if _, err := os.Lstat(l.replica().Dir); err != nil && w.flat() == nil {
		return nil //nolint:nilerr // it has never had a flat view
	}
	copies := &view.Flat{Copies: copiesOf(w.layers)}
	for path, tree := range w.Repo.Redirect(copies.Inside).WorkTrees {
		old, value := tree.Real, tree.Copied
		if w.flat() == nil {
			old, value = value, old
		}
		for _, name := range beneath(l.lower, path) {
			err = errors.Join(err, rewrite(l.upper, name, func(data []byte) []byte { return git.SwapWorkTree(data, old, value) }))
		}
	}
	return err
}

func copiesOf(layers []*layer) (copies []view.Copy) {
	for _, l := range layers {
		copies = append(copies, view.Copy{Of: l.lower, At: l.replica().Tree()})
	}
	return copies
}

// rewrite replaces a file beneath a folder that a box has written, unless it is
// anything else or change returns nil.
func rewrite(top, path string, change func([]byte) []byte) error {
	root, err := fsx.Open(top)
	if err != nil {
		return nil //nolint:nilerr // the box has written nothing yet
	}
	defer root.Close()
	tree := fsx.NewTree(root)
	defer tree.Reset()
	if st, _ := tree.Lstat(path); st.Kind != fsx.File {
		return nil
	}
	return tree.At(path, func(dir *fsx.Dir, name string) error {
		data, _ := dir.ReadFile(name, maxGitConfig)
		if data = change(data); data == nil {
			return nil
		}
		draft := ".cordon-" + newID()
		f, err := dir.Create(draft)
		if err != nil {
			return nil //nolint:nilerr // the box has closed the folder, to its own git too
		}
		_, err = f.Write(data)
		if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
			return errors.Join(err, dir.Unlink(draft))
		}
		return dir.Replace(draft, dir, name)
	})
}
