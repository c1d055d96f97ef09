// Package patch shows pending changes in git's patch format, so that people can
// read them and git apply can take them.
package patch

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"cordon/internal/change"
	"cordon/internal/change/lines"
	"cordon/internal/fsx"
	"cordon/internal/text"
)

const (
	// TextLimit is the size past which a file is treated as binary.
	TextLimit = 8 << 20
	// BinaryLimit is the size past which a patch only says that files differ.
	BinaryLimit = 256 << 20
)

// File is one entry of a patch: a change, or two that amount to a rename.
type File struct {
	*change.Change
	From       *change.Change // the deletion, in a rename
	Similarity int            // of a rename, in percent
}

// Diff is what a file's two sides come to.
type Diff struct {
	File
	Hunks          []Hunk
	Added, Removed int // lines
	Binary         bool
	// Notes says what a reader should know and a patch cannot say.
	Notes []string

	old, new side
}

type side struct {
	path    string
	mode    uint32 // as git spells it; 0 if there is no file or link
	content *fsx.Content
}

// Compare reads both sides of f. Close the result.
func Compare(set *change.Set, f File) (*Diff, error) {
	from := f.Change
	if f.From != nil {
		from = f.From
	}
	d := &Diff{File: f, old: side{path: from.Path, mode: from.Old.GitMode()}, new: side{path: f.Path, mode: f.New.GitMode()}}
	d.describe(from.Old)
	var err error
	if d.old.content, err = set.OpenOld(from); err != nil {
		// Comparing with the host's file instead would show the user's edits as the box's.
		d.old.mode = 0
		d.note("%v, so only the box's version is shown", err)
	}
	if d.new.content, err = set.OpenNew(f.Change); errors.Is(err, fs.ErrPermission) || err != nil && set.Live {
		d.old.mode, d.new.mode = 0, 0
		d.note("not shown: it cannot be read")
		return d, nil
	}
	if err == nil {
		err = d.compare()
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Close releases the two contents.
func (d *Diff) Close() {
	d.old.content.Close()
	d.new.content.Close()
}

func (d *Diff) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

func (d *Diff) describe(old change.Entry) {
	if d.Held {
		d.note("held: %s", d.Reason)
	}
	if d.Conflict != "" {
		d.note("conflict: %s", d.Conflict)
	}
	switch kind := d.New.Kind; {
	case kind == old.Kind && kind != fsx.Link && old.Perm != d.New.Perm && (kind == fsx.Directory || old.Perm^d.New.Perm != old.Perm&0o444>>2):
		d.note("the %s's mode changes from %04o to %04o", kind, old.Perm, d.New.Perm)
	case kind == fsx.Directory && d.Status != change.Deleted && old.Kind != kind && !d.Refused:
		d.note("a new empty directory")
	case kind == fsx.Absent && old.Kind == fsx.Directory:
		d.note("an empty directory is deleted")
	case kind == fsx.File && kind != old.Kind && d.New.Perm&0o002 != 0:
		d.note("anyone may write to it (mode %04o)", d.New.Perm)
	}
}

func (s side) size() int64 {
	if s.content == nil {
		return 0
	}
	return s.content.Size
}

func (s side) bytes() ([]byte, error) {
	if s.content == nil {
		return nil, nil
	}
	return s.content.ReadAll()
}

func (d *Diff) compare() error {
	if size := max(d.old.size(), d.new.size()); size > TextLimit {
		if d.old.content != nil && d.new.content != nil {
			if same, err := d.old.content.Equal(d.new.content); same || err != nil {
				return err
			}
		}
		if d.Binary = true; size > BinaryLimit {
			d.note("its content is left out, being larger than %s", text.Size(BinaryLimit))
		}
		return nil
	}
	old, err := d.old.bytes()
	if err != nil {
		return err
	}
	now, err := d.new.bytes()
	if err != nil {
		return err
	}
	switch {
	case !lines.IsText(old) || !lines.IsText(now):
		d.Binary = d.changesType() || !slices.Equal(old, now)
	case d.changesType():
		d.Hunks = append(hunks(lines.Split(old), nil), hunks(nil, lines.Split(now))...)
	default:
		d.Hunks = hunks(lines.Split(old), lines.Split(now))
	}
	d.count()
	return nil
}

// changesType reports whether a file becomes a link or the reverse, which git
// writes as a deletion and an addition.
func (d *Diff) changesType() bool {
	return d.old.mode != 0 && d.new.mode != 0 && d.old.mode>>12 != d.new.mode>>12
}

func (d *Diff) count() {
	secrets := 0
	for _, h := range d.Hunks {
		number := h.NewStart
		for _, line := range h.Lines {
			if line.Op == '-' {
				d.Removed++
				continue
			}
			if number++; line.Op != '+' {
				continue
			}
			d.Added++
			if what := secretIn(line.Text); what != "" {
				if secrets++; secrets <= maxSecretNotes {
					d.note("line %d looks like a secret (%s)", number, what)
				}
			}
		}
	}
	if secrets > maxSecretNotes {
		d.note("and %s more", text.Count(secrets-maxSecretNotes, "secret-looking line"))
	}
}

// Kind is the role of a line in a patch.
type Kind uint8

// The kinds of line.
const (
	Header Kind = iota
	Range
	Context
	Added
	Removed
)

// Format says how to write a patch.
type Format struct {
	SHA256 bool // the repository names objects by SHA-256
	Brief  bool // say that binary files differ, without their content
}

// Write passes the lines of the patch to emit, each without its newline.
func (d *Diff) Write(format Format, emit func(Kind, string)) error {
	w := writer{format, emit}
	if d.Refused || slices.Contains(strings.Split(d.Path, "/"), ".git") {
		// Git would reject the whole patch over this path, but passes over
		// lines that it does not know. So they can still be reviewed.
		w = writer{Format{format.SHA256, true}, func(k Kind, line string) { emit(k, "# "+line) }}
	}
	if !d.changesType() {
		return w.file(d, d.old, d.new, d.Hunks)
	}
	split := slices.IndexFunc(append(slices.Clip(d.Hunks), Hunk{}), func(h Hunk) bool { return h.OldCount == 0 })
	if err := w.file(d, d.old, side{path: d.Path}, d.Hunks[:split]); err != nil {
		return err
	}
	return w.file(d, side{path: d.Path}, d.new, d.Hunks[split:])
}
