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
)

const version = 1

type record struct {
	Version int       `json:"version"`
	Project string    `json:"project"` // escaped as a URL's path is, since it may not be UTF-8
	Digest  string    `json:"digest"`
	Time    time.Time `json:"time"`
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
	data, err := os.ReadFile(s.path)
	if errors.Is(err, os.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", fault.New("cannot tell whether the project's file is trusted: %w", err)
	}
	var r record
	if json.Unmarshal(data, &r) != nil {
		r.Digest = ""
	}
	switch {
	case r.Version > version:
		return "", fault.New("this project was trusted by a newer cordon (format %d; this one reads %d)", r.Version, version).
			Hint("upgrade cordon, or start again with `cordon trust --revoke`")
	case r.Version != version || r.Project != s.project:
		return "", nil
	}
	return r.Digest, nil
}

// Grant trusts the content with this digest, in place of any other.
func (s Store) Grant(digest string, now time.Time) error {
	data, err := json.Marshal(record{version, s.project, digest, now.UTC().Truncate(time.Second)})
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
