package carry

import (
	"cmp"
	"errors"
	"iter"

	"cordon/internal/change/stored"
	"cordon/internal/fsx"
)

// step makes one path of an upper folder what it is to be. No two steps of a plan
// have the same path, and none depends on what is there, so a plan that was cut
// short can be taken again from the top.
type step struct {
	Path   stored.Path `json:"path"`
	Kind   fsx.Kind    `json:"kind,omitempty"` // Absent removes
	Mode   uint32      `json:"mode,omitempty"`
	Size   int64       `json:"size,omitempty"`
	Hash   hash        `json:"sha256,omitempty"`
	Target []byte      `json:"target,omitempty"`
	Opaque bool        `json:"opaque,omitempty"`
	// Was and WasMode are of what the upper folder had there before a fetch.
	Was     fsx.Kind `json:"was,omitempty"`
	WasMode uint32   `json:"was_mode,omitempty"`
}

// planner works out how to lay over a lower and an upper folder what has changed
// between two trees. It removes only what the first of those has.
type planner struct {
	*nodes
	hidden pathSet
	// force lets a file take the place of a folder that holds more than that.
	force   bool
	skipped func(path string, why error)
	most    int // steps

	steps            []step
	visits, spelling int
}

var (
	errTooMany  = errors.New("more than 2,000,000 entries have changed, or their paths are too long in all")
	errHidden   = errors.New("it is hidden")
	errOccupied = errors.New("a folder is there, with files that the box was never sent")
)

// site is one folder of both layers. Either may be nil.
type site struct {
	path         string
	depth        int
	lower, upper *fsx.Dir
}

// held is what the layers have under one name.
type held struct {
	site
	name               string
	lower, upper, seen fsx.Stat
}

func (at site) look(name string) (h held, err error) {
	h = held{site: at, name: name}
	h.lower, _ = at.lower.Lstat(name)
	h.upper, err = at.upper.Lstat(name)
	if h.seen = cmp.Or(h.upper, h.lower); h.seen.Kind == fsx.Whiteout {
		h.seen = fsx.Stat{}
	}
	return h, err
}

// open returns the folder that shows under the name, if one does, and whether
// all of it can be read.
func (h held) open() (sub site, whole bool, err error) {
	sub = site{path: join(h.path, h.name), depth: h.depth + 1}
	if h.seen.Kind != fsx.Directory {
		return sub, true, nil
	}
	if sub.upper, err = enter(h.site.upper, h.name, h.upper); err != nil || h.lower.Kind != fsx.Directory || sub.upper.Opaque() {
		return sub, true, err
	}
	sub.lower, _ = h.site.lower.Searchable(h.name)
	return sub, sub.lower != nil, nil
}

func (at site) close() {
	at.lower.Close()
	at.upper.Close()
}

// visit counts the work, since a few nodes can name a vast tree.
func (p *planner) visit(path string, depth int) error {
	p.visits++
	if p.spelling += len(path); p.visits > 16*maxSteps || len(p.steps) >= cmp.Or(p.most, maxSteps) {
		return errTooMany
	}
	if tooDeep(path, depth) {
		return errTooDeep
	}
	return nil
}

func (p *planner) folder(at site, old, now hash) error {
	if old == now {
		return nil
	}
	pairs, err := p.pairs(old, now)
	if err != nil {
		return err
	}
	for was, is := range removalsFirst(pairs) {
		if p.visits++; was == is {
			continue
		}
		name := cmp.Or(was.name, is.name)
		path := join(at.path, name)
		if p.spelling += len(is.target); p.spelling > maxPathBytes {
			return errTooMany
		}
		if err := p.visit(path, at.depth+1); err != nil {
			return err
		}
		if p.hidden.has(path) {
			p.skipped(path, errHidden)
			continue
		}
		h, err := at.look(name)
		if err == nil {
			err = p.entry(h, was, is)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// removalsFirst is for volumes that ignore letter case, where a new name may be an old one.
func removalsFirst(pairs iter.Seq2[entry, entry]) iter.Seq2[entry, entry] {
	return func(yield func(entry, entry) bool) {
		for _, removals := range []bool{true, false} {
			for was, is := range pairs {
				if (is.kind == fsx.Absent) == removals && !yield(was, is) {
					return
				}
			}
		}
	}
}

func (p *planner) entry(h held, was, is entry) error {
	path, mark := join(h.path, h.name), len(p.steps)
	if is.kind == fsx.Directory {
		return p.descend(h, was, is)
	}
	switch gone, err := p.remove(h, was); {
	case err != nil || is.kind == fsx.Absent:
		return err
	case !gone && h.seen.Kind == fsx.Directory && !p.force:
		p.skipped(path, errOccupied)
		return nil
	}
	p.steps = append(p.steps[:mark], step{Path: stored.Path(path), Kind: is.kind, Mode: is.mode, Size: is.size, Hash: is.hash, Target: []byte(is.target)})
	return nil
}

func (p *planner) descend(h held, was, is entry) error {
	sub, _, err := h.open()
	defer sub.close()
	if err != nil {
		return err
	}
	own := step{Path: stored.Path(sub.path), Kind: fsx.Directory, Mode: is.mode, Opaque: h.seen.Kind != fsx.Directory && h.lower.Kind == fsx.Directory}
	same := was.kind == fsx.Directory && was.mode == is.mode
	if (same || was.kind == fsx.Absent && !p.force) && h.seen.Kind == fsx.Directory {
		own.Mode = h.seen.Perm() | 0o700
	}
	p.steps = append(p.steps, own)
	mark := len(p.steps)
	if err := p.folder(sub, was.below(), is.hash); err != nil {
		return err
	}
	if same && len(p.steps) == mark {
		p.steps = p.steps[:mark-1]
	}
	return nil
}

// remove deletes as much under a name as was in the tree, and reports whether
// nothing is left there.
func (p *planner) remove(h held, was entry) (gone bool, err error) {
	path, mark := join(h.path, h.name), len(p.steps)
	switch isDir := h.seen.Kind == fsx.Directory; {
	case h.seen.Kind == fsx.Absent:
		return true, nil
	case was.kind == fsx.Absent, isDir != (was.kind == fsx.Directory), p.hidden.has(path):
		return false, nil
	case isDir:
		p.steps = append(p.steps, step{Path: stored.Path(path), Kind: fsx.Directory, Mode: h.seen.Perm() | 0o700})
		if gone, err = p.empty(h, was.hash); err != nil || !gone {
			if len(p.steps) == mark+1 {
				p.steps = p.steps[:mark]
			}
			return false, err
		}
	}
	last := step{Path: stored.Path(path)}
	if h.lower.Kind != fsx.Absent {
		last.Kind = fsx.Whiteout
	}
	p.steps = append(p.steps[:mark], last)
	return true, nil
}

func (p *planner) empty(h held, old hash) (emptied bool, err error) {
	sub, emptied, err := h.open()
	defer sub.close()
	entries, listErr := p.list(old)
	names, namesErr := fsx.Names(sub.lower, sub.upper)
	if err := errors.Join(err, listErr, namesErr); err != nil {
		return false, err
	}
	for _, name := range names {
		var was entry
		for ; len(entries) > 0 && entries[0].name <= name; entries = entries[1:] {
			if entries[0].name == name {
				was = entries[0]
			}
		}
		inner, err := sub.look(name)
		gone := false
		if err == nil {
			gone, err = p.remove(inner, was)
		}
		if emptied = emptied && gone; err != nil {
			return false, err
		}
	}
	return emptied, nil
}

// blockSize is what an entry is taken to use on a disk, at least.
const blockSize = 4096

func onDisk(size int64) int64 { return (size/blockSize + 1) * blockSize }

// contents returns the files that steps need, and the disk space that taking them will.
func contents(plans ...[]step) (files []want, bytes int64) {
	seen := map[hash]bool{"": true}
	for _, steps := range plans {
		for _, s := range steps {
			if bytes += onDisk(s.Size); !seen[s.Hash] {
				seen[s.Hash], files = true, append(files, want{Hash: s.Hash, Size: s.Size})
			}
		}
	}
	return files, bytes
}
