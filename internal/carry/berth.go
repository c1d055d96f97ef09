package carry

import (
	"errors"
	"os"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

// berth is one box on the far side. Whoever serves it holds a lock on its folder:
//
//	state.json         the berthState
//	evict              asks the holder to let go
//	hashes             of the files in the trees
//	home/              the box's HOME
//	project/, gitdir/  tree/, which is an upper layer over the base or a whole copy, and work/
//	own/, tmp/         of a flat view
type berth struct {
	berthState
	store     *Store
	dir       string
	held      *os.File
	throwaway bool
}

type berthState struct {
	Version   int          `json:"version"`
	Birth     string       `json:"birth"`
	Unfetched bool         `json:"unfetched,omitempty"`
	Layers    []layerState `json:"layers,omitempty"`
	Ignoring  Ignoring     `json:"ignoring"`
	// Torn says that a push was cut short while it wrote.
	Torn bool `json:"torn,omitempty"`
}

type layerState struct {
	Base hash `json:"base,omitempty"` // none for a copy
	Sent hash `json:"sent,omitempty"`
}

func (s *Store) berth(id string) *berth { return &berth{store: s, dir: s.path("boxes", id)} }

func (b *berth) tree(i int) string { return layerDir(b.dir, i) + "/tree" }

// lower is "" for a copy.
func (b *berth) lower(i int) string {
	if b.Layers[i].Base == "" {
		return ""
	}
	return b.store.baseDir(b.Layers[i].Base)
}

func (b *berth) load() error {
	err := readJSON(b.dir+"/state.json", &b.berthState, &b.Version)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err == nil && len(b.Layers) > maxLayers {
		return errors.New(b.dir + "/state.json is damaged")
	}
	return err
}

func (b *berth) save() error {
	b.Version = version
	return writeJSON(b.dir+"/state.json", b.berthState, !b.throwaway)
}

func (b *berth) tryLock() error {
	f, err := os.Open(b.dir)
	if err != nil {
		return err
	}
	if err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		held, _ := f.Stat()
		if now, _ := os.Stat(b.dir); now == nil || !os.SameFile(held, now) {
			err = os.ErrNotExist
		}
	}
	if err != nil {
		_ = f.Close()
		return err
	}
	b.held = f
	return nil
}

func (b *berth) unlock() {
	now := time.Now()
	_ = os.Chtimes(b.dir, now, now)
	_ = fsx.Release(b.held)
}

// evicted reports whether another line waits for the box.
func (b *berth) evicted() bool {
	_, err := os.Lstat(b.dir + "/evict")
	return err == nil
}

// open takes a box from whoever has it, whose supervisor must have gone.
func (s *Store) open(o opening) (*berth, error) {
	if !isID(o.ID) {
		return nil, errOutOfTurn
	}
	b := s.berth(o.ID)
	b.throwaway = o.Throwaway
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if !o.Existing {
			if err := os.MkdirAll(b.dir, 0o700); err != nil {
				return nil, err
			}
		}
		err := b.tryLock()
		switch {
		case err == nil:
			if err := b.moor(o.Existing); err != nil {
				b.unlock()
				return nil, err
			}
			return b, nil
		case errors.Is(err, os.ErrNotExist) && o.Existing:
			return nil, ErrLost
		case time.Since(began) > time.Minute:
			return nil, fault.New("the box is still in use there: %w", err).Hint("try again")
		}
		_ = os.WriteFile(b.dir+"/evict", nil, 0o600) // the next turn tries again
	}
}

func (b *berth) moor(existing bool) error {
	_ = os.Remove(b.dir + "/evict")
	switch err := b.load(); {
	case err != nil || b.Birth != "":
		return err
	case existing:
		return ErrLost
	}
	unlock, err := b.store.lock()
	if err != nil {
		return err
	}
	defer unlock()
	if err := b.store.charge(8*blockSize, nil); err != nil {
		return errors.Join(err, b.remove())
	}
	b.Birth = newID()
	return errors.Join(os.MkdirAll(b.dir+"/home", 0o700), b.save())
}

// remove takes the state first, so that no part of the box passes for the whole.
func (b *berth) remove() error {
	_ = os.Remove(b.dir + "/state.json")
	return fsx.RemoveAll(b.dir)
}

// look describes the trees as they are.
func (b *berth) look(known *hashes, all bool, skipped func(string, error)) (o *offer, roots []hash, err error) {
	o = newOffer(newNodes(b.store.node))
	for i, layer := range b.Layers {
		at := sight{base: layer.Base, sent: layer.Sent, rules: b.Ignoring.rules()}
		at.rules.off = i > 0
		if at.upper, err = openOwn(b.tree(i)); err != nil {
			return o, nil, err
		}
		l := &looker{offer: o, hashes: known, tree: o.over(at.upper), skipped: skipped, all: all}
		if layer.Base != "" {
			if at.lower, err = fsx.Open(b.lower(i)); err != nil {
				return o, nil, err
			}
			o.over(at.lower)
		}
		root, _, err := l.folder(at)
		if err != nil {
			return o, nil, err
		}
		roots = append(roots, root)
	}
	return o, roots, nil
}
