package fsx

import (
	"errors"
	"path"
)

// maxWalkDepth bounds the descriptors that a walk holds.
const maxWalkDepth = 512

var errTooDeep = errors.New("it lies too deep")

// Walk calls visit for d, as ".", and then for all beneath it in order of name,
// but for what is called .git. An entry that cannot be read or entered is visited
// with the error, a directory then for the second time. The first error that visit
// returns ends the walk.
func (d *Dir) Walk(visit func(path string, st Stat, err error) error) error {
	st, err := d.Lstat(".")
	if err := visit(".", st, err); err != nil {
		return err
	}
	return d.walk(".", st, 0, visit)
}

func (d *Dir) walk(at string, own Stat, depth int, visit func(string, Stat, error) error) error {
	if depth == maxWalkDepth {
		return visit(at, own, errTooDeep)
	}
	entries, err := d.List()
	if err != nil {
		return visit(at, own, err)
	}
	for _, e := range entries {
		if e.Name == ".git" {
			continue
		}
		name := path.Join(at, e.Name)
		st, err := d.Lstat(e.Name)
		if err := visit(name, st, err); err != nil {
			return err
		}
		if st.Kind != Directory {
			continue
		}
		sub, err := d.Sub(e.Name)
		if err != nil {
			err = visit(name, st, err)
		} else {
			err = sub.walk(name, st, depth+1, visit)
			sub.Close()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
