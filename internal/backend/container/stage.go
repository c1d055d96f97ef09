package container

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"cordon/internal/fsx"
	"cordon/internal/policy"
)

const (
	// stages, in the state directory, has a directory for each container, under its
	// name. The supervisor holds a lock on that for as long as it lives.
	stages     = "containers"
	namePrefix = "cordon-"
)

// stage holds the files that cordon makes for one container.
type stage struct {
	name, path string
	lock       *fsx.Dir
	files      []string
}

func newStage(state string) (*stage, error) {
	s := &stage{name: namePrefix + strings.ToLower(rand.Text())}
	s.path = filepath.Join(state, stages, s.name)
	// It gets its name only once it is locked, so that no sweep takes it for a leftover.
	unnamed := filepath.Join(state, stages, "."+s.name)
	err := os.MkdirAll(filepath.Join(unnamed, "empty"), 0o700)
	if err == nil {
		s.lock, err = fsx.Open(unnamed)
	}
	if err == nil {
		err = errors.Join(s.lock.TryLock(), os.Rename(unnamed, s.path))
	}
	if err != nil {
		s.lock.Close()
		return nil, errors.Join(err, os.RemoveAll(unnamed))
	}
	return s, nil
}

func (s *stage) empty() string { return filepath.Join(s.path, "empty") }

func (s *stage) file(data []byte) (string, error) {
	path := filepath.Join(s.path, strconv.Itoa(len(s.files)))
	s.files = append(s.files, path)
	return path, os.WriteFile(path, data, 0o644) //nolint:gosec // its directory is private
}

// forget unlinks the files, which may hold secrets. A mount keeps its own alive.
func (s *stage) forget() {
	for _, path := range s.files {
		_ = os.Remove(path)
	}
}

func (s *stage) remove() error {
	defer s.lock.Close()
	return os.RemoveAll(s.path)
}

// label marks the containers of one state directory.
func label(state string) string { return fmt.Sprintf("cordon.state=%x", sha256.Sum256([]byte(state))) }

// Sweep removes the containers whose supervisor has gone, and returns their names.
// It calls no engine for a user who has never had a container.
func Sweep(p *policy.Policy, state string, dryRun bool) (names []string, err error) {
	entries, absent := os.ReadDir(filepath.Join(state, stages))
	if absent != nil {
		return nil, nil //nolint:nilerr // there has been none
	}
	for _, kind := range []policy.Engine{policy.Podman, policy.Docker} {
		e, _ := lookUp(kind, p)
		if chosen := p.Config.Container.Engine; e.Path == "" || chosen != "" && chosen != kind {
			continue
		}
		// An engine that is not running is asked again by the next sweep.
		listed, _ := e.ask("ps", "--all", "--filter", "label="+label(state), "--format", "{{.Names}}")
		for name := range strings.FieldsSeq(listed) {
			if !isOrphan(state, name) {
				continue
			}
			if names = append(names, name); !dryRun {
				err = errors.Join(err, e.remove(name))
			}
		}
	}
	for _, entry := range entries {
		if !dryRun && isOrphan(state, entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(state, stages, entry.Name())))
			_ = os.RemoveAll(filepath.Join(inMemory, entry.Name())) // its files are empty, or it is another user's
		}
	}
	return names, err
}

func isOrphan(state, name string) bool {
	if !strings.HasPrefix(name, namePrefix) || strings.Contains(name, "/") {
		return false
	}
	dir, err := fsx.Open(filepath.Join(state, stages, name))
	if err != nil {
		return errors.Is(err, os.ErrNotExist)
	}
	defer dir.Close()
	return dir.TryLock() == nil
}
