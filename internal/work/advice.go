package work

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/harness"
	"cordon/internal/text"
)

// The limits of advice. docs/advice.md states them.
const (
	maxAdviceLines = 3
	maxAdviceLine  = 200 // characters
	maxProposals   = 100
)

// Advice is words for one model's briefs. It has no other member, and nothing but
// a brief reads its lines, so it cannot bear on a route, a gate or a permission.
type Advice struct {
	Version int      `json:"version"`
	Model   string   `json:"model"`
	Lines   []string `json:"lines"`
}

// ModelOf names who advice is for: the harness, and the model if argv names one.
func ModelOf(argv []string) string {
	return strings.TrimSuffix(filepath.Base(argv[0])+"/"+harness.Model(argv), "/")
}

// ID names the very words.
func (a Advice) ID() string {
	return sum([]byte(a.Model + "\n" + strings.Join(a.Lines, "\n")))[:12]
}

func (a Advice) check() error {
	if len(a.Lines) == 0 || len(a.Lines) > maxAdviceLines {
		return fault.Usage("advice has 1 to %d lines, each in an argument of its own", maxAdviceLines)
	}
	for _, line := range append([]string{a.Model}, a.Lines...) {
		if strings.TrimSpace(line) == "" || utf8.RuneCountInString(line) > maxAdviceLine || text.Escape(line) != line {
			return fault.Usage("a line of advice, and a model's name, is 1 to %d visible characters", maxAdviceLine)
		}
	}
	return nil
}

// AdviceStore holds the proposed and the adopted advice of all projects:
//
//	proposed/ID.json
//	adopted/HASH.json   by the model's name
type AdviceStore struct{ dir string }

// AdviceOf returns the store in a state directory.
func AdviceOf(state string) AdviceStore { return AdviceStore{filepath.Join(state, "advice")} }

func (s AdviceStore) proposedAt(a Advice) string {
	return filepath.Join(s.dir, "proposed", a.ID()+".json")
}

func (s AdviceStore) adoptedAt(a Advice) string {
	return filepath.Join(s.dir, "adopted", sum([]byte(a.Model))[:32]+".json")
}

func parseAdvice(data []byte) (a Advice, err error) {
	if err := decodeStored(text.UTF8(data), &a); err != nil {
		return a, err
	}
	return a, a.check()
}

func readAdvice(path string) (Advice, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Advice{}, err
	}
	a, err := parseAdvice(data)
	if err != nil {
		return Advice{}, fault.New("the advice in %s cannot be used: %w", path, err).Hint("remove that file")
	}
	return a, nil
}

func writeAdvice(path string, a Advice) error {
	data, err := json.Marshal(a)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return fsx.Replace(path, append(data, '\n'), 0o600)
}

// Adopted returns a model's advice, which has no lines if there is none.
func (s AdviceStore) Adopted(model string) (Advice, error) {
	a, err := readAdvice(s.adoptedAt(Advice{Model: model}))
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	return a, err
}

// List returns all advice.
func (s AdviceStore) List() (adopted, proposed []Advice, err error) {
	read := func(folder string) (list []Advice) {
		entries, _ := os.ReadDir(filepath.Join(s.dir, folder)) // there may be none
		for _, e := range entries {
			if filepath.Ext(e.Name()) == ".json" {
				a, readErr := readAdvice(filepath.Join(s.dir, folder, e.Name()))
				list, err = append(list, a), errors.Join(err, readErr)
			}
		}
		return list
	}
	adopted, proposed = read("adopted"), read("proposed")
	return adopted, proposed, err
}

// Propose keeps advice for a person to promote. It has no effect until then.
func (s AdviceStore) Propose(model string, lines []string) (Advice, error) {
	a := Advice{version, model, lines}
	if err := a.check(); err != nil {
		return a, err
	}
	if waiting, _ := os.ReadDir(filepath.Dir(s.proposedAt(a))); len(waiting) >= maxProposals {
		return a, fault.New("%d proposals wait already", maxProposals).Hint("a person can drop some with `cordon work advice --drop ID`")
	}
	return a, writeAdvice(s.proposedAt(a), a)
}

func noAdvice(id string) error {
	return fault.Usage("there is no such advice: %s", id).Hint("`cordon work advice` lists what there is")
}

// Proposal returns the proposal with an id.
func (s AdviceStore) Proposal(id string) (Advice, error) {
	_, proposed, err := s.List()
	if i := slices.IndexFunc(proposed, func(a Advice) bool { return a.ID() == id }); i >= 0 {
		return proposed[i], nil
	}
	return Advice{}, errors.Join(err, noAdvice(id))
}

// Drop removes advice, adopted or not.
func (s AdviceStore) Drop(id string) error {
	adopted, _, _ := s.List() // Proposal reports what cannot be read
	if i := slices.IndexFunc(adopted, func(a Advice) bool { return a.ID() == id }); i >= 0 {
		return os.Remove(s.adoptedAt(adopted[i]))
	}
	a, err := s.Proposal(id)
	if err != nil {
		return err
	}
	return os.Remove(s.proposedAt(a))
}
