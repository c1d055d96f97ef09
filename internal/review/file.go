// Package review lets a person look through a box's pending changes: on a
// terminal screen where they accept or reject files and hunks, or as copies
// for their own editor.
//
// The screen only decides. Applying is the caller's, and so is making sure
// that the box still holds what was shown.
package review

import (
	"errors"
	"slices"
	"strings"

	"cordon/internal/change"
	"cordon/internal/change/lines"
	"cordon/internal/change/patch"
	"cordon/internal/screen"
	"cordon/internal/text"
)

type verdict uint8

const (
	undecided verdict = iota
	accepted
	rejected
)

// file is one entry of the list, and what has been decided about it.
type file struct {
	patch.File
	// verdicts has one for each hunk, or a single one if the file can only be
	// taken whole. It is nil until the file has been read.
	verdicts       []verdict
	added, removed int
	binary, secret bool
	released       bool // the reviewer has accepted it although it is held
}

// line is one line of a file's diff, safe to print.
type line struct {
	style screen.Style
	text  string
	hunk  int // an index into verdicts, or -1 for what comes before the first hunk
}

// read compares the two sides of f. Only counts are kept, so a review's memory
// follows the file on the screen.
func (f *file) read(set *change.Set) (*patch.Diff, error) {
	d, err := patch.Compare(set, f.File)
	if err != nil || f.verdicts != nil {
		return d, err
	}
	f.added, f.removed, f.binary = d.Added, d.Removed, d.Binary
	f.secret = slices.ContainsFunc(d.Notes, func(note string) bool { return strings.Contains(note, "looks like a secret") })
	units := 1
	if f.From == nil && f.Divisible() {
		units = max(units, len(d.Hunks))
	}
	f.verdicts = make([]verdict, units)
	return d, nil
}

// count makes sure that f has been read.
func (f *file) count(set *change.Set) error {
	if f.verdicts != nil {
		return nil
	}
	d, err := f.read(set)
	if err == nil {
		d.Close()
	}
	return err
}

func (f *file) diff(set *change.Set) ([]line, error) {
	d, err := f.read(set)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	var all []line
	for _, note := range d.Notes {
		all = append(all, line{screen.Yellow, text.Escape(note), -1})
	}
	if f.Merges {
		all = append(all, line{screen.Yellow, "the host has changed it too, and the two will be merged", -1})
	}
	hunk := -1
	err = d.Write(patch.Format{Brief: true}, func(kind patch.Kind, s string) {
		if word, _, _ := strings.Cut(s, " "); kind == patch.Header && slices.Contains([]string{"diff", "index", "---", "+++"}, word) {
			return // the title says as much
		}
		if kind == patch.Range {
			hunk = min(hunk+1, len(f.verdicts)-1)
		}
		styles := [...]screen.Style{patch.Header: screen.Bold, patch.Range: screen.Cyan, patch.Context: screen.Plain, patch.Added: screen.Green, patch.Removed: screen.Red}
		all = append(all, line{styles[kind], text.Escape(strings.ReplaceAll(s, "\t", "    ")), hunk})
	})
	return all, err
}

// obstacle says why f cannot be accepted with an ordinary key, or "".
func (f *file) obstacle() string {
	switch {
	case f.Refused:
		return "This is never applied: " + f.Reason
	case f.Conflict != "":
		return "This conflicts: " + f.Conflict
	case f.Held && !f.released:
		return "This is held. Press ! to accept it all the same."
	}
	return ""
}

func (f *file) decideAll(v verdict) {
	for i := range f.verdicts {
		f.verdicts[i] = v
	}
}

func (f *file) has(v verdict) bool {
	return slices.Contains(f.verdicts, v) || v == undecided && f.verdicts == nil
}

func (f *file) partial() bool { return f.has(accepted) && (f.has(rejected) || f.has(undecided)) }

// addTo adds what is accepted of f to sel.
func (f *file) addTo(sel change.Selection, set *change.Set) error {
	switch {
	case f.partial():
		content, err := f.acceptedContent(set)
		sel[f.Path] = change.Part{Partial: true, Content: content}
		return err
	case f.has(accepted):
		if sel[f.Path] = (change.Part{}); f.From != nil {
			sel[f.From.Path] = change.Part{}
		}
	}
	return nil
}

// errMoved is for a box or a base that changed under the screen.
var errMoved = errors.New("the pending changes have changed since they were shown")

// acceptedContent returns the base of f with its accepted hunks.
func (f *file) acceptedContent(set *change.Set) ([]byte, error) {
	d, err := f.read(set)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	base, err := set.OpenOld(f.Change)
	if err != nil {
		return nil, err
	}
	defer base.Close()
	data, err := base.ReadAll()
	if err != nil {
		return nil, err
	}
	old := lines.Split(data)
	if len(d.Hunks) != len(f.verdicts) {
		return nil, errMoved
	}
	var out []string
	done := 0
	for i, h := range d.Hunks {
		if f.verdicts[i] != accepted {
			continue
		}
		if h.OldStart+h.OldCount > len(old) {
			return nil, errMoved
		}
		out = append(out, old[done:h.OldStart]...)
		for _, l := range h.Lines {
			if l.Op != '-' {
				out = append(out, l.Text)
			}
		}
		done = h.OldStart + h.OldCount
	}
	return []byte(strings.Join(append(out, old[done:]...), "")), nil
}
