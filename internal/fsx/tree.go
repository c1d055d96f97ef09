package fsx

import "strings"

// Tree finds entries by slash-separated paths below a root. It keeps the
// directories of the last path open, so that paths in sorted order cost about
// one system call each. It is not safe for concurrent use.
type Tree struct {
	root  *Dir
	names []string
	dirs  []*Dir
}

// NewTree returns a tree below root, which stays the caller's to close.
func NewTree(root *Dir) *Tree { return &Tree{root: root} }

// Root returns the top directory.
func (t *Tree) Root() *Dir { return t.root }

// Reset closes the directories that the tree has opened.
func (t *Tree) Reset() { t.trim(0) }

func (t *Tree) trim(depth int) {
	for _, d := range t.dirs[depth:] {
		d.Close()
	}
	t.names, t.dirs = t.names[:depth], t.dirs[:depth]
}

// Parent returns the directory that holds path, good until the next call, and
// the name in it. The directory is nil if a component is missing or is not a
// directory; a link to a directory is not one.
func (t *Tree) Parent(path string) (*Dir, string, error) {
	dir := t.root
	for depth := 0; ; depth++ {
		name, rest, more := strings.Cut(path, "/")
		if !more {
			t.trim(depth)
			return dir, name, nil
		}
		if depth == len(t.names) || t.names[depth] != name {
			t.trim(depth)
			sub, err := dir.Sub(name)
			if sub == nil {
				return nil, path[strings.LastIndexByte(path, '/')+1:], err
			}
			t.names, t.dirs = append(t.names, name), append(t.dirs, sub)
		}
		dir, path = t.dirs[depth], rest
	}
}

// At calls do with the result of Parent.
func (t *Tree) At(path string, do func(dir *Dir, name string) error) error {
	dir, name, err := t.Parent(path)
	if err != nil {
		return err
	}
	return do(dir, name)
}

// Lstat describes the entry at path.
func (t *Tree) Lstat(path string) (Stat, error) {
	dir, name, err := t.Parent(path)
	if err != nil {
		return Stat{}, err
	}
	return dir.Lstat(name)
}

// Chmod sets the mode of the entry at path.
func (t *Tree) Chmod(path string, mode uint32) error {
	return t.At(path, func(dir *Dir, name string) error { return dir.Chmod(name, mode) })
}

// List returns the entries of the directory at path.
func (t *Tree) List(path string) ([]Entry, error) {
	dir, _, err := t.Parent(path + "/.")
	if err != nil {
		return nil, err
	}
	return dir.List()
}

// Open opens the content of the file or link at path.
func (t *Tree) Open(path string) (*Content, error) {
	dir, name, err := t.Parent(path)
	if err != nil {
		return nil, err
	}
	return dir.Open(name)
}
