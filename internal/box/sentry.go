package box

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"cordon/internal/change"
	"cordon/internal/fence"
	"cordon/internal/fsx"
	"cordon/internal/git"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// cleanAt is where a box with a sentry has the copies of git's configuration
// that are without credentials. The guest can mount only what is in the box.
const cleanAt = wire.OwnDir + "/clean"

// mostAnnounced bounds the new held paths that one command is told of.
const mostAnnounced = 8

// sentry keeps up the mounts that guard a warm box's direct workspace, which fall
// off whenever the host replaces a file. In a guarded box it also makes every held
// path read-only, and reports those that the box may have made.
type sentry struct {
	*liveBox
	fence *fence.Fence // nil unless the box is guarded

	turn  sync.Mutex
	known map[string]string // the paths that were fixed at the last look
	// active says that the box may have written since the last look.
	active bool
	news   []journal.Held // that no command has been told of
}

// wantsSentry is asked before the view is worked out.
func (l *liveBox) wantsSentry() bool {
	return l.warm && l.Policy.Workspace == policy.Direct && l.Policy.Backend == "native"
}

func (b *Box) cleanDir() string { return filepath.Join(b.data, "clean") }

// readySentry makes what the view needs for one.
func (l *liveBox) readySentry() error {
	if !l.wantsSentry() {
		return nil
	}
	if l.Guarded && l.Repo != nil {
		_ = os.Mkdir(l.Repo.Common+"/hooks", 0o777) // only what exists can be made read-only
	}
	l.work.more = append(l.work.more, wire.Mount{Kind: wire.Bind, Target: cleanAt, Source: l.cleanDir()})
	return errors.Join(os.RemoveAll(l.cleanDir()), os.Mkdir(l.cleanDir(), 0o700))
}

// postSentry guards a box that has just been built.
func (l *liveBox) postSentry() error {
	if !l.wantsSentry() {
		return nil
	}
	s := &sentry{liveBox: l}
	if l.Guarded {
		s.fence = fence.New(fence.Config{Root: l.Root, Repo: l.Repo, Held: change.HeldReasons(l.Policy.Hold)})
		l.onSettle(s.dismiss)
	}
	l.sentry = s
	_, err := s.look("", false)
	return err
}

// beforeCommand puts the guard back as it should be.
func (s *sentry) beforeCommand() error {
	if s == nil {
		return nil
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	if _, err := s.look("", false); err != nil {
		return fmt.Errorf("cannot guard the project, so the command was not run: %w", err)
	}
	s.active = true
	return nil
}

// afterCommand guards and reports what a run has made.
func (s *sentry) afterCommand(run string, note func(string)) {
	if s == nil || s.fence == nil {
		return
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	// Only a box that was still before the look can have written nothing since.
	s.active = true
	still := s.isStill()
	sure, err := s.look(run, true)
	if s.active = !still || !sure; err != nil && s.life.Err() == nil {
		note("cannot look for new held paths: " + err.Error())
	}
	for i, h := range s.news {
		if i == mostAnnounced {
			note(fmt.Sprintf("and %s; `cordon status%s` lists them", text.Count(len(s.news)-i, "more held path"), s.Name.Flag()))
			break
		}
		what := "new held path"
		if h.Replaced {
			what = "replaced held path"
		}
		note(fmt.Sprintf("%s: %s (%s); it is read-only in the box from now on, and the user should review it", what, h.Path, h.Reason))
	}
	s.news = nil
}

// isStill reports whether the box has no process, and no command about to start.
func (s *sentry) isStill() bool {
	s.mu.Lock()
	commands := s.commands
	s.mu.Unlock()
	restored, err := s.sandbox.Restore(nil)
	return commands == 0 && err == nil && !restored.Busy
}

// dismiss logs what the box's last processes have left.
func (s *sentry) dismiss() {
	s.turn.Lock()
	defer s.turn.Unlock()
	if survey, err := s.survey(); err == nil {
		_ = s.report("", survey.Fixed, nil) // a log that fails is reported when it is closed
	}
	s.fence.Close()
}

// look is called with turn held. It reports whether it can have missed nothing.
func (s *sentry) look(run string, afterRun bool) (sure bool, err error) {
	survey, err := s.survey()
	if err != nil {
		return false, err
	}
	mounts, err := s.mounts(survey)
	if err != nil {
		return false, err
	}
	restored, err := s.sandbox.Restore(mounts)
	if err != nil {
		return false, err
	}
	// Between commands, a file that has been replaced is one that the user saved.
	var replaced []string
	if afterRun {
		replaced = restored.Made
	}
	return survey.Sure, s.report(run, survey.Fixed, replaced)
}

func (s *sentry) survey() (fence.Survey, error) {
	if s.fence == nil {
		return fence.Survey{}, nil
	}
	survey, err := s.fence.Survey()
	// The operator can open a held path by naming it, unless it is git's or ours.
	for _, path := range s.Policy.Write {
		if path = resolve(path); !fence.IsGits(survey.Fixed[path]) && path != s.projectFile() {
			delete(survey.Fixed, path)
		}
	}
	return survey, err
}

func (s *sentry) projectFile() string { return filepath.Join(s.Root, "cordon.toml") }

// report logs the paths that are new since the last look, or among replaced.
func (s *sentry) report(run string, fixed map[string]string, replaced []string) error {
	for _, path := range slices.Sorted(maps.Keys(fixed)) {
		_, known := s.known[path]
		if !s.active || known && !slices.Contains(replaced, path) {
			continue
		}
		name := append(beneath(s.Root, path), path)[0]
		h := journal.Held{Path: s.access.vault.Redact(name), Reason: fixed[path], Replaced: known}
		if err := s.recordFor(run, h); err != nil {
			return err
		}
		s.news = append(s.news, h)
	}
	s.known = fixed
	return nil
}

// mounts lists all that should lie over the workspace, lowest first.
func (s *sentry) mounts(survey fence.Survey) (mounts []wire.Mount, err error) {
	add := func(kind wire.Kind, paths ...string) {
		for _, path := range paths {
			mounts = append(mounts, wire.Mount{Kind: kind, Target: path})
		}
	}
	add(wire.Pin, survey.Pinned...)
	add(wire.Frozen, slices.Sorted(maps.Keys(survey.Fixed))...)
	if s.fence == nil {
		add(wire.Frozen, s.projectFile())
		if s.Repo != nil {
			add(wire.Frozen, s.work.gitsOwn()...)
		}
	}
	hidden, _, err := view.Hidden(s.Policy.Hide, s.Root)
	if err != nil {
		return nil, err
	}
	hidden = append(hidden, s.sealPaths()...)
	clean, err := s.cleanConfigs(hidden)
	mounts = append(mounts, clean...)
	for _, path := range hidden {
		if s.sandbox.view.Shows(filepath.Dir(path)) {
			add(wire.Mask, path)
		}
	}
	return mounts, err
}

// cleanConfigs stands a copy in for each file of git's that has credentials now.
func (s *sentry) cleanConfigs(hidden []string) (mounts []wire.Mount, err error) {
	repo := s.Repo
	if repo == nil { // there may be one by now
		if repo, _ = git.Discover(s.Root); repo == nil || repo.Top != s.Root {
			return nil, nil
		}
	}
	scrubbed, err := repo.Scrubbed()
	for path, data := range scrubbed {
		if slices.ContainsFunc(hidden, func(above string) bool { return view.Within(path, above) }) {
			continue
		}
		name := fmt.Sprintf("/%x", sha256.Sum256(data))
		if _, missing := os.Stat(s.cleanDir() + name); missing != nil {
			err = cmp.Or(err, fsx.ReplaceUnsynced(s.cleanDir()+name, data, 0o644))
		}
		mounts = append(mounts, wire.Mount{Kind: wire.Bind, Target: path, Source: cleanAt + name})
	}
	return mounts, err
}
