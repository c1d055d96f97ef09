// Package volume keeps the named directories of a project, which outlive its boxes.
//
// Each is a directory of the store:
//
//	NAME/volume.json   {"version": 1, "id": RANDOM, "created": TIME}
//	NAME/data/         what boxes see and write, which is hostile
//
// Every live box that mounts a volume holds a shared flock on NAME.
package volume

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

const (
	version      = 1
	manifestFile = "volume.json"
	// gonePrefix begins the name of a volume that is being removed, as no other can.
	gonePrefix = ".gone-"
)

// Store is the directory of one project's volumes. Callers check the names.
type Store string

// Volume describes one.
type Volume struct {
	Version int `json:"version"`
	// ID tells it from an earlier one of the same name.
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
}

func (s Store) dir(name string) string { return filepath.Join(string(s), name) }

// Data returns the directory that a box mounts.
func (s Store) Data(name string) string { return filepath.Join(s.dir(name), "data") }

// Read describes a volume. If there is none, the error is os.ErrNotExist.
func (s Store) Read(name string) (v Volume, err error) {
	data, err := os.ReadFile(filepath.Join(s.dir(name), manifestFile))
	if err != nil {
		return v, err
	}
	switch err := json.Unmarshal(data, &v); {
	case v.Version > version:
		return v, fault.New("volume %s was made by a newer cordon (format %d; this one reads %d)", name, v.Version, version).Hint("upgrade cordon")
	case err != nil || v.Version < 1 || v.ID == "":
		return v, fault.New("volume %s is damaged: its %s cannot be read", name, manifestFile).Hint("give it up with `cordon volume rm %s`", name)
	}
	return v, nil
}

// lock returns the volume's directory, locked. The error is os.ErrNotExist also
// if it was removed in the meantime.
func (s Store) lock(name string, how int) (*os.File, error) {
	dir, err := os.Open(s.dir(name))
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(dir.Fd()), how)
	held, _ := dir.Stat()
	if now, _ := os.Stat(s.dir(name)); err == nil && (now == nil || !os.SameFile(held, now)) {
		err = os.ErrNotExist
	}
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	return dir, nil
}

// Use makes a volume if there is none, and keeps it from being removed until release is called.
func (s Store) Use(name string) (v Volume, release func(), err error) {
	dir, err := s.lock(name, unix.LOCK_SH)
	for tries := 0; errors.Is(err, os.ErrNotExist) && tries < 3; tries++ {
		if err = s.create(name); err == nil {
			dir, err = s.lock(name, unix.LOCK_SH)
		}
	}
	if err != nil {
		return v, nil, err
	}
	if v, err = s.Read(name); err == nil {
		err = os.Chmod(s.Data(name), 0o700) // a box may have closed it even to its owner
	}
	if err != nil {
		_ = dir.Close()
		return v, nil, err
	}
	return v, func() { _ = fsx.Release(dir) }, nil
}

// create puts a whole volume in place, unless another process is first.
func (s Store) create(name string) error {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	staged, err := os.MkdirTemp(string(s), ".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staged)
	data, err := json.Marshal(Volume{version, rand.Text(), time.Now().UTC().Truncate(time.Second)})
	if err == nil {
		err = errors.Join(os.Mkdir(filepath.Join(staged, "data"), 0o700), fsx.Replace(filepath.Join(staged, manifestFile), append(data, '\n'), 0o600))
	}
	if err == nil {
		err = os.Rename(staged, s.dir(name))
	}
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	return err
}

// Names lists the volumes.
func (s Store) Names() (names []string, err error) {
	entries, err := os.ReadDir(string(s))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), ".") {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// InUse reports whether a live box has the volume.
func (s Store) InUse(name string) bool {
	dir, err := s.lock(name, unix.LOCK_EX|unix.LOCK_NB)
	_ = dir.Close()
	return errors.Is(err, unix.EWOULDBLOCK)
}

// Size adds up the sizes of a volume's files, as far as it can read them.
func (s Store) Size(name string) int64 {
	top, _ := fsx.Open(s.Data(name))
	defer top.Close()
	return size(top, 0)
}

func size(dir *fsx.Dir, depth int) (total int64) {
	const maxDepth, maxSize = 128, 1 << 60
	entries, _ := dir.List()
	for _, e := range entries {
		if !e.IsDir {
			st, _ := dir.Lstat(e.Name)
			total += min(st.Size, maxSize)
		} else if depth < maxDepth {
			sub, _ := dir.Sub(e.Name)
			total += size(sub, depth+1)
			sub.Close()
		}
		total = min(total, maxSize)
	}
	return total
}

// Remove deletes a volume that no box has, and what a killed Remove has left.
func (s Store) Remove(name string) error {
	dir, err := s.lock(name, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return fault.New("volume %s is in use", name).Hint("`cordon ls` shows the live boxes, and `cordon down -b NAME` ends one")
	} else if err != nil {
		return err
	}
	err = os.Rename(s.dir(name), s.dir(gonePrefix+rand.Text()))
	_ = dir.Close()
	entries, _ := os.ReadDir(string(s))
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), gonePrefix) {
			err = errors.Join(err, fsx.RemoveAll(s.dir(e.Name())))
		}
	}
	return err
}
