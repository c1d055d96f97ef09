package carry

import (
	"errors"
	"os"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/text"
)

// staged is plan.json. Writing it is what commits a fetch: before that the upper
// folders are untouched, and after it the fetch can be finished with no far side.
type staged struct {
	Version int      `json:"version"`
	Layers  [][]step `json:"layers"`
}

// maxSkipped bounds what the far side tells of paths that it could not carry.
const maxSkipped = 100

func (a *Account) stage() blobs { return blobs(a.file("stage")) }

func (a *Account) planFile() string { return a.file("stage/plan.json") }

// Reopen opens the box on a new line, to fetch from it. Whatever still runs in it
// is ended.
func (a *Account) Reopen(l *Line) error { return l.open(opening{ID: a.ID, Existing: true}) }

// Fetch lays over the layers what has changed on the far side since the push.
// Nothing may run there. room is how many bytes it may write.
func (a *Account) Fetch(l *Line, layers []Layer, room int64) error {
	if !a.Unfetched {
		return nil
	}
	if !a.Staged() {
		if err := a.gather(l, layers, room); err != nil {
			return err
		}
	}
	if err := a.Finish(layers); err != nil {
		return err
	}
	l.fetched()
	return nil
}

func (l *Line) fetched() {
	l.unfetched.Store(false)
	_, _ = l.call(message{Verb: verbFetched}) // without it, the far side only keeps the box for longer
}

func (a *Account) gather(l *Line, layers []Layer, room int64) error {
	n, err := readNodes(a.file("sent"))
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	m, err := l.ask(message{Verb: verbLook, Roots: a.Roots}, nil, labour)
	switch {
	case err != nil:
		return err
	case len(m.Roots) != len(a.Roots) || len(m.Skipped) > maxSkipped || slices.ContainsFunc(m.Roots, func(h hash) bool { return !h.valid() }):
		return errOutOfTurn
	case len(layers) != len(a.Roots):
		return errors.New("the project's git directory has moved since the run")
	}
	for _, s := range m.Skipped {
		a.Skipped(printable(s.Path), errors.New(printable(s.Why)))
	}
	if slices.Equal(m.Roots, a.Roots) {
		return nil
	}
	plan := staged{Version: version}
	for i, layer := range layers {
		if err := l.talk.pullNodes(n, []pair{{a.Roots[i], m.Roots[i]}}, func(h hash, node []byte) error { n.held[h] = node; return nil }); err != nil {
			return err
		}
		p := &planner{nodes: n, hidden: newPathSet(append(respell[string](a.Hidden[i]), layer.Hidden...)), skipped: a.Skipped}
		if err := p.over(layer.Lower, layer.Upper, a.Roots[i], m.Roots[i]); err != nil {
			return err
		}
		if err := noteWhatWas(layer.Upper, p.steps); err != nil {
			return err
		}
		plan.Layers = append(plan.Layers, p.steps)
	}
	files, size := contents(plan.Layers...)
	wants, arriving := a.stage().lacking(files)
	if size+arriving > room {
		return fault.New("the changes need %s of disk to come back, and %s may be used", text.Size(size+arriving), text.Size(room)).
			Hint("free some space, or lower limits.min_free_disk")
	}
	if err := os.MkdirAll(string(a.stage()), 0o700); err != nil {
		return err
	}
	if err := l.talk.pullFiles(wants, a.stage()); err != nil {
		return err
	}
	if err := errors.Join(plan.agrees(), a.stage().sync(files)); err != nil {
		return err
	}
	return writeJSON(a.planFile(), plan, true)
}

// agrees refuses a plan that gives one content two sizes, and so could not be finished.
func (plan staged) agrees() error {
	sizes := map[hash]int64{}
	for _, s := range slices.Concat(plan.Layers...) {
		if size, seen := sizes[s.Hash]; seen && size != s.Size {
			return errNode
		}
		sizes[s.Hash] = s.Size
	}
	return nil
}

// over plans for the top of two layers. lower may be "".
func (p *planner) over(lower, upper string, old, now hash) (err error) {
	var top site
	defer func() { top.close() }()
	if lower != "" {
		if top.lower, err = fsx.Open(lower); err != nil {
			return err
		}
	}
	if upper != "" {
		if top.upper, err = openOwn(upper); err != nil {
			return err
		}
	}
	return p.folder(top, old, now)
}

// Staged reports whether a fetch has all that it needs, and waits for Finish.
func (a *Account) Staged() bool {
	_, err := os.Lstat(a.planFile())
	return a.Unfetched && err == nil
}

func (a *Account) close() error {
	was := a.Unfetched
	a.Unfetched = false
	if err := a.save(); err != nil {
		a.Unfetched = was
		return err
	}
	return fsx.RemoveAll(a.file("stage"))
}

// Withdraw closes the account of a push on which no command has run.
func (a *Account) Withdraw(l *Line) error {
	if !a.Unfetched {
		return nil
	}
	defer l.fetched()
	return a.close()
}

// GiveUp forgets the work that has not been fetched, and has the next push remove
// all that earlier runs have left in the far side's trees.
func (a *Account) GiveUp() error {
	if a.ID == "" {
		return nil
	}
	a.Clean, a.Cleanings = true, a.Cleanings+1
	return a.close()
}

// Drop removes the box from the far side. With purge, so goes all that is kept
// there only to spare later transfers.
func (a *Account) Drop(l *Line, purge bool) error {
	err := a.Reopen(l)
	if err == nil {
		_, err = l.call(message{Verb: verbDrop, Purge: purge})
	}
	if errors.Is(err, ErrLost) {
		return nil
	}
	return err
}
