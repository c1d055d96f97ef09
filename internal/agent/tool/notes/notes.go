// Package notes is the agent's knowledgebase: short texts by name, which last
// from run to run. Each is a JSON file in a directory that no box can see.
package notes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
)

// The limits of a store.
const (
	MaxNotes = 100
	MaxText  = 16 << 10
	maxName  = 64
)

const version = 1

// Note is one text.
type Note struct {
	Version int       `json:"version"`
	Name    string    `json:"-"`
	Text    string    `json:"text"`
	Written time.Time `json:"written"`
	// Box is where the agent that wrote it ran.
	Box string `json:"box"`
}

// FirstLine is what stands for the note in a list.
func (n Note) FirstLine() string {
	first, _, _ := strings.Cut(strings.TrimSpace(n.Text), "\n")
	return first
}

// Store is the notes of one project. Writers need no lock.
type Store struct{ Dir string }

// CheckName says what is wrong with a note's name.
func CheckName(name string) error {
	if name == "" || len(name) > maxName || name[0] == '-' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return fmt.Errorf("a note's name has 1 to %d small letters, digits, hyphens and underscores, and no hyphen first", maxName)
	}
	return nil
}

func (s Store) path(name string) (string, error) {
	return filepath.Join(s.Dir, name+".json"), CheckName(name)
}

// Names lists the notes, in order.
func (s Store) Names() (names []string, err error) {
	entries, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), ".json"); ok && CheckName(name) == nil {
			names = append(names, name)
		}
	}
	return names, err
}

// Read returns a note. The error for one that is not there is fs.ErrNotExist.
func (s Store) Read(name string) (n Note, err error) {
	path, err := s.path(name)
	if err != nil {
		return n, err
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return n, fmt.Errorf("there is no note %s: %w", name, fs.ErrNotExist)
	} else if err != nil {
		return n, err
	}
	defer f.Close()
	err = json.NewDecoder(io.LimitReader(f, 8*MaxText)).Decode(&n)
	switch n.Name = name; {
	case n.Version > version:
		return n, fault.New("the note %s was written by a newer cordon (format %d; this one reads %d)", name, n.Version, version).Hint("upgrade cordon")
	case err != nil || n.Version < 1:
		return n, fault.New("the note %s is damaged", name).Hint("write it anew, or delete it")
	}
	return n, nil
}

// Write adds or replaces a note.
func (s Store) Write(n Note) error {
	path, err := s.path(n.Name)
	if err != nil {
		return err
	}
	if old, err := s.Read(n.Name); old.Version > version {
		return err
	}
	names, err := s.Names()
	switch {
	case err != nil:
		return err
	case strings.TrimSpace(n.Text) == "" || len(n.Text) > MaxText:
		return fmt.Errorf("a note has 1 to %d bytes of text", MaxText)
	case len(names) >= MaxNotes && !slices.Contains(names, n.Name):
		return fmt.Errorf("there are %d notes, which is the limit; merge or delete some", MaxNotes)
	}
	n.Version, n.Written = version, time.Now().UTC().Truncate(time.Second)
	data, err := json.Marshal(n)
	if err == nil {
		err = os.MkdirAll(s.Dir, 0o700)
	}
	if err != nil {
		return err
	}
	return fsx.Replace(path, append(data, '\n'), 0o600)
}

// Delete removes a note.
func (s Store) Delete(name string) error {
	path, err := s.path(name)
	if err != nil {
		return err
	}
	if err = os.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no note %s", name)
	}
	return err
}
