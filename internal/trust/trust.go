// Package trust remembers which content of a project's cordon.toml the operator
// has accepted. A record is one JSON file in the state directory's trust/, named
// by the SHA-256 of the project's path.
package trust

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

const version = 1

type record struct {
	Version int       `json:"version"`
	Project string    `json:"project"` // escaped as a URL's path is, since it may not be UTF-8
	Digest  string    `json:"digest"`
	Time    time.Time `json:"time"`
	// Files are those on which the file's prep commands depend, by their paths
	// in the project, escaped in the same way.
	Files map[string]string `json:"files,omitempty"`
}

// Store is the record of one project.
type Store struct {
	path, project string
}

// Of returns the store of a project, in cordon's state directory.
func Of(state, project string) Store {
	sum := sha256.Sum256([]byte(project))
	return Store{filepath.Join(state, "trust", hex.EncodeToString(sum[:])+".json"), (&url.URL{Path: project}).EscapedPath()}
}

// Digest returns the digest of the content that is trusted, or "". A damaged
// record trusts nothing.
func (s Store) Digest() (string, error) {
	r, err := s.read()
	return r.Digest, err
}

// Files returns the files that were trusted along with that content.
func (s Store) Files() (map[string]string, error) {
	r, err := s.read()
	return UnescapePaths(r.Files), err
}

// EscapePaths spells the keys of a map of files for JSON, which holds only UTF-8.
func EscapePaths(files map[string]string) map[string]string {
	stored := map[string]string{}
	for path, sum := range files {
		stored[(&url.URL{Path: path}).EscapedPath()] = sum
	}
	return stored
}

// UnescapePaths is the reverse of EscapePaths.
func UnescapePaths(stored map[string]string) map[string]string {
	files := map[string]string{}
	for escaped, sum := range stored {
		path, _ := url.PathUnescape(escaped) // one that is damaged matches no file
		files[path] = sum
	}
	return files
}

// Lock waits until no other process acts on this trust, and fails if there is none.
func (s Store) Lock() (unlock func(), err error) {
	f, err := fsx.Lock(s.path, unix.LOCK_EX)
	if err != nil {
		return nil, fault.New("cannot tell whether the project's file is trusted: %w", err)
	}
	return func() { _ = f.Close() }, nil
}

func (s Store) read() (record, error) {
	data, err := os.ReadFile(s.path)
	if errors.Is(err, os.ErrNotExist) {
		return record{}, nil
	} else if err != nil {
		return record{}, fault.New("cannot tell whether the project's file is trusted: %w", err)
	}
	var r record
	if json.Unmarshal(data, &r) != nil {
		r.Digest, r.Files = "", nil
	}
	switch {
	case r.Version > version:
		return record{}, fault.New("this project was trusted by a newer cordon (format %d; this one reads %d)", r.Version, version).
			Hint("upgrade cordon, or start again with `cordon trust --revoke`")
	case r.Version != version || r.Project != s.project:
		return record{}, nil
	}
	return r, nil
}

// Grant trusts the content with this digest, in place of any other.
func (s Store) Grant(digest string, now time.Time) error { return s.GrantWith(digest, nil, now) }

// GrantWith is Grant for content that depends on other files.
func (s Store) GrantWith(digest string, files map[string]string, now time.Time) error {
	r := record{version, s.project, digest, now.UTC().Truncate(time.Second), EscapePaths(files)}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	return fsx.Replace(s.path, append(data, '\n'), 0o600)
}

// Revoke trusts nothing any more, and reports whether there was a record.
func (s Store) Revoke() (bool, error) {
	err := os.Remove(s.path)
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
