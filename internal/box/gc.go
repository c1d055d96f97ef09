package box

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cordon/internal/backend/vm"
	"cordon/internal/fsx"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/view"
)

// Swept is something old that Collect found.
type Swept struct {
	Box *Box   // nil for the log of a removed box
	Log string // the directory of that log
	// Kept says why an old box stays. It is nil for what goes.
	Kept error
	// Pruned, if not zero, says that the box stays and so many of its tails of
	// output and patches go.
	Pruned int
}

// Collect removes the boxes that nobody has used for pol.Keep, unless they may
// hold pending work, and the logs of boxes that were removed that long ago.
func Collect(h view.Host, pol *policy.Policy, dryRun bool, notify func(string)) (swept []Swept, err error) {
	// Logs go first, so that those of the boxes removed now get their full time.
	for _, dir := range olderThan(filepath.Join(h.State, "removed"), pol.Keep) {
		swept = append(swept, Swept{Log: dir})
		if !dryRun {
			err = errors.Join(err, fsx.RemoveAll(dir))
		}
	}
	boxes, listErr := AllBoxes(h, pol, notify)
	for _, b := range boxes {
		if !dryRun {
			b.sweepThrowaways()
			b.clearAbandonedFlatDirs()
		}
		if time.Since(b.LastUsed()) >= pol.Keep {
			s := Swept{Box: b, Kept: b.whyKeep()}
			if s.Kept == nil && !dryRun {
				s.Log, s.Kept = b.Erase(false)
			}
			if swept = append(swept, s); s.Kept == nil {
				continue
			}
		}
		if _, unknown := b.Exists(); unknown != nil {
			continue // damaged, or a newer cordon's
		}
		n, pruneErr := b.Prune(pol.Keep, dryRun)
		if err = errors.Join(err, pruneErr); n > 0 {
			swept = append(swept, Swept{Box: b, Pruned: n})
		}
	}
	if !dryRun {
		for _, dir := range []string{"hashes", lastRunsDir, vm.CacheDir} {
			for _, memo := range olderThan(filepath.Join(h.State, dir), pol.Keep) {
				_ = os.Remove(memo)
			}
		}
	}
	for _, dirs := range leftovers(h.State) {
		notify("a project that has no box still has " + text.Shell(dirs...) + "; gc frees none of that, so delete what you no longer need")
	}
	return swept, errors.Join(err, listErr)
}

// leftovers lists, for each project that has no box, the folders that outlive boxes.
func leftovers(state string) (lists [][]string) {
	found := map[string][]string{}
	for _, kind := range []string{volumesDir, auditsDir, notesDir, nixDir} {
		projects, _ := os.ReadDir(filepath.Join(state, kind))
		for _, p := range projects {
			dir := filepath.Join(state, kind, p.Name())
			boxes, _ := os.ReadDir(filepath.Join(state, "boxes", p.Name()))
			if kept, _ := os.ReadDir(dir); len(kept) > 0 && len(boxes) == 0 {
				found[p.Name()] = append(found[p.Name()], dir)
			}
		}
	}
	for _, project := range slices.Sorted(maps.Keys(found)) {
		lists = append(lists, found[project])
	}
	return lists
}

func (b *Box) whyKeep() error {
	if _, err := b.Exists(); err != nil {
		return fmt.Errorf("%w; its files are in %s", err, b.Path)
	}
	if _, err := os.Stat(b.Root); err != nil {
		return errors.New("its project is gone, so what is pending cannot be told; to drop it: " + b.forcedRemoval())
	}
	pending, err := b.Pending()
	if err == nil && !pending.Empty() {
		return errors.New("it " + ErrPending.Error())
	}
	return err
}

func olderThan(dir string, age time.Duration) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) >= age {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}

// ForgetUndo frees, in every idle box, what an undo would need.
func ForgetUndo(h view.Host, pol *policy.Policy, notify func(string)) error {
	boxes, err := AllBoxes(h, pol, notify)
	for _, b := range boxes {
		// What another version wrote is not this one's to settle.
		if exists, err := b.Exists(); !exists || err != nil {
			notify("passed over " + b.Path + ", which is no box that this cordon can use")
			continue
		}
		unlock, lockErr := b.lock(editing)
		if lockErr != nil {
			notify(lockErr.Error())
			continue
		}
		changes, openErr := b.Changes()
		if err = errors.Join(err, openErr); openErr == nil {
			err = errors.Join(err, changes.ForgetUndo())
		}
		unlock()
	}
	return err
}
