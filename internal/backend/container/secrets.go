package container

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/policy"
)

// inMemory is where Linux has a file system that is kept in memory.
const inMemory = "/dev/shm"

// secrets holds the files of exposed secrets for an engine on this kernel. They
// are mounted empty and get their content once they have no name, so a supervisor
// that is killed at any point leaves none behind.
type secrets struct {
	dir     string // empty where they must go to the stage
	targets []string
	waiting map[*os.File][]byte
}

func newSecrets(p *policy.Policy, name string) *secrets {
	s := &secrets{waiting: map[*os.File][]byte{}}
	for _, e := range p.Exposed {
		if e.Path != "" {
			s.targets = append(s.targets, string(e.Path))
		}
	}
	if s.targets != nil {
		if dir := filepath.Join(inMemory, name); os.Mkdir(dir, 0o700) == nil {
			s.dir = dir
		}
	}
	return s
}

func (s *secrets) takes(target string) bool {
	return s != nil && s.dir != "" && slices.Contains(s.targets, target)
}

// file returns the path of an empty file, which fill gives its data.
func (s *secrets) file(data []byte) (string, error) {
	f, err := os.CreateTemp(s.dir, "")
	if err != nil {
		return "", err
	}
	s.waiting[f] = data
	return f.Name(), nil
}

// fill is called when the files are mounted.
func (s *secrets) fill() error {
	err := s.unlink()
	for f, data := range s.waiting {
		if err == nil {
			_, err = f.Write(data)
		}
	}
	return errors.Join(err, s.drop())
}

// drop forgets the files, and takes no more.
func (s *secrets) drop() (err error) {
	for f := range s.waiting {
		err = errors.Join(err, f.Close())
	}
	clear(s.waiting)
	return errors.Join(err, s.unlink())
}

func (s *secrets) unlink() error {
	dir := s.dir
	if s.dir = ""; dir == "" {
		return nil
	}
	return os.RemoveAll(dir)
}
