package changetest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cordon/internal/fsx"
)

// T is the part of testing.T that rapid.T has too.
type T interface {
	Helper()
	Fatal(args ...any)
}

// Tree describes each entry of a tree: its kind, mode and content.
type Tree map[string]string

// Read describes everything below root but its .git. It opens up what its
// owner cannot read, for the while.
func Read(t T, root string) Tree {
	t.Helper()
	tree := Tree{}
	dir, err := fsx.Open(root)
	if err == nil {
		defer dir.Close()
		err = tree.add(dir, "")
	}
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func (tree Tree) add(dir *fsx.Dir, prefix string) error {
	entries, err := dir.List()
	for _, e := range entries {
		if err == nil && prefix+e.Name != ".git" {
			err = tree.addEntry(dir, e.Name, prefix+e.Name)
		}
	}
	return err
}

func (tree Tree) addEntry(dir *fsx.Dir, name, path string) error {
	st, err := dir.Lstat(name)
	if err != nil {
		return err
	}
	tree[path] = fmt.Sprintf("%s %04o", st.Kind, st.Mode)
	if st.Kind == fsx.File && st.Mode&0o400 == 0 || st.Kind == fsx.Directory && st.Mode&0o500 != 0o500 {
		if err := dir.Chmod(name, 0o700); err != nil {
			return err
		}
		defer func() { _ = dir.Chmod(name, st.Mode) }() // a failure shows in the next Read
	}
	switch st.Kind {
	case fsx.Directory:
		sub, err := dir.Sub(name)
		if err != nil {
			return err
		}
		defer sub.Close()
		return tree.add(sub, path+"/")
	case fsx.File, fsx.Link:
		content, err := dir.ReadFile(name, 64<<20)
		if len(content) > 200 {
			content = []byte(fsx.Sum(content))
		}
		tree[path] += fmt.Sprintf(" %q", content)
		return err
	default:
		return nil
	}
}

// Diff lists how the tree differs from want, or returns "".
func (tree Tree) Diff(want Tree) string {
	all := maps.Clone(want)
	maps.Copy(all, tree)
	var b strings.Builder
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if tree[path] != want[path] {
			fmt.Fprintf(&b, "\n%q: got [%s], want [%s]", path, tree[path], want[path])
		}
	}
	return b.String()
}

// Expect fails the test unless the tree at root is want.
func Expect(t T, when, root string, want Tree) {
	t.Helper()
	if diff := Read(t, root).Diff(want); diff != "" {
		t.Fatal(when + ":" + diff)
	}
}

// AsGit returns what git can record of the tree: no directories, and of a
// file's mode only whether its owner may run it.
func (tree Tree) AsGit() Tree {
	files := Tree{}
	for path, entry := range tree {
		if fields := strings.SplitN(entry, " ", 3); len(fields) == 3 {
			files[path] = fmt.Sprint(fields[0], " ", fields[1][1]&1, " ", fields[2])
		}
	}
	return files
}
