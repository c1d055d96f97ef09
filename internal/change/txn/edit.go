// Package txn changes a project and a box's upper directory together: all of
// the edits, or none.
//
// A transaction has a folder of its own, which holds its list of edits (see
// package stored) under a name that says how far it has come:
//
//	staging   new entries are being made beside their targets, under the
//	          names .cordon-ID-N.new; nothing has been replaced
//	swapping  old entries are being moved out, and new ones renamed in
//	done      the transaction is committed
//
// Edit number N keeps what it replaced as N in that folder. From another file
// system the entry moves to .cordon-ID-N.old instead, until the commit, and
// the folder gets N.copy. So up to the commit every step is undone by a
// rename, which needs no free space, and afterwards Inverse can bring it back.
package txn

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/change/stored"
	"cordon/internal/fsx"
)

// sumLimit is the size up to which a file is recognised by its content. A
// larger one is recognised by its inode, size and modification time.
const sumLimit = 8 << 20

// Side is one of the two trees.
type Side uint8

// The sides.
const (
	Host Side = iota
	Upper
)

// Edit replaces what is at one path. From one directory to another it only
// sets the mode. A directory is removed only if other edits have emptied it,
// unless the edit is Whole.
type Edit struct {
	Side Side        `json:"side,omitempty"`
	Path stored.Path `json:"path"`
	// Old is what must be there.
	Old fsx.Stat `json:"old,omitzero"`
	// New gives the kind and mode to put there, and with Owned the owner.
	// Staging fills in the rest.
	New   fsx.Stat `json:"new,omitzero"`
	Owned bool     `json:"owned,omitempty"`
	// Whole moves a directory with everything in it.
	Whole bool `json:"whole,omitempty"`
	// Source supplies the content of a new file or link.
	Source func() (*fsx.Content, error) `json:"-"`
	// From is the number of the edit in the previous transaction whose kept
	// entry comes back, or 0.
	From int    `json:"from,omitempty"`
	Sum  string `json:"sum,omitempty"` // of the new content, up to sumLimit
	// Stage is the length of the leading part of Path, with its slash, that
	// names the nearest directory that exists both before and after.
	Stage int `json:"stage,omitempty"`
}

func (e *Edit) path() string { return string(e.Path) }

// moved reports whether st, a side of e, is an entry that is renamed, as
// opposed to nothing or a directory that is made or removed in place.
func (e *Edit) moved(st fsx.Stat) bool {
	return st.Kind != fsx.Absent && (st.Kind != fsx.Directory || e.Whole)
}

// inPlace reports whether the path is the same directory before and after.
func (e *Edit) inPlace() bool {
	return e.Old.Kind == fsx.Directory && e.New.Kind == fsx.Directory && !e.Whole
}

type key struct {
	side Side
	path string
}

func compareEdits(a, b *Edit) int {
	switch {
	case a.Side != b.Side:
		return int(a.Side) - int(b.Side)
	case a.Path == ".":
		return -1
	case b.Path == ".":
		return 1
	}
	return strings.Compare(a.path(), b.path())
}

// ChangedError says that paths are no longer as a transaction expected.
type ChangedError struct{ Paths []string }

func (e *ChangedError) Error() string { return "changed meanwhile: " + strings.Join(e.Paths, ", ") }

// Place is where transactions work.
type Place struct {
	Dir      string // the folder of the transaction under way
	Previous string // the folder of the last one that was committed
	Trees    [2]*fsx.Tree
}

// Head describes a transaction.
type Head struct {
	ID     string `json:"id"`
	Action string `json:"action"` // the caller's word for it
}

// txn is one transaction. Edits are sorted, so parents precede children.
type txn struct {
	Place
	head           Head
	edits          []*Edit
	keep, previous *fsx.Dir
}

func (t *txn) open() (err error) {
	if t.keep, err = fsx.Open(t.Dir); err != nil {
		return err
	}
	if t.previous, err = fsx.Open(t.Previous); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (t *txn) close() {
	t.keep.Close()
	t.previous.Close()
}

func (t *txn) write(state string) error {
	if err := stored.Write(t.Dir+"/"+state, "transaction", t.head, len(t.edits), slices.Values(t.edits)); err != nil {
		return err
	}
	return t.keep.Sync()
}

func readEdits(file string) (head Head, edits []*Edit, err error) {
	head, err = stored.Read[Head](file, "transaction", func(e *Edit) { edits = append(edits, e) })
	for _, e := range edits {
		if e.Side > Upper || e.Path == "" || e.Stage < 0 || e.Stage > len(e.Path) {
			return head, nil, stored.Damaged(file, fmt.Errorf("bad edit of %q", e.Path))
		}
	}
	return head, edits, err
}

// step is one edit with its directories open.
type step struct {
	*Edit
	t      *txn
	number int
	dir    *fsx.Dir // holds the path; nil if that is missing
	name   string
}

// each calls do for the edits that want selects, parents first or last.
func (t *txn) each(parentsFirst bool, want func(*Edit) bool, do func(step) error) error {
	order := slices.Backward(t.edits)
	if parentsFirst {
		order = slices.All(t.edits)
	}
	for i, e := range order {
		if !want(e) {
			continue
		}
		dir, name, err := t.Trees[e.Side].Parent(e.path())
		if err == nil {
			err = do(step{e, t, i + 1, dir, name})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s step) kept() string { return strconv.Itoa(s.number) }

// beside calls do with the directory and name of one of the step's temporary
// entries, which is "new" or "old".
func (s step) beside(which string, do func(dir *fsx.Dir, name string) error) error {
	name := fmt.Sprintf(".cordon-%s-%d.%s", s.t.head.ID, s.number, which)
	if s.Stage+len(s.name) == len(s.Path) {
		return do(s.dir, name)
	}
	// A tree of its own, so that s.dir stays open.
	tree := fsx.NewTree(s.t.Trees[s.Side].Root())
	defer tree.Reset()
	return tree.At(s.path()[:s.Stage]+name, do)
}

// holdsNew reports whether now, at name in dir, is still what e put there.
func (e *Edit) holdsNew(dir *fsx.Dir, name string, now fsx.Stat) bool {
	switch {
	case now.Kind != e.New.Kind:
		return false
	case now.Kind != fsx.File && now.Kind != fsx.Link:
		return true
	case now.Mode != e.New.Mode || now.Size != e.New.Size:
		return false
	}
	if e.Sum != "" {
		if c, err := dir.Open(name); err == nil {
			defer c.Close()
			sum, err := c.Sum()
			return err == nil && sum == e.Sum
		}
	}
	return now.Moved(e.New)
}
