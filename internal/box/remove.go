package box

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/journal"
	"cordon/internal/output"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
	"cordon/internal/view"
)

// Boxes returns the project's boxes, by name.
func (p *Project) Boxes(pol *policy.Policy, notify func(string)) ([]*Box, error) {
	return p.boxesIn(p.boxesDir(), pol, notify)
}

func (p *Project) boxesIn(dir string, pol *policy.Policy, notify func(string)) ([]*Box, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	var boxes []*Box
	for _, e := range entries {
		named := *pol
		if named.Box.UnmarshalText([]byte(e.Name())) == nil && e.IsDir() {
			b := p.Box(&named, notify)
			b.Path = filepath.Join(dir, e.Name())
			b.data = b.Path
			boxes = append(boxes, b)
		}
	}
	return boxes, err
}

// AllBoxes returns the boxes of every project, also of those that are gone.
func AllBoxes(h view.Host, pol *policy.Policy, notify func(string)) ([]*Box, error) {
	dirs, err := os.ReadDir(filepath.Join(h.State, "boxes"))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	var all []*Box
	for _, dir := range dirs {
		p := &Project{Host: h}
		boxes, listErr := p.boxesIn(filepath.Join(h.State, "boxes", dir.Name()), pol, notify)
		err = errors.Join(err, listErr)
		for _, b := range boxes {
			if m, err := readManifest(b.Path); err == nil && p.Root == "" {
				*p = *ProjectAt(h, m.Project)
			}
		}
		all = append(all, boxes...)
	}
	return all, err
}

// LastUsed is when the box's log was last written to.
func (b *Box) LastUsed() time.Time {
	for _, path := range []string{filepath.Join(b.Path, journal.LogFile), b.Path} {
		if info, err := os.Stat(path); err == nil {
			return info.ModTime()
		}
	}
	return time.Time{}
}

// ErrPending is in the chain of the error with which Remove keeps a box.
var ErrPending = errors.New("has pending work")

// Remove deletes the box, and returns where its log has been put, if it had
// one. Without force it refuses a box that has pending work, or of which that
// cannot be told.
func (b *Box) Remove(force bool) (logDir string, err error) { return b.remove(force, false) }

// Erase is Remove, and also has a worker drop what it keeps for the next box.
func (b *Box) Erase(force bool) (logDir string, err error) { return b.remove(force, true) }

func (b *Box) remove(force, purge bool) (logDir string, err error) {
	// This takes the shared lock for a moment, so it comes first.
	if !force {
		if _, err := b.Exists(); err != nil {
			return "", err
		}
		if _, err := os.Stat(b.Root); errors.Is(err, os.ErrNotExist) {
			return "", fault.New("the project of box %s is gone, so what is pending cannot be told", b.Name).
				Hint("put the project back at %s, or drop the box with `%s`", b.Root, b.forcedRemoval())
		}
		if _, err := b.Settle(); err != nil {
			return "", b.damaged(err)
		}
	}
	dir, err := os.Open(b.Path)
	if err != nil {
		return "", err
	}
	defer fsx.Release(dir)
	if !tryLock(dir, unix.LOCK_EX) {
		return "", fault.New("box %s %w", b.Name, ErrBusy).Hint("wait for its runs to end, or end it with `cordon down%s`%s", b.Name.Flag(), b.where())
	}
	if !force {
		if pending, err := b.Pending(); err != nil {
			return "", b.damaged(err)
		} else if !pending.Empty() {
			return "", fault.New("box %s %w", b.Name, ErrPending).
				Hint("see it with `cordon status -b %s`%s, or drop it with `%s`", b.Name, b.where(), b.forcedRemoval())
		}
	}
	b.dropFar(purge)
	// One rename takes the box away whole. If a kill leaves more than the log
	// in the new place, gc takes that with the log.
	removed := filepath.Join(b.Host.State, "removed")
	logDir = filepath.Join(removed, filepath.Base(filepath.Dir(b.Path))+"-"+string(b.Name)+time.Now().UTC().Format("-20060102T150405.000"))
	if err := errors.Join(os.MkdirAll(removed, 0o700), os.Rename(b.Path, logDir)); err != nil {
		return "", err
	}
	_ = os.Remove(filepath.Dir(b.Path)) // if it was the project's last
	return keepOnlyLog(logDir)
}

// forcedRemoval is the command that removes this box, and no other of its name.
func (b *Box) forcedRemoval() string {
	if b.byPath {
		return text.Shell("cordon", "rm", "--force", "--project", b.Root, string(b.Name))
	}
	return "cordon rm --force " + string(b.Name)
}

// where follows a suggested command that has to be typed in the box's project.
func (b *Box) where() string {
	if b.byPath {
		return " in " + b.Root
	}
	return ""
}

func keepOnlyLog(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	// What stays of the output is the list of what was pruned. On a full disk
	// not even that does.
	_, pruneErr := output.Prune(dir, 0, false)
	for _, e := range entries {
		if name := e.Name(); name != journal.LogFile && name != journal.SealFile && (name != output.Folder || pruneErr != nil) {
			err = errors.Join(err, fsx.RemoveAll(filepath.Join(dir, name)))
		}
	}
	if os.Remove(dir) == nil {
		return "", err
	}
	return dir, err
}
