package carry

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"cordon/internal/fsx"
)

// ErrTakenBack is in the chain of the error for a staged fetch of which nothing is in the box.
var ErrTakenBack = errors.New("cannot put the fetched changes in the box")

// Finish takes the staged steps, of which a killed command may have taken some. If
// one fails it takes all back, and the fetch can be tried again or given up.
func (a *Account) Finish(layers []Layer) error {
	err := a.eachStaged(layers, func(top, aside *fsx.Dir, steps []step) error {
		return (&writer{from: a.stage(), durable: true, after: a.after, aside: aside}).write(top, steps)
	})
	if err == nil {
		return a.close()
	} else if errors.Is(err, errKilled) {
		return err
	}
	if backErr := a.TakeBack(layers); backErr != nil {
		return fmt.Errorf("%w; the box may have a part of the changes: %w", err, backErr)
	}
	if errors.Is(err, errMismatch) || errors.Is(err, os.ErrNotExist) { // the far side may still have that content
		err = errors.Join(err, os.Remove(a.planFile()))
	}
	return fmt.Errorf("%w: %w", ErrTakenBack, err)
}

// errKilled, from Account.after, ends Finish as a kill would.
var errKilled = errors.New("killed")

// TakeBack undoes whatever steps of a staged fetch have been taken.
func (a *Account) TakeBack(layers []Layer) error {
	if !a.Staged() {
		return nil
	}
	return a.eachStaged(layers, takeBack)
}

func (a *Account) eachStaged(layers []Layer, do func(top, aside *fsx.Dir, steps []step) error) error {
	var plan staged
	if err := readJSON(a.planFile(), &plan, &plan.Version); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for i, steps := range plan.Layers[:min(len(plan.Layers), len(layers))] {
		top, err := openOwn(layers[i].Upper)
		aside, asideErr := openOwn(a.file("stage/was-" + strconv.Itoa(i)))
		if err = errors.Join(err, asideErr); err == nil {
			err = do(top, aside, steps)
		}
		top.Close()
		if aside.Close(); err != nil {
			return err
		}
	}
	return nil
}

// noteWhatWas fills in what takeBack needs to know.
func noteWhatWas(upper string, steps []step) error {
	top, err := openOwn(upper)
	if err != nil {
		return err
	}
	defer top.Close()
	tree := fsx.NewTree(top)
	defer tree.Reset()
	for i, s := range steps {
		st, err := tree.Lstat(string(s.Path))
		if err != nil {
			return err
		}
		steps[i].Was, steps[i].WasMode = st.Kind, st.Perm()
	}
	return nil
}

// setAside moves away what step i replaces, unless an earlier attempt has.
func (w *writer) setAside(dir *fsx.Dir, name string, i int, s step) error {
	if w.aside == nil || s.Was == fsx.Absent || s.Was == fsx.Directory && s.Kind == fsx.Directory {
		return nil
	}
	if kept, err := w.aside.Lstat(strconv.Itoa(i)); err != nil || kept.Kind != fsx.Absent {
		return err
	}
	if st, err := dir.Lstat(name); err != nil || st.Kind == fsx.Absent { // a step for another spelling has
		return err
	}
	return dir.Rename(name, w.aside, strconv.Itoa(i))
}

// takeBack can be cut short too. Then either it or the steps may follow.
func takeBack(top, aside *fsx.Dir, steps []step) error {
	tree := fsx.NewTree(top)
	defer tree.Reset()
	for i, s := range slices.Backward(steps) {
		err := tree.At(string(s.Path), func(dir *fsx.Dir, name string) error {
			st, _ := dir.Lstat(name) // a name that the file system refuses was never made
			kept, err := aside.Lstat(strconv.Itoa(i))
			if err == nil && st.Kind != fsx.Absent && (s.Was == fsx.Absent || kept.Kind != fsx.Absent) {
				err = dir.RemoveAll(name)
			}
			switch {
			case err != nil:
				return err
			case kept.Kind != fsx.Absent:
				return aside.Rename(strconv.Itoa(i), dir, name)
			case s.Was == fsx.Directory && st.Kind == fsx.Directory && st.Perm() != s.WasMode:
				return dir.Chmod(name, s.WasMode)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("restoring %+q: %w", s.Path, err)
		}
	}
	return top.SyncAll()
}
