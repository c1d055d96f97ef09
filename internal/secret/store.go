package secret

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"cordon/internal/fault"
)

// ErrNotSet is in the chain of the error for a name that has no value.
var ErrNotSet = errors.New("is not set")

// Kind is where a stored value is kept.
type Kind string

// The kinds of storage.
const (
	InKeyring   Kind = "keyring"
	InFile      Kind = "file"
	FromCommand Kind = "command"
)

// Stored describes a stored secret, without its value.
type Stored struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
}

// Store is the user's secrets.
type Store struct {
	dir    string
	getenv func(string) string
}

// NewStore returns the store in a configuration directory. It reads nothing yet.
func NewStore(configDir string) *Store { return &Store{dir: configDir, getenv: os.Getenv} }

// Lookup returns a name's stored value, or else that of the variable. A stored
// value that cannot be read is an error: the variable may be another account's.
func (s *Store) Lookup(name string) (value string, err error) {
	entries, err := s.read()
	if err != nil {
		return "", err
	}
	e, stored := entries[name]
	if !stored {
		if value = s.getenv(name); value == "" {
			return "", fault.Usage("the secret %s %w", name, ErrNotSet).
				Hint("store it with `cordon secret set %s`, or set the variable %[1]s", name)
		}
		return value, nil
	}
	switch e.kind() {
	case InFile:
		return string(e.Value), nil
	case FromCommand:
		if value, err = runCommand(e.Command, s.dir); fault.HintOf(err) != "" {
			return "", fmt.Errorf("cannot read the secret %s from its command: %w", name, err)
		}
	case InKeyring:
		err = s.withKeyring(func(k *keyring) (err error) {
			value, err = k.get(e.Keyring)
			return err
		})
	}
	if err != nil {
		return "", fault.New("cannot read the secret %s from its %s: %w", name, e.kind(), err).
			Hint("if that cannot be mended, store it again with `cordon secret set %s`", name)
	}
	return value, nil
}

// List returns the stored secrets, by name.
func (s *Store) List() ([]Stored, error) {
	entries, err := s.read()
	list := make([]Stored, 0, len(entries))
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		list = append(list, Stored{name, entries[name].kind()})
	}
	return list, err
}

// Set stores a value in the keyring, or in the file if toFile is set or there
// is no keyring. A keyring that is there and fails is an error. If Set returns
// a Kind, the value is stored, and any error is about its predecessor.
func (s *Store) Set(name, value string, toFile bool) (Kind, error) {
	if value == "" {
		return "", fault.Usage("the value is empty")
	}
	if _, err := s.read(); err != nil || CheckName(name) != nil {
		return "", cmp.Or(err, CheckName(name))
	}
	if !toFile {
		// A new item each time, so that the old value lasts until the file names the new one.
		e := entry{Keyring: rand.Text()}
		err := s.withKeyring(func(k *keyring) error { return k.put(e.Keyring, name, value) })
		if err == nil {
			kind, err := s.put(name, e)
			if kind == "" {
				err = errors.Join(err, s.forget(name, e))
			}
			return kind, err
		}
		if !errors.Is(err, errNoKeyring) {
			return "", fault.New("cannot store %s in the keyring: %w", name, err).Hint("unlock the keyring, or keep the value in a file with --file")
		}
	}
	return s.put(name, entry{Value: []byte(value)})
}

// SetCommand stores a line of shell that prints the value, once it has been
// seen to work. It returns as Set does.
func (s *Store) SetCommand(name, line string) (Kind, error) {
	if err := cmp.Or(CheckName(name), os.MkdirAll(s.dir, 0o700)); err != nil {
		return "", err
	}
	if _, err := runCommand(line, s.dir); fault.HintOf(err) != "" {
		return "", fmt.Errorf("the command for %s was not stored: %w", name, err)
	} else if err != nil {
		return "", fault.New("the command for %s was not stored: %w", name, err).
			Hint("it must print the value and exit 0 when /bin/sh runs it in %s, with no directory of the project on PATH", s.dir)
	}
	return s.put(name, entry{Command: line})
}

func (s *Store) put(name string, e entry) (Kind, error) {
	var old entry
	if err := s.edit(func(entries map[string]entry) error {
		old, entries[name] = entries[name], e
		return nil
	}); err != nil {
		return "", err
	}
	return e.kind(), s.forget(name, old)
}

// Remove deletes a stored secret.
func (s *Store) Remove(name string) error {
	var old entry
	if err := s.edit(func(entries map[string]entry) error {
		var stored bool
		if old, stored = entries[name]; !stored {
			return fault.New("the secret %s %w", name, ErrNotSet).Hint("`cordon secret ls` lists the stored ones")
		}
		delete(entries, name)
		return nil
	}); err != nil {
		return err
	}
	return s.forget(name, old)
}

// forget deletes the keyring item of an entry that is not in the file.
func (s *Store) forget(name string, e entry) error {
	if e.Keyring == "" {
		return nil
	}
	if err := s.withKeyring(func(k *keyring) error { return k.remove(e.Keyring) }); err != nil {
		return fault.New("a value of %s that is no longer used is still in the keyring: %w", name, err).
			Hint("delete it with `secret-tool clear application cordon id %s`", e.Keyring)
	}
	return nil
}
