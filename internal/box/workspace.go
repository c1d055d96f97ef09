package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cordon/internal/backend"
	"cordon/internal/fsx"
	"cordon/internal/mountinfo"
	"cordon/internal/policy"
	"cordon/internal/replica"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// layer is a directory of the host with the box's changes over it: the project,
// or a git directory that lies outside the project.
type layer struct {
	lower, upper string
	dir          string // for the work directory, the copy and the survey
	copied       bool
}

func (b *Box) gitIsOutside() bool { return b.Repo != nil && !view.Within(b.Repo.Common, b.Root) }

// gitLayer returns the upper directory that corresponds to the git directory.
func (b *Box) gitLayer(projectUpper string) string {
	switch {
	case b.Repo == nil:
		return ""
	case b.gitIsOutside():
		return filepath.Join(b.data, "gitdir", "upper")
	}
	return filepath.Join(projectUpper, b.Repo.Common[len(b.Root):])
}

func (b *Box) layers(projectUpper string) []*layer {
	layers := []*layer{{lower: b.Root, upper: projectUpper, dir: filepath.Join(b.data, "project")}}
	if b.gitIsOutside() {
		layers = append(layers, &layer{lower: b.Repo.Common, upper: b.gitLayer(projectUpper), dir: filepath.Join(b.data, "gitdir")})
	}
	return layers
}

// workspace is how one run sees the project.
type workspace struct {
	*Box
	mode       policy.Workspace
	layers     []*layer
	hidden     []string
	scrubbed   map[string][]byte
	more       []wire.Mount // beside the layers
	hostMounts mountinfo.Table
	// refused lists the targets at which the kernel has refused an overlay.
	refused []string
	far     *farSide // nil unless the guest is on another machine
	// dryRun and silent are for a plan, and for cordon's own errands.
	dryRun, silent bool
}

func (b *Box) workspace(mode policy.Workspace, upper string, hidden []string) (*workspace, error) {
	w := &workspace{Box: b, mode: mode, layers: b.layers(upper), hidden: hidden}
	var err error
	if b.Policy.Backend.Far() {
		w.far = &farSide{}
		if w.far.account, err = b.account(); err != nil {
			return nil, err
		}
	}
	if w.hostMounts, err = mountinfo.Read(); err != nil || b.Repo == nil {
		return w, err
	}
	w.scrubbed, err = b.Repo.Scrubbed()
	return w, err
}

// mounts shows the layers, and brings any copy of one up to date.
func (w *workspace) mounts() ([]wire.Mount, error) {
	var mounts []wire.Mount
	for _, l := range w.layers {
		m := wire.Mount{Kind: wire.Bind, Target: l.lower, Source: l.lower, Writable: w.mode != policy.ReadOnly}
		replace := w.replacements(l)
		for path, data := range replace {
			m.Replace = append(m.Replace, wire.File{Path: path, Data: string(data)})
		}
		if w.mode == policy.Direct {
			mounts = append(mounts, m)
			continue
		}
		if err := w.repointWorkTrees(l); err != nil {
			return nil, err
		}
		overlays, reason := w.features().Has(backend.Overlays), ""
		if overlays {
			reason = w.whyCopy(l)
		}
		if overlays && reason == "" {
			m.Kind, m.Upper, m.Work = wire.Overlay, l.upper, filepath.Join(l.dir, "work")
			mounts = append(mounts, m)
			continue
		}
		if overlays && !l.copied && !w.silent {
			w.Notify(fmt.Sprintf("using the copying workspace for %s: %s", l.lower, reason))
		}
		if err := w.copy(l, replace); err != nil {
			return nil, fmt.Errorf("copying %s: %w", l.lower, err)
		}
		m.Source, m.Replace = l.replica().Tree(), nil
		mounts = append(mounts, m)
	}
	if w.mode == policy.Direct && w.Repo != nil {
		mounts = append(mounts, w.guardGit()...)
	}
	return append(mounts, w.more...), nil
}

// replacements returns what stands in for files of a layer, by their paths in it.
func (w *workspace) replacements(l *layer) map[string][]byte {
	replace := map[string][]byte{}
	for path, data := range w.standIns() {
		if rel := beneath(l.lower, path); len(rel) > 0 {
			replace[rel[0]] = data
		}
	}
	return replace
}

// guardGit keeps a box that writes through from choosing, by the plain ways,
// what the host's git runs.
func (w *workspace) guardGit() (mounts []wire.Mount) {
	if !w.gitIsOutside() {
		mounts = append(mounts, wire.Mount{Kind: wire.Pin, Target: w.Repo.Common})
	}
	for _, path := range w.gitsOwn() {
		m := wire.Mount{Kind: wire.Bind, Target: path, Source: path}
		if data, ok := w.scrubbed[path]; ok {
			m = wire.Mount{Kind: wire.Text, Target: path, Data: data}
		}
		if info, err := os.Lstat(path); err == nil && info.Mode().Type() != os.ModeSymlink {
			mounts = append(mounts, m)
		}
	}
	return mounts
}

func (w *workspace) gitsOwn() []string {
	paths := []string{w.Repo.Common + "/hooks", w.Repo.Common + "/config", w.Repo.Dir + "/config.worktree", w.Repo.Dir + "/commondir"}
	if w.Repo.Dir != w.Root+"/.git" {
		paths = append(paths, w.Root+"/.git")
	}
	return paths
}

// whyCopy says why an overlay cannot serve a layer, or returns "".
func (w *workspace) whyCopy(l *layer) string {
	mount := w.hostMounts.Beneath(l.lower)
	switch {
	case w.Policy.Copy:
		return "--copy asks for it"
	case mount != "":
		return "it holds another mount, " + mount
	case slices.Contains(w.refused, l.lower), fsx.OnOverlay(w.Host.State):
		return "the kernel refuses an overlay on it"
	case w.mode == policy.ReadOnly:
		return "" // owners matter only to writes
	}
	if found, _ := os.ReadFile(l.surveyFile()); len(found) > 0 {
		return string(found)
	}
	return replica.Unfit(l.lower)
}

func (l *layer) replica() replica.Config {
	return replica.Config{Dir: filepath.Join(l.dir, "copy"), Lower: l.lower, Upper: l.upper}
}

func (w *workspace) copy(l *layer, replace map[string][]byte) error {
	if l.copied || w.dryRun {
		return nil
	}
	if err := os.MkdirAll(l.upper, 0o700); err != nil {
		return err
	}
	c := l.replica()
	c.Hidden, c.Replace, c.Progress = beneath(l.lower, w.hidden...), replace, w.Progress
	var done func()
	c.Skipped, done = w.skipped("left out of the copy")
	defer done()
	if w.Progress != nil {
		defer w.Progress(0, 0)
	}
	l.copied = true
	_, err := replica.Sync(c)
	return err
}

// harvest folds what a run did in a copy back into the layer.
func (b *Box) harvest(layers []*layer) (err error) {
	for _, l := range layers {
		c := l.replica()
		var done func()
		c.Skipped, done = b.skipped("could not be kept from the copy")
		err = errors.Join(err, replica.Harvest(c))
		done()
	}
	return err
}

// skipped gathers paths that could not be carried over into one line.
func (b *Box) skipped(what string) (hear func(string, error), done func()) {
	var first string
	count := 0
	hear = func(path string, why error) {
		if count++; count == 1 {
			first = fmt.Sprintf("%s (%v)", path, why)
		}
	}
	return hear, func() {
		if count > 1 {
			first += fmt.Sprintf(", and %d more", count-1)
		}
		if count > 0 {
			b.Notify(what + ": " + first)
		}
	}
}

// beneath returns, relative to dir, those of paths that lie beneath it.
func beneath(dir string, paths ...string) (relative []string) {
	for _, path := range paths {
		if path != dir && view.Within(path, dir) {
			relative = append(relative, path[len(dir)+1:])
		}
	}
	return relative
}

// surveyFile holds why the tree is unfit for an overlay, and is empty if it
// has been found fit.
func (l *layer) surveyFile() string { return filepath.Join(l.dir, "survey") }

// survey looks through the trees, in the background, for files that an overlay
// could not change. A tree that is fit is looked through once per box. The
// returned function stops the work.
func (w *workspace) survey() (stop func()) {
	if !w.features().Has(backend.Overlays) {
		return func() {}
	}
	const headStart = 20 * time.Millisecond // a short command should have the machine
	ctx, cancel := context.WithCancel(context.Background())
	var news []string
	done := make(chan struct{})
	timer := time.AfterFunc(headStart, func() {
		defer close(done)
		for _, l := range w.layers {
			if found, err := os.ReadFile(l.surveyFile()); w.mode != policy.Review || err == nil && len(found) == 0 {
				continue
			}
			reason, err := replica.Survey(ctx, l.lower)
			if err == nil && fsx.Replace(l.surveyFile(), []byte(reason), 0o600) == nil && reason != "" && !l.copied {
				news = append(news, "later runs will use the copying workspace, as this one could not write everywhere: "+reason)
			}
		}
	})
	return func() {
		if cancel(); !timer.Stop() {
			<-done
		}
		for _, line := range news {
			w.Notify(line)
		}
	}
}
