package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"

	"cordon/internal/audit/ledger"
	"cordon/internal/change"
	"cordon/internal/change/patch"
	"cordon/internal/fsx"
)

// The limits of what the ledger keeps of a fix.
const (
	maxFixPaths = 100
	maxPatch    = 16 << 10
	maxDiffed   = 256 << 10 // a larger file is only named
)

// side is what a path holds before or after a run.
type side struct {
	change.Entry
	sum, text string
}

// sideOf reads a path as a set has it, or else as the other set has its base.
func sideOf(set, other *change.Set, own, others *change.Change) (s side, err error) {
	var content *fsx.Content
	if own != nil {
		s.Entry = own.New
		content, err = set.OpenNew(own)
	} else {
		s.Entry = others.Old
		content, err = other.OpenOld(others)
	}
	if errors.Is(err, change.ErrNoBase) {
		return s, nil
	} else if content == nil {
		return s, err
	}
	defer content.Close()
	if s.sum, err = content.Sum(); err != nil {
		return s, err
	}
	s.text = "(large or binary, with SHA-256 " + s.sum + ")\n"
	if content.Size > maxDiffed {
		return s, nil
	}
	data, err := content.ReadAll()
	if !slices.Contains(data, 0) {
		s.text = string(data)
	}
	return s, err
}

func (s side) equal(other side) bool {
	return s.Kind == other.Kind && s.Perm == other.Perm && s.sum == other.sum
}

func sides(before, after *change.Set, was, is *change.Change) (old, now side, err error) {
	old, errOld := sideOf(before, after, was, is)
	now, errNow := sideOf(after, before, is, was)
	return old, now, errors.Join(errOld, errNow)
}

// pair has each path's change in two sets, or nil where one has none.
func pair(first, second *change.Set) map[string][2]*change.Change {
	pairs := map[string][2]*change.Change{}
	for i, set := range []*change.Set{first, second} {
		for _, c := range set.Changes {
			both := pairs[c.Path]
			both[i] = c
			pairs[c.Path] = both
		}
	}
	return pairs
}

// describe fills in what one run has changed, without the fixes that it built on.
// So the digest stays the same when the user applies those.
func describe(fix *ledger.Fix, before, after *change.Set) error {
	pairs, digest := pair(before, after), sha256.New()
	for _, path := range slices.Sorted(maps.Keys(pairs)) {
		old, now, err := sides(before, after, pairs[path][0], pairs[path][1])
		if err != nil {
			return err
		}
		if old.equal(now) {
			continue
		}
		fmt.Fprintf(digest, "%q %d %o %s\n", path, now.Kind, now.Perm, now.sum)
		if len(fix.Patch) < maxPatch {
			fix.Patch += patch.Unified(path, old.text, now.text)
		}
		if len(fix.Paths) < maxFixPaths {
			fix.Paths = append(fix.Paths, path)
		}
	}
	fix.Digest = hex.EncodeToString(digest.Sum(nil))
	if len(fix.Patch) > maxPatch {
		fix.Patch = fix.Patch[:maxPatch] + cutMark + "\n"
	}
	return nil
}
