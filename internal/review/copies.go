package review

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/change"
	"cordon/internal/fsx"
	"cordon/internal/text"
)

// copyLimit is the size past which a file is not copied for an editor.
const copyLimit = 256 << 20

// Copies is the pending files, laid out for an editor or a diff tool.
type Copies struct {
	// Old has the files as they were before the box changed them, and New as
	// they are in the box. Both are folders.
	Old, New string
	// Files is the absolute path of each file in New.
	Files []string
	// Count is how many changes have a file on either side.
	Count   int
	LeftOut []LeftOut
}

// LeftOut is a change of which no copy was made.
type LeftOut struct{ Path, Why string }

// Copy replaces dir with copies of the files in set. They are read-only and
// not executable. A held path could configure the tool that opens them, and a
// link could lead it anywhere, so those are left out.
func Copy(set *change.Set, dir string) (*Copies, error) {
	c := &Copies{Old: filepath.Join(dir, "old"), New: filepath.Join(dir, "new")}
	if err := fsx.RemoveAll(dir); err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(c.Old, 0o700), os.Mkdir(c.New, 0o700)); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, ch := range set.Changes {
		if why := unfitForTools(ch); why != "" {
			c.LeftOut = append(c.LeftOut, LeftOut{ch.Path, why})
		} else if err := c.add(root, set, ch); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func unfitForTools(c *change.Change) string {
	switch {
	case c.Held:
		return "held: " + c.Reason
	case c.Old.Kind == fsx.Link || c.New.Kind == fsx.Link:
		return "a link"
	case c.Old.Kind != fsx.File && c.New.Kind != fsx.File:
		return "a directory"
	case max(c.Old.Size, c.New.Size) > copyLimit:
		return "larger than " + text.Size(copyLimit)
	case strings.ContainsFunc(c.Path, func(r rune) bool { return r < ' ' || r >= 0x7f && r < 0xa0 }):
		return "its name has control characters" // diff(1) and others print names raw
	}
	return ""
}

func (c *Copies) add(root *os.Root, set *change.Set, ch *change.Change) error {
	old, err := set.OpenOld(ch)
	if err != nil && !errors.Is(err, change.ErrNoBase) {
		return err
	}
	defer old.Close()
	now, err := set.OpenNew(ch)
	if err != nil {
		return err
	}
	defer now.Close()
	if c.Count++; now != nil {
		c.Files = append(c.Files, filepath.Join(c.New, ch.Path))
	}
	return errors.Join(save(root, "old/"+ch.Path, old), save(root, "new/"+ch.Path, now))
}

func save(root *os.Root, name string, content *fsx.Content) error {
	if content == nil {
		return nil
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	if !content.CloneTo(f) {
		err = content.CopyTo(f)
	}
	return errors.Join(err, f.Close())
}
