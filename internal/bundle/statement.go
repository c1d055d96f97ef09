// Package bundle writes and checks the archive that `cordon export` makes.
// docs/evidence.md is its specification.
//
// One signature binds every member. The seal covers the log, whose last record
// has the hash of the statement, which has the hash of each patch and policy.
package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"cordon/internal/journal"
)

// Version is the format that this package writes, and the newest it reads.
const Version = 1

// The members that every archive has, besides the log and the seal.
const (
	StatementFile = "statement.json"
	PatchFile     = "changes.patch"
)

const (
	statementType = "https://in-toto.io/Statement/v1"
	predicateType = "urn:cordon:evidence:v1"
)

// Statement is an in-toto Statement v1. Its subjects are the patches.
type Statement struct {
	Type          string     `json:"_type"`
	Subject       []Resource `json:"subject"`
	PredicateType string     `json:"predicateType"`
	Predicate     Predicate  `json:"predicate"`
}

// Resource is an in-toto ResourceDescriptor that names a member.
type Resource struct {
	Name   string `json:"name"`
	Digest struct {
		SHA256 journal.Hash `json:"sha256"`
	} `json:"digest"`
}

func resource(name string, sum journal.Hash) Resource {
	r := Resource{Name: name}
	r.Digest.SHA256 = sum
	return r
}

// Predicate is what cordon says of the patches.
type Predicate struct {
	Version int    `json:"version"`
	Box     string `json:"box"`
	// Log is the stretch of the log that was read to make the statement.
	Log      Stretch    `json:"log"`
	Pending  Pending    `json:"pending"`
	Policies []Resource `json:"policies"`
	Tally
}

// Stretch is a log from its first record to the one with this hash.
type Stretch struct {
	ID      string       `json:"id"`
	Records int64        `json:"records"`
	Head    journal.Hash `json:"head"`
}

// Pending describes the changes in PatchFile.
type Pending struct {
	Changes int `json:"changes"`
	// Digest is the one that `cordon diff` prints. Changes that a running command
	// could still write to have none, and are Live.
	Digest string `json:"digest,omitempty"`
	Live   bool   `json:"live,omitempty"`
	// Commits counts the box's commits, which no patch holds as such.
	Commits int `json:"commits,omitempty"`
	// GitHead is the project's commit when the patch was made.
	GitHead string `json:"git_head,omitempty"`
}

// Tally counts records of the log, and those whose member the archive lacks.
type Tally struct {
	Runs                int `json:"runs"`
	RunsWithoutPolicy   int `json:"runs_without_policy"`
	Applies             int `json:"applies"`
	AppliesWithoutPatch int `json:"applies_without_patch"`
}

// add counts a record. has says whether there is a member for it.
func (t *Tally) add(r journal.Record, has func(name string) bool) {
	switch e := r.Event.(type) {
	case journal.Start:
		if t.Runs++; !has(policyName(e.PolicyDigest)) {
			t.RunsWithoutPolicy++
		}
	case journal.Apply:
		if t.Applies++; e.Count > 0 && !has(appliedName(r.Seq)) {
			t.AppliesWithoutPatch++
		}
	}
}

func policyName(digest string) string {
	return "policy-" + strings.TrimPrefix(digest, "sha256:") + ".txt"
}

func appliedName(seq int64) string { return fmt.Sprintf("applied-%d.patch", seq) }

// knownName reports whether an archive may have a member of this name.
func knownName(name string) bool {
	switch name {
	case journal.LogFile, journal.SealFile, StatementFile, PatchFile:
		return true
	}
	middle, _, _ := strings.Cut(name[strings.IndexByte(name, '-')+1:], ".")
	if seq, err := strconv.ParseInt(middle, 10, 64); err == nil && seq > 0 && name == appliedName(seq) {
		return true
	}
	return new(journal.Hash).UnmarshalText([]byte(middle)) == nil && name == policyName(middle)
}

// errNewer is for a statement that only a later release can judge.
var errNewer = errors.New("a newer format")

func parseStatement(data []byte) (*Statement, error) {
	var s Statement
	err := json.Unmarshal(data, &s)
	switch {
	case s.Predicate.Version > Version:
		return nil, fmt.Errorf("the archive has %w, version %d; this cordon reads up to %d", errNewer, s.Predicate.Version, Version)
	case err != nil || s.Type != statementType || s.PredicateType != predicateType || s.Predicate.Version < 1:
		return nil, errors.New("it is not cordon's in-toto statement")
	}
	return &s, nil
}
