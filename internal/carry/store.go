package carry

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/sys"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
)

// Store is all that the far side keeps for one client. Any number of goroutines
// and processes may use one. Its folder holds:
//
//	version        the format's number
//	usage          the bytes in use, at most; counted anew near the quota
//	nodes/, blobs/ folders' listings and files' contents, by hash
//	bases/ROOT/    a tree that boxes share as the lower layer of their overlays
//	latest/NAME    the root of a project's newest base
//	boxes/ID/      see berth
//
// Whoever adds to it or sweeps it holds a lock on the folder.
type Store struct {
	// MaxProject, if set before the first use, caps the bytes of a project's files.
	MaxProject int64

	dir   string
	quota int64
}

// OpenStore makes the folder if need be. With a quota of zero, only the disk limits it.
func OpenStore(dir string, quota int64) (*Store, error) {
	for _, sub := range []string{"nodes", "blobs", "bases", "latest", "boxes"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return nil, err
		}
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = sys.Resolve(dir)
	}
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, quota: quota}
	switch found := s.number("version"); {
	case found > version:
		return nil, fault.New("%s was written by a newer cordon (format %d; this one reads %d)", dir, found, version).Hint("upgrade cordon")
	case found == 0:
		return s, s.setNumber("version", version)
	}
	return s, nil
}

func (s *Store) path(names ...string) string { return s.dir + "/" + strings.Join(names, "/") }

func (s *Store) blobs() blobs { return blobs(s.path("blobs")) }

func (s *Store) baseDir(root hash) string { return s.path("bases", root.hex()) }

func (s *Store) number(name string) int64 {
	data, _ := os.ReadFile(s.path(name))
	n, _ := strconv.ParseInt(strings.TrimSpace(string(data)), 10, 64)
	return n
}

func (s *Store) setNumber(name string, n int64) error {
	return replace(s.path(name), []byte(strconv.FormatInt(n, 10)+"\n"), false)
}

func (s *Store) node(h hash) ([]byte, error) {
	node, err := os.ReadFile(s.path("nodes", h.hex()))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err != nil || sum(node) != h {
		return nil, errNoNode
	}
	return node, nil
}

func (s *Store) lock() (unlock func(), err error) {
	dir, err := fsx.Lock(s.dir, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	return func() { _ = dir.Close() }, nil
}

// headroom is what may be written before the disk is nearly full.
func (s *Store) headroom() int64 {
	space, err := sys.SpaceAt(s.dir)
	if err != nil || space.Bytes == 0 {
		return 1 << 62
	}
	return space.FreeBytes - min(256<<20, space.Bytes/20)
}

// room is what may be added. The caller holds the lock.
func (s *Store) room() int64 {
	if s.quota == 0 {
		return s.headroom()
	}
	return min(s.headroom(), s.quota-s.number("usage"))
}

func (s *Store) errFull(need int64) error {
	if s.headroom() < need {
		return fault.New("its disk has no room for %s more", text.Size(need)).Hint("free some space there, or send less: hide or ignore large files")
	}
	return fault.New("%s more would go over your quota of %s there", text.Size(need), text.Size(s.quota)).
		Hint("remove boxes that you no longer need with `cordon rm`, hide or ignore large files, or have the quota raised")
}

// charge sets room aside. To find it, it may remove every content but those spared.
func (s *Store) charge(bytes int64, spared []want) error {
	if bytes > s.room() {
		keep := map[string]bool{}
		for _, w := range spared {
			keep[w.Hash.hex()] = true
		}
		err := s.prune("blobs", func(name string) bool { return keep[strings.TrimSuffix(name, partSuffix)] })
		if err := errors.Join(err, s.recount()); err != nil {
			return err
		}
		if bytes > s.room() {
			return s.errFull(bytes)
		}
	}
	return s.count(bytes)
}

func (s *Store) count(bytes int64) error {
	if bytes == 0 {
		return nil
	}
	return s.setNumber("usage", s.number("usage")+bytes)
}

func (s *Store) recount() error {
	var total int64
	_ = filepath.WalkDir(s.dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil {
			if info, err := d.Info(); err == nil {
				total += onDisk(info.Size())
			}
		}
		return nil
	})
	return s.setNumber("usage", total)
}

func (s *Store) names(sub string) []string {
	dir, err := os.Open(s.path(sub))
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	return names
}

func (s *Store) prune(sub string, keep func(name string) bool) (err error) {
	for _, name := range s.names(sub) {
		if !keep(name) {
			err = errors.Join(err, fsx.RemoveAll(s.path(sub, name)))
		}
	}
	return err
}

// Unfetched counts the boxes that hold work which has not been fetched.
func (s *Store) Unfetched() (n int) {
	for _, id := range s.names("boxes") {
		if b := s.berth(id); b.load() == nil && b.Unfetched {
			n++
		}
	}
	return n
}

// Sweep removes the boxes that have not been used for keep, or ten times as long
// if their work has not been fetched, and what has lain as long with no box needing it.
func (s *Store) Sweep(keep time.Duration) error {
	unlock, err := s.lock()
	if err != nil {
		return err
	}
	defer unlock()
	young := func(limit time.Duration, names ...string) bool {
		info, err := os.Lstat(s.path(names...))
		return err == nil && time.Since(info.ModTime()) < limit
	}
	for _, id := range s.names("boxes") {
		b, limit := s.berth(id), keep
		if b.load() != nil || b.Unfetched {
			limit *= 10
		}
		if !young(limit, "boxes", id) && b.tryLock() == nil {
			err = errors.Join(err, b.remove())
			b.unlock()
		}
	}
	return errors.Join(err,
		s.prune("blobs", func(name string) bool { return young(keep, "blobs", name) }),
		s.prune("latest", func(name string) bool { return young(keep, "latest", name) }), s.tidy(true))
}

// purge removes all that no box needs.
func (s *Store) purge() error {
	unlock, err := s.lock()
	if err != nil {
		return err
	}
	defer unlock()
	return errors.Join(s.prune("blobs", func(string) bool { return false }), s.tidy(false))
}

// tidy removes the bases and nodes that no box needs, but for the latest bases if asked.
func (s *Store) tidy(latest bool) error {
	boxes, err := os.ReadDir(s.path("boxes"))
	if err != nil { // a lack of descriptors must not pass for a lack of boxes
		return err
	}
	var bases, roots []hash
	for _, box := range boxes {
		b := s.berth(box.Name())
		if b.load() != nil {
			return s.recount() // what it needs cannot be told
		}
		for _, l := range b.Layers {
			bases, roots = append(bases, l.Base), append(roots, l.Sent)
		}
	}
	for _, name := range s.names("latest") {
		if latest {
			bases = append(bases, s.latest(name))
		}
	}
	needed, n := map[string]bool{"": true}, newNodes(s.node)
	for roots = append(roots, bases...); len(roots) > 0; {
		h := roots[len(roots)-1]
		if roots = roots[:len(roots)-1]; !needed[h.hex()] {
			needed[h.hex()] = true
			entries, err := n.list(h)
			if _, unread := errors.AsType[*fs.PathError](err); unread {
				return err
			}
			for _, e := range entries {
				roots = append(roots, e.below())
			}
		}
	}
	for _, name := range s.names("bases") {
		if !slices.ContainsFunc(bases, func(h hash) bool { return h.hex() == name }) {
			draft := s.path("bases", "draft") // no part of a base may stay under its name
			if name != "draft" {
				err = errors.Join(err, fsx.RemoveAll(draft), os.Rename(s.path("bases", name), draft))
			}
			err = errors.Join(err, fsx.RemoveAll(draft))
		}
	}
	return errors.Join(err, s.prune("nodes", func(name string) bool { return needed[name] }), s.recount())
}

func (s *Store) hasBase(root hash) bool {
	_, err := os.Lstat(s.baseDir(root))
	return err == nil && root != ""
}

// latest returns the root of a project's newest base, or "".
func (s *Store) latest(name string) (root hash) {
	data, _ := os.ReadFile(s.path("latest", name))
	if root.UnmarshalText(data) != nil || !s.hasBase(root) {
		return ""
	}
	return root
}
