package box

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/backend/vm"
	"cordon/internal/fsx"
	"cordon/internal/policy"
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
		n, pruneErr := b.Prune(pol.Keep, dryRun)
		if err = errors.Join(err, pruneErr); n > 0 {
			swept = append(swept, Swept{Box: b, Pruned: n})
		}
	}
	if !dryRun {
		for _, dir := range []string{"hashes", lastRuns, vm.CacheDir} {
			for _, memo := range olderThan(filepath.Join(h.State, dir), pol.Keep) {
				_ = os.Remove(memo)
			}
		}
	}
	return swept, errors.Join(err, listErr)
}

func (b *Box) whyKeep() error {
	if _, err := b.Exists(); err != nil {
		return err
	}
	if _, err := os.Stat(b.Root); err != nil {
		return errors.New("its project is gone, so what is pending cannot be told")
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
