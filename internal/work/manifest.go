// Package work drives one task to a proven end.
//
// A piece of work belongs to a box. Its goal and its checks are frozen in a
// manifest, whose digest is in its first record of the box's log. Its state is
// what its sealed records add up to, so a kill at any point leaves one from which
// it can go on. Beneath the box's directory:
//
//	work/ID.json   the manifest
//	work/lock      held by the process that drives the work
//
// An agent acts on the work only through the verbs of its role. Nothing that it
// prints is a result.
package work

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"cordon/internal/fault"
)

const version = 1

// MaxGoal bounds a goal, in bytes.
const MaxGoal = 64 << 10

// Manifest is what is frozen when work begins.
type Manifest struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Goal    string `json:"goal"`
	// Contract is the digest of the checks, and empty if there are none.
	Contract string        `json:"contract"`
	Checks   []FrozenCheck `json:"checks"`
	Routes   Routes        `json:"routes"`
	// RedFirst has the checks fail on the base, and AllowWarnings lets tests go.
	RedFirst      bool `json:"red_first"`
	AllowWarnings bool `json:"allow_warnings"`

	Agent    []string `json:"agent"`
	Reviewer []string `json:"reviewer"`
	Advice   []string `json:"advice"`
	// Dir and Flags let a later command go on as the first did. Withheld names the
	// variables that had a value there, which may be a key and is not kept.
	Dir      string   `json:"dir"`
	Flags    []string `json:"flags"`
	Withheld []string `json:"withheld"`
}

// FrozenCheck is what an agent is told of a check, and the digest of all of it.
// Work runs only under a policy whose checks have these digests.
type FrozenCheck struct {
	Name        string   `json:"name"`
	Digest      string   `json:"digest"`
	Run         []string `json:"run,omitempty"` // nil if it is manual
	Dir         string   `json:"dir,omitempty"`
	Description string   `json:"description,omitempty"`
}

// CheckGoal refuses what cannot be a goal.
func CheckGoal(goal string) error {
	switch {
	case strings.TrimSpace(goal) == "":
		return fault.Usage("the goal is empty").Hint(`say what is to be done: cordon work "GOAL" -- claude`)
	case len(goal) > MaxGoal:
		return fault.Usage("a goal has at most %d KiB", MaxGoal>>10).Hint("put the details in a file of the project, and name that")
	case !utf8.ValidString(goal) || strings.Contains(goal, "\x00"):
		return fault.Usage("the goal is not UTF-8 text")
	}
	return nil
}

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// decodeStored reads one of this package's files, and refuses any member that
// its format lacks.
func decodeStored(data []byte, into any) error {
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err != nil || head.Version < 1 {
		return errors.New("it is damaged")
	} else if head.Version > version {
		return fault.New("a newer cordon wrote it (format %d; this one reads %d)", head.Version, version).Hint("upgrade cordon")
	}
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	return strict.Decode(into)
}
