// Package setup remembers which setup steps a box has done, and what they made.
//
// Each step has one file, named by the digest of its definition:
//
//	{"version": 1, "state": DIGEST, "made": [PATH, ...]}
//
// The state is absent while the step runs, and after it has failed. Paths start
// from the project, are escaped as a URL's are, and stand for all beneath them.
// A file that cannot be read says that the step is not done.
package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fsx"
	"cordon/internal/policy"
)

const version = 1

type record struct {
	Version int      `json:"version"`
	State   string   `json:"state,omitempty"`
	Made    []string `json:"made,omitempty"`
}

// Records is the directory of one box's records.
type Records string

// fileOf leaves out what has no bearing on the result: the name and the time-out.
func fileOf(s policy.Step) string {
	return fsx.Sum(fmt.Appendf(nil, "%q %q %q %q", s.Run, s.Dir, s.Env, s.Inputs)) + ".json"
}

func (r Records) read(file string) (rec record) {
	data, err := os.ReadFile(filepath.Join(string(r), file))
	if err != nil || json.Unmarshal(data, &rec) != nil || rec.Version != version {
		return record{}
	}
	return rec
}

func (r Records) write(step policy.Step, state string, made []string) error {
	rec := record{Version: version, State: state}
	for _, path := range made {
		rec.Made = append(rec.Made, (&url.URL{Path: path}).EscapedPath())
	}
	data, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	return fsx.Replace(filepath.Join(string(r), fileOf(step)), append(data, '\n'), 0o600)
}

// Done reports whether the step has succeeded in this state, and nothing has undone that.
func (r Records) Done(step policy.Step, state string) bool {
	return r.read(fileOf(step)).State == state
}

// Begin says that a step is about to run. It forgets the steps that are no longer
// among all, since this one may undo their work.
func (r Records) Begin(step policy.Step, all []policy.Step) error {
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return err
	}
	var current []string
	for _, s := range all {
		current = append(current, fileOf(s))
	}
	if err := r.remove(func(file string) bool { return !slices.Contains(current, file) }); err != nil {
		return err
	}
	// What an earlier run of it made still counts, since this one may find no need to.
	made := unescaped(r.read(fileOf(step)).Made)
	return r.write(step, "", made)
}

// Finish records a step as done, unless there has been a discard since Begin.
func (r Records) Finish(step policy.Step, state string, made []string) error {
	begun := r.read(fileOf(step))
	if begun.Version == 0 {
		return nil
	}
	return r.write(step, state, abridge(append(made, unescaped(begun.Made)...)))
}

// Discard forgets each step that made any of these paths, or is making something now.
func (r Records) Discard(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return r.remove(func(file string) bool {
		rec := r.read(file)
		return strings.HasSuffix(file, ".json") && rec.State == "" || overlap(unescaped(rec.Made), paths)
	})
}

func (r Records) remove(chosen func(file string) bool) error {
	entries, err := os.ReadDir(string(r))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if chosen(e.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(string(r), e.Name())))
		}
	}
	return err
}

func unescaped(paths []string) []string {
	for i, escaped := range paths {
		var err error
		if paths[i], err = url.PathUnescape(escaped); err != nil {
			return Everything()
		}
	}
	return paths
}
