package box

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"cordon/internal/backend"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// sandbox is a finished box with no command in it yet.
type sandbox struct {
	*backend.Session
	backend.Built
	view  *view.View
	image *journal.Image // nil but in a container
	// clear, if set, removes what was made for a flat view.
	clear func()
	// redact knows the secrets that may not go to a guest elsewhere.
	redact func(string) string
}

// Close ends the box.
func (s *sandbox) Close() error {
	if s.clear != nil {
		defer s.clear()
	}
	return s.Session.Close()
}

// launch starts a guest in the background, since the kernel takes a while to
// make namespaces and needs nothing from us to do it.
type launch struct {
	wait  func() (backend.Guest, error)
	taken bool
	idle  bool // nothing has been started
}

func (b *Box) launch(p *policy.Policy) *launch {
	walls := b.walls()
	slow, ok := walls.(backend.Slow)
	if !ok {
		return launchIn(walls, p)
	}
	// It starts only once it is wanted, so that no refusal waits for it.
	l := &launch{idle: true}
	l.wait = sync.OnceValues(func() (backend.Guest, error) {
		l.idle = false
		return slow.Telling(b.Notify).Start(p)
	})
	return l
}

func launchIn(walls backend.Backend, p *policy.Policy) *launch {
	l := &launch{wait: sync.OnceValues(func() (backend.Guest, error) { return walls.Start(p) })}
	go l.wait() //nolint:errcheck // take or abandon has the result
	return l
}

func (l *launch) take() (backend.Guest, error) {
	l.taken = true
	return l.wait()
}

// abandon ends the guest unless someone has taken it.
func (l *launch) abandon() {
	if l.idle {
		return
	}
	if guest, err := l.wait(); err == nil && !l.taken {
		_ = guest.Close()
	}
}

// entry is what a sandbox is wanted for.
type entry struct {
	policy *policy.Policy
	dir    string // the working directory
	extra  view.Extra
	listen []string
	redact func(string) string // for a guest elsewhere
	own    bool                // it is the box's own sandbox, and no errand's
	// viewed, if set, is called when the view has been worked out.
	viewed func()
	// interrupted, if set, may break off a machine's boot.
	interrupted interruption
}

// home is the box's, or for a guest elsewhere what is laid over the one there.
func (w *workspace) home() string {
	if w.far != nil {
		return filepath.Join(w.data, "far", "seed")
	}
	return filepath.Join(w.data, "home")
}

// view works out what a sandbox sees.
func (w *workspace) view(e entry) (*view.View, error) {
	if w.far != nil {
		v, _, err := view.Afar(w.farSpec(e))
		return v, err
	}
	mounts, err := w.mounts()
	if err != nil {
		return nil, err
	}
	volumes, err := w.volumesOf(e.policy)
	if err != nil {
		return nil, err
	}
	return w.buildView(view.Spec{
		Host: w.Host, Mounts: w.hostMounts, Policy: e.policy, Project: w.Root, Repo: w.Repo, Dir: e.dir, Extra: e.extra, Workspace: mounts, Hidden: append(w.sealPaths(), w.hidden...),
		Home: w.home(), Caches: filepath.Join(w.data, "caches"), NoOverlay: w.refused, Volumes: volumes, Flat: w.flat(),
	})
}

// enter has a guest build the box. Where the kernel refuses an overlay, it
// starts again with a view that does without.
func (w *workspace) enter(e entry, started *launch) (*sandbox, error) {
	v, err := w.ready(e, started)
	if err != nil {
		return nil, errors.Join(err, w.far.unsent())
	}
	if e.viewed != nil {
		e.viewed()
	}
	guest, err := started.take()
	if err != nil {
		return nil, err
	}
	s := &sandbox{Session: &backend.Session{Guest: guest}, view: v, redact: e.redact}
	if s.clear, err = w.furnish(v); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	built := func() {}
	if b := e.policy.Backend; b == policy.VM || b == policy.Container {
		built = w.waiting(e, "starting the box")
	}
	if err := w.boot(s, e); err != nil {
		built()
		return nil, errors.Join(err, s.Close())
	}
	err = s.setUp(e.interrupted, wire.Setup{Hostname: v.Hostname, Mounts: v.Mounts(), Resolver: view.ResolverAddress, Listen: flatAddresses(v.Flat, e.listen), Watch: watchFor(e.policy)})
	if built(); err == nil {
		return s, nil
	}
	err = errors.Join(err, w.far.unsent())
	_ = s.Close()
	failed, ok := errors.AsType[*wire.Failed](err)
	if !ok || len(failed.Overlays) == 0 || slices.Contains(w.refused, failed.Overlays[0]) {
		return nil, err
	}
	w.refused = append(w.refused, failed.Overlays...)
	again := w.launch(e.policy)
	defer again.abandon()
	return w.enter(e, again)
}

// waiting tells of a wait for the box's own sandbox. Any other may start while a
// command has the terminal.
func (w *workspace) waiting(e entry, what string) (done func()) {
	if w.Waiting == nil || !e.own {
		return func() {}
	}
	return w.Waiting(what)
}

// ready works out the view, and makes or sends what it shows.
func (w *workspace) ready(e entry, started *launch) (*view.View, error) {
	if w.far != nil {
		return w.furnishFar(e, started)
	}
	v, err := w.view(e)
	if err != nil {
		return nil, err
	}
	return v, makeSources(v)
}

// makeSources makes the box's own directories that a view mounts.
func makeSources(v *view.View) error {
	for _, e := range v.Entries {
		switch {
		case e.Private:
			if err := openHome(e.Source); err != nil {
				return err
			}
		case e.Kind == wire.Overlay:
			if err := errors.Join(readyWork(e.Mount), os.MkdirAll(e.Upper, 0o755)); err != nil {
				return err
			}
		}
	}
	return nil
}

// openHome makes a box's home, which a run may have closed even to its owner.
func openHome(dir string) error {
	return errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700))
}
