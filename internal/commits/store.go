package commits

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"

	"cordon/internal/fsx"
	"cordon/internal/git"
)

// Config says where a box keeps its git work.
type Config struct {
	Dir   string    // the store's own folder, on the file system of Layer; made when needed
	Box   string    // the box's name
	Repo  *git.Repo // nil outside git, where the store does nothing
	Layer string    // the upper directory that corresponds to Repo.Common; may not exist
	Live  bool      // the layer is mounted
}

// Sandbox runs a command in a fresh sandbox over the box's view, with the
// project read-only, no network, the top of the project as its directory and
// an empty, writable /tmp.
type Sandbox func(argv []string, stdin io.Reader, stdout, stderr io.Writer) error

// Store is the git work of one box. The caller holds the box's lock around
// everything that writes.
type Store struct {
	Config
	followed git.Head // the host's HEAD that Follow last found the box unable to follow
}

// Open returns the store. It touches nothing.
func Open(c Config) *Store { return &Store{Config: c} }

// state is the record, and how the layer and the host stand to it.
type state struct {
	*record
	base, host git.Head
	based      bool // base was stored, and is not just the host's HEAD
	layer      *snapshot
}

func (s *Store) state() (*state, error) {
	rec, err := s.load()
	if err != nil {
		return nil, err
	}
	st := &state{record: rec, layer: s.readLayer()}
	if st.base, err = s.base(); err != nil {
		return nil, err
	}
	// A repository with a broken HEAD is still a project. It has not moved.
	host, _ := s.Repo.Head()
	st.based = st.base != git.Head{}
	st.base, st.host = cmp.Or(st.base, host), cmp.Or(host, st.base)
	return st, nil
}

// unread reports whether the layer may hold work that the record lacks.
func (st *state) unread() bool {
	return !st.Rebuild && (st.Problem != "" || st.layer.digest != st.Layer)
}

// Begin readies the layer for a run. With nothing pending it drops the layer,
// so that the box follows the host. Otherwise it keeps a stale index or ref
// from misleading git, and returns a line on how the host has moved, if it has.
func (s *Store) Begin(filesPending bool) (note string, err error) {
	if s.Repo == nil {
		return "", nil
	}
	st, err := s.current()
	if err != nil {
		return "", err
	}
	moved := movement(st.base, st.host)
	switch {
	case len(st.Refs) == 0 && !st.unread() && !filesPending:
		if st.layer.exists || st.Layer != "" || st.Rebuild {
			if err := s.clear(); err != nil {
				return "", err
			}
		}
		return "", s.follow(st)
	case !st.Rebuild && (st.unread() || st.Unfinished != ""):
		// The record cannot reproduce this layer.
		if moved == "" {
			return "", nil
		}
		return moved + stays, s.pin(st)
	case moved == "" && !st.Rebuild && !st.layer.staleRefs:
		return "", s.follow(st)
	case moved == "":
		return "", s.rebuild(st)
	case st.Head != nil && st.head(st.base) != st.host:
		// The base stays too, and with it this note.
		return moved + stays, s.rebuild(st)
	}
	st.Head = nil
	if err := s.rebuild(st); err != nil {
		return "", err
	}
	return moved + "; the box follows, with its pending work on top", s.follow(st)
}

const stays = "; the box keeps its own HEAD, where the host's changes look like uncommitted edits"

func (s *Store) follow(st *state) error {
	if st.based && st.base == st.host {
		return nil
	}
	return s.setBase(st.host)
}

// clear forgets all work. The record goes last: should this be cut short, a
// layer without its record would pass for new work.
func (s *Store) clear() error {
	if err := s.layer().remove(); err != nil {
		return err
	}
	if err := os.Remove(s.Dir + recordFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fsx.RemoveAll(s.Dir + objectsDir)
}

// Pending returns the box's work. It only reads.
func (s *Store) Pending() (Work, error) {
	if s.Repo == nil {
		return Work{}, nil
	}
	st, err := s.current()
	if err != nil {
		return Work{}, err
	}
	return st.work(), nil
}

func (st *state) work() Work {
	w := Work{
		Head: st.head(st.base), Refs: st.Refs, Commits: st.Commits,
		Unfinished: st.Unfinished, Problem: st.Problem, Moved: movement(st.base, st.host),
	}
	if st.unread() && w.Problem == "" {
		w.Problem = "a run is still going, or ended before its commits were collected; `cordon run -- true` collects them"
	}
	w.accounted = map[string]bool{}
	for _, t := range st.paths {
		w.accounted[string(t.Path)] = t.Swept || t.Applied
		if w.Paths = append(w.Paths, string(t.Path)); t.Swept {
			w.Swept = append(w.Swept, string(t.Path))
		}
	}
	return w
}
