package harness

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"cordon/internal/fault"
	"cordon/internal/fsx"
)

// Limits on what Copy brings along.
const (
	maxCopies     = 10000
	maxCopyBytes  = 256 << 20
	maxCopyLevels = 16
)

// Seed writes settings, instructions and placeholder logins into the box's
// home, and leaves its history alone. No process of the box may be running.
// What earlier runs left in the way is replaced, never followed.
func (s *Setup) Seed(boxHome string) error {
	if err := fsx.Chmod(boxHome, 0o700); err != nil {
		return err
	}
	root, err := fsx.Open(boxHome)
	if err != nil {
		return err
	}
	defer root.Close()
	w := &seeder{Setup: s, root: root}
	for _, name := range s.copies {
		if err := w.copy(name, s.home.path(name), nil, false); err != nil {
			return err
		}
	}
	for _, name := range s.stale {
		if err := w.at(name, dropPlaceholder); err != nil {
			return err
		}
	}
	for name, f := range s.settings {
		if err := w.at(name, func(dir *fsx.Dir, base string) error { return w.write(dir, base, f) }); err != nil {
			return err
		}
	}
	return nil
}

type seeder struct {
	*Setup
	root         *fsx.Dir
	count, bytes int
}

// at calls do in the directory that holds name, which it makes if need be.
func (w *seeder) at(name string, do func(dir *fsx.Dir, base string) error) (err error) {
	dir, parts := w.root, strings.Split(name, "/")
	for _, part := range parts[:len(parts)-1] {
		if dir, err = enter(dir, part); err != nil {
			break
		}
		defer dir.Close()
	}
	if err == nil {
		err = do(dir, path.Base(name))
	}
	if err != nil {
		return fmt.Errorf("cannot write ~/%s in the box: %w", name, err)
	}
	return nil
}

func enter(dir *fsx.Dir, name string) (*fsx.Dir, error) {
	st, err := dir.Lstat(name)
	switch {
	case err != nil:
	case st.Kind != fsx.Directory:
		if err = dir.RemoveAll(name); err == nil {
			err = dir.Mkdir(name)
		}
	case st.Mode&0o700 != 0o700:
		err = dir.Chmod(name, st.Perm()|0o700)
	}
	if err != nil {
		return nil, err
	}
	sub, err := dir.Sub(name)
	if sub == nil && err == nil {
		err = fsx.ErrChanged
	}
	return sub, err
}

// current returns a regular file's content, or nil for anything else.
func current(dir *fsx.Dir, name string) ([]byte, fsx.Stat) {
	st, _ := dir.Lstat(name)
	if st.Kind != fsx.File {
		return nil, st
	}
	data, _ := dir.ReadFile(name, maxFile)
	return data, st
}

// put makes a new file, so that it never writes through a hard link.
func put(dir *fsx.Dir, name string, data []byte, mode uint32) error {
	if old, st := current(dir, name); old != nil && st.Mode == mode && bytes.Equal(old, data) {
		return nil
	}
	if err := dir.RemoveAll(name); err != nil {
		return err
	}
	f, err := dir.Create(name)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Chmod(os.FileMode(mode)), f.Close())
}

// dropPlaceholder removes the dead login of an earlier run. One that the user
// made inside the box stays.
func dropPlaceholder(dir *fsx.Dir, name string) error {
	if data, _ := current(dir, name); bytes.Contains(data, []byte(placeholderMark)) {
		return dir.Unlink(name)
	}
	return nil
}

func (w *seeder) write(dir *fsx.Dir, name string, f *settingsFile) error {
	var old document
	if f.State {
		data, _ := current(dir, name)
		old = parseState(name, data)
	}
	data, err := f.over(old, cmp.Or(w.SeenAt, w.home.project)).encode(name)
	if err != nil {
		return err
	}
	return put(dir, name, data, 0o600)
}

// parseState reads a file that the box wrote. One that is broken, or that
// would swell many times over as it is parsed and indented, starts afresh.
func parseState(name string, data []byte) document {
	const maxItems, maxLevels = 200_000, 32
	items := 0
	for _, c := range []byte(",[{=.") {
		items += bytes.Count(data, []byte{c})
	}
	if items > maxItems {
		return nil
	}
	doc, _ := parse(name, data)
	if levels(map[string]any(doc)) > maxLevels {
		return nil
	}
	return doc
}

func levels(value any) (n int) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			n = max(n, levels(item))
		}
	case map[string]any:
		for _, item := range value {
			n = max(n, levels(item))
		}
	}
	return n + 1
}

// copy brings a file or a tree of the user's into the box. above lists the
// directories on the way there. What is hidden it does not bring, and takes back
// from where an earlier run put it.
func (w *seeder) copy(name, source string, above []string, hidden bool) error {
	if hidden = hidden || w.home.hides(source); hidden && w.lacks(name) {
		return nil
	}
	source, err := w.home.resolve(source)
	if err != nil || slices.Contains(above, source) {
		return nil //nolint:nilerr // absent, a dead or circular link, or one of the project's
	}
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return unreadable(source, err)
	case info.IsDir():
	case hidden:
		return w.at(name, (*fsx.Dir).RemoveAll)
	case !info.Mode().IsRegular(), info.Size() > maxFile: // a program or a data set, not instructions
		return nil
	}
	w.count, w.bytes = w.count+1, w.bytes+int(info.Size())
	if w.count > maxCopies || w.bytes > maxCopyBytes || len(above) > maxCopyLevels {
		return fault.New("~/%s is past the limit on what is copied into a box: %d files, %d MB, %d levels", name, maxCopies, maxCopyBytes>>20, maxCopyLevels).
			Hint("move the bulk out of that directory, or use --harness none")
	}
	if !info.IsDir() {
		return w.copyFile(name, source, info)
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return unreadable(source, err)
	}
	for _, e := range entries {
		if !leftBehind(e.Name()) {
			if err := w.copy(name+"/"+e.Name(), filepath.Join(source, e.Name()), append(above, source), hidden); err != nil {
				return err
			}
		}
	}
	return nil
}

// lacks reports whether the box's home is known to have nothing at name.
func (w *seeder) lacks(name string) bool {
	tree := fsx.NewTree(w.root)
	defer tree.Reset()
	st, err := tree.Lstat(name)
	return err == nil && st.Kind == fsx.Absent
}

func (w *seeder) copyFile(name, source string, info os.FileInfo) error {
	data, err := readRegular(source)
	if err != nil {
		return unreadable(source, err)
	}
	for value, placeholder := range w.values {
		data = bytes.ReplaceAll(data, []byte(value), []byte(placeholder))
	}
	if utf8.Valid(data) {
		data = maskTokens(data)
	}
	mode := 0o600 | uint32(info.Mode()&0o100)
	return w.at(name, func(dir *fsx.Dir, base string) error { return put(dir, base, data, mode) })
}

// leftBehind names what sits among skills and commands but is neither: hidden
// files such as .env and .git, credentials, and installed packages.
func leftBehind(name string) bool {
	name = strings.ToLower(name)
	switch ext := path.Ext(name); {
	case name[0] == '.', ext == ".env", ext == ".pem", ext == ".key", ext == ".p12", strings.HasPrefix(name, "id_") && ext == "":
		return true
	case ext == ".json":
		return credentialName(strings.TrimSuffix(name, ext))
	}
	return name == "credentials" || name == "node_modules" || name == "venv" || name == "__pycache__"
}
