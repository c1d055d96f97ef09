package bundle

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/fsx"
	"cordon/internal/journal"
)

// Kept is a box's folder, where what an archive will need lies beside the log:
// policies/DIGEST and applied/DIGEST, each as it goes into the archive.
type Kept string

func (k Kept) path(folder, digest string) (string, bool) {
	digest = strings.TrimPrefix(digest, "sha256:")
	return filepath.Join(string(k), folder, digest), new(journal.Hash).UnmarshalText([]byte(digest)) == nil
}

// KeepPolicy stores a policy's canonical text under its hash, once, unless
// redact finds something in it. It does not sync, being on the way to every
// run: the next run under that policy replaces what a power cut has emptied.
func (k Kept) KeepPolicy(canonical []byte, redact func(string) string) error {
	path, _ := k.path("policies", journal.Hash(sha256.Sum256(canonical)).String())
	if info, err := os.Lstat(path); err == nil && info.Size() == int64(len(canonical)) {
		return nil
	}
	if redact(string(canonical)) != string(canonical) {
		return nil
	}
	return put(path, canonical)
}

// Policy returns the canonical text with this digest, or nil if it is not kept
// or has been changed.
func (k Kept) Policy(digest string) []byte {
	if path, ok := k.path("policies", digest); ok {
		if data, err := os.ReadFile(path); err == nil && journal.Hash(sha256.Sum256(data)).String() == filepath.Base(path) {
			return data
		}
	}
	return nil
}

// KeepApplied stores the patch of the changes with this digest.
func (k Kept) KeepApplied(digest string, patch []byte) error {
	path, ok := k.path("applied", digest)
	if !ok {
		return fs.ErrInvalid
	}
	return put(path, patch)
}

// Applied returns the path of the patch of an apply, or "" if it is not kept.
func (k Kept) Applied(digest string) string {
	if path, ok := k.path("applied", digest); ok {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			return path
		}
	}
	return ""
}

// PruneApplied removes the patches that are at least so old, and returns their
// number.
func (k Kept) PruneApplied(age time.Duration, dryRun bool) (n int, err error) {
	folder := filepath.Join(string(k), "applied")
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		if info, statErr := e.Info(); statErr == nil && time.Since(info.ModTime()) >= age {
			if n++; !dryRun {
				err = errors.Join(err, os.Remove(filepath.Join(folder, e.Name())))
			}
		}
	}
	return n, err
}

func put(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return fsx.ReplaceUnsynced(path, data, 0o600)
}
