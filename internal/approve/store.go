package approve

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
)

const (
	storeVersion = 1
	maxGrantFile = 1 << 20
)

// Store keeps one project's standing answers: a directory with a file for
// each, named by the digest of its action and subject. Writers need no lock.
type Store struct{ Dir string }

// Grant is a yes that holds until it is revoked.
type Grant struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Action  string    `json:"action"`
	Subject string    `json:"subject"` // as it was shown
	Granted time.Time `json:"granted"`
}

func (t topic) fileName() string { return digest(t.action, t.subject) + ".json" }

func (s *Store) has(about topic) (bool, error) {
	if s == nil {
		return false, nil
	}
	_, err := s.read(about.fileName())
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (s *Store) read(name string) (g Grant, err error) {
	path := filepath.Join(s.Dir, name)
	f, err := os.Open(path)
	if err != nil {
		return g, err
	}
	defer f.Close()
	err = json.NewDecoder(io.LimitReader(f, maxGrantFile)).Decode(&g)
	switch {
	case g.Version > storeVersion:
		return g, fault.New("%s was written by a newer cordon (format %d; this one reads %d)", path, g.Version, storeVersion).Hint("upgrade cordon")
	case err != nil || g.Version < 1 || g.ID != name[:idLength]:
		return g, fault.New("the standing approval %s is damaged", path).Hint("remove it: cordon approve --revoke %s", name[:idLength])
	}
	return g, nil
}

func (s *Store) prepare() error {
	if s == nil {
		return errors.New("this answer cannot be remembered")
	}
	return os.MkdirAll(s.Dir, 0o700)
}

func (s *Store) add(t *ticket) error {
	name := t.topic.fileName()
	data, err := json.Marshal(Grant{storeVersion, name[:idLength], t.Action, t.Subject, time.Now().UTC().Truncate(time.Second)})
	if err != nil {
		return err
	}
	return fsx.Replace(filepath.Join(s.Dir, name), append(data, '\n'), 0o600)
}

func (s *Store) names() ([]string, error) {
	entries, err := os.ReadDir(s.Dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, e := range entries {
		if len(e.Name()) == len(topic{}.fileName()) && strings.HasSuffix(e.Name(), ".json") {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// List returns the grants that can be read, oldest first, and why others cannot.
func (s *Store) List() ([]Grant, error) {
	names, err := s.names()
	grants := []Grant{}
	for _, name := range names {
		if g, readErr := s.read(name); readErr == nil {
			grants = append(grants, g)
		} else if !errors.Is(readErr, os.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
	}
	slices.SortStableFunc(grants, func(a, b Grant) int { return a.Granted.Compare(b.Granted) })
	return grants, err
}

// Revoke removes a grant, and reports whether there was one with that id.
func (s *Store) Revoke(id string) (bool, error) {
	names, err := s.names()
	i := slices.IndexFunc(names, func(name string) bool { return name[:idLength] == id })
	if i < 0 {
		return false, err
	}
	if err := os.Remove(filepath.Join(s.Dir, names[i])); err != nil {
		return false, err
	}
	return true, fsx.SyncDir(s.Dir)
}
