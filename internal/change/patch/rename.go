package patch

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"path"
	"slices"

	"cordon/internal/change"
	"cordon/internal/fsx"
)

const (
	// Identical files are always paired, up to TextLimit. Files that are only
	// alike are compared each with each, so their number and size are bounded.
	similarCount = 200
	similarSize  = 256 << 10
	similarLeast = 50 // percent, as in git
)

// Files returns the entries of the set's patch. With renames, a deleted file
// and an added one that are at least half the same become one entry. A held or
// conflicting path is never part of a rename, so that it shows in full.
func Files(set *change.Set, renames bool) []File {
	r := renamer{set: set, to: map[*change.Change]File{}, gone: map[*change.Change]bool{}}
	for _, c := range set.Changes {
		switch {
		case !renames || c.Held || c.Conflict != "":
		case c.Status == change.Deleted && c.New.Kind == fsx.Absent && movable(c.Old):
			r.deleted = append(r.deleted, c)
		case c.Status == change.Added && c.Old.Kind == fsx.Absent && movable(c.New):
			r.added = append(r.added, c)
		}
	}
	if len(r.deleted) > 0 && len(r.added) > 0 {
		r.pairIdentical()
		r.pairSimilar()
	}
	files := make([]File, 0, len(set.Changes))
	for _, c := range set.Changes {
		if f, renamed := r.to[c]; renamed {
			files = append(files, f)
		} else if !r.gone[c] {
			files = append(files, File{Change: c})
		}
	}
	return files
}

func movable(e change.Entry) bool { return e.Kind == fsx.File && e.Size > 0 && e.Size <= TextLimit }

type renamer struct {
	set            *change.Set
	deleted, added []*change.Change
	to             map[*change.Change]File // by addition
	gone           map[*change.Change]bool // deletions that are paired
}

// read returns the one side that c has, or nil: the diff will say why.
func (r *renamer) read(c *change.Change) []byte {
	open := r.set.OpenNew
	if c.Status == change.Deleted {
		open = r.set.OpenOld
	}
	content, err := open(c)
	if err != nil {
		return nil
	}
	defer content.Close()
	if content.Size > TextLimit {
		return nil
	}
	b, err := content.ReadAll()
	if err != nil {
		return nil
	}
	return b
}

func (r *renamer) pair(f File) {
	if _, taken := r.to[f.Change]; !taken && !r.gone[f.From] {
		r.to[f.Change], r.gone[f.From] = f, true
	}
}

// pairIdentical prefers, among equal files, the one with the same name.
func (r *renamer) pairIdentical() {
	type key struct{ sum, name string }
	sum := func(c *change.Change) string {
		if content := r.read(c); content != nil {
			return fsx.Sum(content)
		}
		return ""
	}
	queues := map[key][]*change.Change{}
	for _, c := range r.deleted {
		if s := sum(c); s != "" {
			for _, k := range []key{{s, path.Base(c.Path)}, {s, ""}} {
				queues[k] = append(queues[k], c)
			}
		}
	}
	for _, c := range r.added {
		s := sum(c)
		for _, k := range []key{{s, path.Base(c.Path)}, {s, ""}} {
			for r.to[c].From == nil && len(queues[k]) > 0 {
				r.pair(File{c, queues[k][0], 100})
				queues[k] = queues[k][1:]
			}
		}
	}
}

func (r *renamer) pairSimilar() {
	deleted := slices.DeleteFunc(r.deleted, func(c *change.Change) bool { return r.gone[c] || c.Old.Size > similarSize })
	added := slices.DeleteFunc(r.added, func(c *change.Change) bool { return r.to[c].From != nil || c.New.Size > similarSize })
	if len(deleted) == 0 || max(len(deleted), len(added)) > similarCount {
		return
	}
	seed := maphash.MakeSeed()
	before := make([][]span, len(deleted))
	for i, c := range deleted {
		before[i] = spans(seed, r.read(c))
	}
	var candidates []File
	for _, c := range added {
		after := spans(seed, r.read(c))
		for i, from := range deleted {
			if score := int(100 * shared(before[i], after) / max(from.Old.Size, c.New.Size)); score >= similarLeast {
				candidates = append(candidates, File{c, from, min(score, 99)})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b File) int { return b.Similarity - a.Similarity })
	for _, f := range candidates {
		r.pair(f)
	}
}

// span stands for one line.
type span struct {
	hash uint64
	size int64
}

func spans(seed maphash.Seed, content []byte) (all []span) {
	for line := range bytes.Lines(content) {
		all = append(all, span{maphash.Bytes(seed, line), int64(len(line))})
	}
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.hash, b.hash) })
	return all
}

// shared returns the bytes in the lines that two files have in common.
func shared(a, b []span) (size int64) {
	for len(a) > 0 && len(b) > 0 {
		switch cmp.Compare(a[0].hash, b[0].hash) {
		case -1:
			a = a[1:]
		case 1:
			b = b[1:]
		default:
			size, a, b = size+a[0].size, a[1:], b[1:]
		}
	}
	return size
}
