package commits

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
)

// While the layer is mounted, only its files can come and go: the kernel cannot
// do without a directory that it has cached. The objects stay too, as they
// mislead nobody and git keeps them open.

// Follow is Begin for a live box, whose host has moved. It calls pause before it
// changes the layer. If git is at work in the box, it reports that it is not done.
func (s *Store) Follow(pause func() error, sandbox Sandbox) (done bool, err error) {
	if s.Repo == nil {
		return true, nil
	}
	base, err := s.base()
	host, _ := s.Repo.Head() // a broken HEAD has not moved
	if err != nil || host == base || host == s.followed {
		return true, err
	}
	if err := pause(); err != nil {
		return false, err
	}
	if s.layer().locked() != "" {
		return false, nil
	}
	if err := s.End(sandbox); err != nil {
		return true, err
	}
	st, err := s.current()
	if err != nil {
		return true, err
	}
	if len(st.Refs) > 0 || st.Head != nil || st.unread() || st.Unfinished != "" {
		s.followed = host
		return true, s.pin(st)
	}
	// The box's index and refs are copies of what the host had.
	stale := s.Dir + "/stale"
	err = cmp.Or(fsx.RemoveAll(stale), s.layer().moveFiles(stale, "config", "hooks", "info", "modules"))
	if err == nil {
		err = cmp.Or(s.save(&record{Layer: s.readLayer().digest}), fsx.RemoveAll(stale), s.follow(st))
	}
	return true, err
}

// walkFiles calls do for each entry below dir that is not a directory, and then
// for the directory that held it.
func walkFiles(dir *fsx.Dir, at string, skip []string, do func(dir *fsx.Dir, e fsx.Entry, path string) error) error {
	entries, err := dir.List()
	for _, e := range entries {
		if e.IsDir && (e.Name == "objects" || e.Name == "lfs") && !strings.Contains(at, "refs/") || slices.Contains(skip, e.Name) || len(at) > maxNameBytes {
			continue
		}
		if sub, _ := dir.Sub(e.Name); sub != nil {
			err = cmp.Or(err, walkFiles(sub, at+e.Name+"/", nil, do))
			sub.Close()
		}
		err = cmp.Or(err, do(dir, e, at+e.Name))
	}
	return err
}

func (l layer) walk(skip []string, do func(dir *fsx.Dir, e fsx.Entry, path string) error) error {
	return l.open(func(t *fsx.Tree) error {
		top, _, err := t.Parent(l.path + "/.")
		return cmp.Or(err, walkFiles(top, "", skip, do))
	})
}

// locked returns one of git's lock files in the layer, or "".
func (l layer) locked() (lock string) {
	_ = l.walk(nil, func(_ *fsx.Dir, e fsx.Entry, path string) error {
		if e.Regular && strings.HasSuffix(path, ".lock") {
			lock = path
		}
		return nil
	})
	return lock
}

// checkAtRest refuses to take the layer from under a git that is at work in it.
func (s *Store) checkAtRest() error {
	if !s.Live {
		return nil
	}
	if lock := s.layer().locked(); lock != "" {
		return fault.New("git is busy in the box: %s exists there", lock).Hint("nothing was changed; try again")
	}
	if s.readLayer().wrecked {
		return fault.New("the box has replaced its git directory, which cannot be put right while it is live").
			Hint("nothing was changed; try again when its runs have ended, or after `cordon down`")
	}
	return nil
}

// shelvedFiles is where a live box's layer goes, in the place of shelved.
const shelvedFiles = "/layer-files"

func (l layer) moveFilesTo(folder string) error { return l.moveFiles(folder + shelvedFiles) }

// moveFiles moves the layer's files to the same paths below folder.
func (l layer) moveFiles(folder string, skip ...string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	to, err := fsx.Open(folder)
	if err != nil {
		return err
	}
	defer to.Close()
	tree := fsx.NewTree(to)
	defer tree.Reset()
	return l.walk(skip, func(dir *fsx.Dir, e fsx.Entry, path string) error {
		if !e.IsDir {
			return moveInto(dir, e.Name, tree, path)
		}
		// By these, even if empty, git knows that it has stopped half way.
		if strings.HasPrefix(e.Name, "rebase-") || e.Name == "sequencer" {
			_ = dir.Rmdir(e.Name)
		}
		return nil
	})
}

// moveFilesFrom is the reverse of moveFilesTo, and of moveTo.
func (l layer) moveFilesFrom(folder string) (err error) {
	for _, name := range []string{shelvedFiles, "/" + shelved} {
		if from, _ := fsx.Open(folder + name); from != nil {
			err = cmp.Or(err, l.open(func(t *fsx.Tree) error { return moveAll(from, t, l.path) }))
			from.Close()
		}
	}
	return err
}

func moveAll(from *fsx.Dir, to *fsx.Tree, at string) error {
	entries, err := from.List()
	for _, e := range entries {
		if sub, _ := from.Sub(e.Name); sub != nil {
			err = cmp.Or(err, moveAll(sub, to, at+"/"+e.Name))
			sub.Close()
		} else {
			err = cmp.Or(err, moveInto(from, e.Name, to, at+"/"+e.Name))
		}
	}
	return err
}

// moveInto moves a file to path, and makes the directories above it.
func moveInto(from *fsx.Dir, name string, to *fsx.Tree, path string) error {
	for end, c := range path {
		if c == '/' {
			_ = to.At(path[:end], (*fsx.Dir).Mkdir) // the move fails if this mattered
		}
	}
	return to.At(path, func(dir *fsx.Dir, as string) error { return from.Replace(name, dir, as) })
}
