package carry

import (
	"maps"
	"slices"
	"strings"

	"cordon/internal/fsx"
)

// looker describes a box's tree on the far side. It reads only what the box has of
// its own, and takes the rest from the nodes of its base.
type looker struct {
	*offer
	hashes  *hashes
	tree    *fsx.Tree
	skipped func(path string, why error)
	// all lists what is ignored too, with no hashes, so that it can be removed.
	all bool
}

// sight is one folder in a look.
type sight struct {
	path         string
	depth        int
	lower, upper *fsx.Dir
	base, sent   hash
	rules        rules
}

// folder also reports whether it has left anything out.
func (l *looker) folder(at sight) (h hash, withheld bool, err error) {
	found, err := l.byName(at.base)
	if err != nil {
		return "", false, err
	}
	sent, err := l.byName(at.sent)
	if err != nil {
		return "", false, err
	}
	names, err := fsx.Names(at.upper)
	if err != nil {
		return "", false, err
	}
	at.rules = at.rules.enter(at.path, at.upper, at.lower)
	for _, name := range names {
		e, left, err := l.entry(at, name, found[name], sent[name])
		if err != nil {
			return "", false, err
		}
		if found[name], withheld = e, withheld || left; e.kind == fsx.Absent {
			delete(found, name)
		}
	}
	return l.add(slices.SortedFunc(maps.Values(found), func(a, b entry) int { return strings.Compare(a.name, b.name) })), withheld, nil
}

func (l *looker) byName(h hash) (map[string]entry, error) {
	entries, err := l.list(h)
	named := make(map[string]entry, len(entries))
	for _, e := range entries {
		named[e.name] = e
	}
	return named, err
}

// entry leaves as it was sent what it cannot carry, which would else pass for deleted.
func (l *looker) entry(at sight, name string, base, sent entry) (e entry, withheld bool, err error) {
	st, err := at.upper.Lstat(name)
	if err != nil {
		return e, false, err
	}
	isDir := st.Kind == fsx.Directory
	sub := sight{path: join(at.path, name), depth: at.depth + 1, sent: sent.below()}
	sub.rules = at.rules.at(sub.path, isDir)
	switch isNew := sent.kind == fsx.Absent; {
	case !isDir && st.Kind != fsx.File && st.Kind != fsx.Link:
		return e, false, nil
	case l.all && isNew && !isDir:
		return entry{name: name, kind: fsx.Link, target: "?"}, false, nil
	case sub.rules.shut(isDir) && isNew && !l.all:
		return e, true, nil
	case tooDeep(sub.path, sub.depth):
		l.skipped(sub.path, errTooDeep)
		return sent, true, nil
	case !isDir:
		if e, err = l.hashes.leaf(at.upper, name, sub.path, st, true); err != nil {
			l.skipped(sub.path, err)
			return sent, true, nil
		}
		l.files[e.hash] = source{tree: l.tree, path: sub.path, own: true, size: e.size}
		return e, false, nil
	}
	if sub.upper, err = enter(at.upper, name, st); err != nil {
		return e, false, err
	}
	defer sub.upper.Close()
	if base.kind == fsx.Directory && !sub.upper.Opaque() {
		if sub.lower, err = at.lower.Sub(name); err != nil {
			return e, false, err
		}
		defer sub.lower.Close()
		sub.base = base.hash
	}
	h, withheld, err := l.folder(sub)
	if h == "" && sent.kind == fsx.Absent && (withheld || sub.rules.matched) && !l.all {
		return e, true, err
	}
	return folder(name, st.Mode, h), withheld, err
}
