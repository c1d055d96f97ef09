package check

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/signing"
)

const markFile = "checked"

// Logged is a result for which the log's seal vouches.
type Logged struct {
	journal.Check
	Time time.Time `json:"time"`
	Run  string    `json:"run,omitempty"`
}

// Any reports, at the cost of one system call, whether a box may have results.
func Any(b *box.Box) bool {
	_, err := os.Lstat(filepath.Join(b.Path, markFile))
	return err == nil
}

// History returns a box's results, oldest first. A log that fails its check is an error.
func History(b *box.Box) (history []Logged, err error) {
	if !Any(b) {
		return nil, nil
	}
	trust, err := signing.Config{Own: box.KeyPath(b.Host)}.Trust()
	if err != nil {
		return nil, err
	}
	records, err := journal.Vouched(b.Path, trust, journal.Check{}.Type())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, r := range records {
		if !r.Uncontained {
			history = append(history, Logged{r.Event.(journal.Check), r.Time, r.Run})
		}
	}
	return history, err
}

// prepare readies a box to take results, and returns those that it has.
func prepare(b *box.Box) ([]Logged, error) {
	// This makes the box, and after a crash marks what is unattested.
	if err := b.Record(""); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(b.Path, markFile), nil, 0o600); err != nil {
		return nil, err
	}
	return History(b)
}

// State says whether a result is of what there is now.
type State string

// The states.
const (
	Fresh  State = "fresh"
	Stale  State = "stale"
	NotRun State = "not_run"
)

// Entry is where one check stands.
type Entry struct {
	Name   string
	Manual bool
	State  State
	// Because says what has changed since a stale result.
	Because string
	// Last is the latest fresh result, or else the latest, or nil.
	Last *Logged
	// Counts is false for a command's result in a project that has checks of its own.
	Counts bool
}

// Standing is where a change set stands with its checks.
type Standing struct {
	// Base is empty if no result is of these changes.
	Base, Changes string
	Checks        []Entry
}

// Stand says where the change set with a digest (see Changes) stands now, by b's log.
// Each of the contracts must pass. If there are none, ad hoc results count: the
// latest fresh one of each name.
func Stand(b *box.Box, contracts []Contract, changes string) (s Standing, err error) {
	history, err := History(b)
	// Results of other changes are stale whatever the base is.
	if s.Changes = changes; err == nil && slices.ContainsFunc(history, func(r Logged) bool { return r.Changes == changes }) {
		var now base
		now, err = readBase(b.Project, history)
		s.Base = now.digest
	}
	if err != nil {
		return s, err
	}
	s.Checks = entries(history, contracts, s.Base, changes)
	return s, nil
}

func entries(history []Logged, contracts []Contract, base, changes string) (all []Entry) {
	for _, c := range contracts {
		all = append(all, stand(history, c, base, changes))
	}
	var stale []Entry
	for _, r := range slices.Backward(history) {
		if !r.AdHoc || !r.OfChange() || slices.ContainsFunc(all, func(e Entry) bool { return e.Name == r.Name }) {
			continue
		}
		e := entryOf(r, r.Contract, base, changes)
		if e.Counts = len(contracts) == 0; e.State == Fresh {
			all = append(all, e)
		} else if stale == nil {
			stale = append(stale, e)
		}
	}
	if len(all) == 0 {
		return stale
	}
	return all
}

// stand finds a contract's latest result. So a pass does not outlast a later failure.
func stand(history []Logged, c Contract, base, changes string) Entry {
	found, digest := Entry{Name: c.Name, State: NotRun}, c.Digest()
	for _, r := range slices.Backward(history) {
		// A command that borrows a check's name neither stands in for it nor hides it.
		if r.Name != c.Name || r.TestsOnly || (r.Changes == "") != (changes == "") || r.AdHoc != c.AdHoc && r.Contract != digest {
			continue
		}
		if e := entryOf(r, digest, base, changes); e.State == Fresh || found.State == NotRun {
			found = e
		}
		if found.State == Fresh {
			break
		}
	}
	found.Manual, found.Counts = c.Manual, true
	return found
}

func entryOf(r Logged, contract, base, changes string) Entry {
	e := Entry{Name: r.Name, Manual: r.Manual, State: Stale, Last: &r}
	switch {
	case r.Changes != changes && changes == noChanges():
		e.Because = "the changes that were checked are no longer pending"
	case r.Contract != contract:
		e.Because = "its contract has changed"
	case r.Changes != changes:
		e.Because = "the box's changes are no longer those that were checked"
	case r.Base != base:
		e.Because = "the project has changed on the host"
	default:
		e.State = Fresh
	}
	return e
}

// Past reports whether the box holds nothing, and its results are all of what it once held.
func (s Standing) Past() bool {
	return s.Changes == noChanges() && !slices.ContainsFunc(s.Checks, func(e Entry) bool { return e.Last != nil && e.Last.Changes == s.Changes })
}

// Passes reports whether the entry is a fresh pass.
func (e Entry) Passes() bool { return e.State == Fresh && e.Last.Verdict == journal.Pass }

// Verified reports whether there is a strict pass: some check counts, and each that
// does has a fresh pass.
func (s Standing) Verified() bool { return s.Demand("") == nil }

// Demand returns nil for a strict pass, and else says what is lacking and what to
// do. inBox is what a suggested command needs to name the box, such as " -b fix".
func (s Standing) Demand(inBox string) error {
	var lacks []string
	counted, next := 0, "run `cordon check"+inBox+"`"
	for _, e := range s.Checks {
		if !e.Counts {
			continue
		}
		switch counted++; {
		case e.Passes():
			continue
		case e.State == NotRun && e.Manual:
			lacks = append(lacks, fmt.Sprintf("check %s has not been attested", e.Name))
		case e.State == NotRun:
			lacks = append(lacks, fmt.Sprintf("check %s has not been run", e.Name))
		case e.State == Stale:
			lacks = append(lacks, fmt.Sprintf("check %s is stale, since %s", e.Name, e.Because))
		default:
			lacks = append(lacks, fmt.Sprintf("check %s has the verdict %s", e.Name, e.Last.Verdict))
		}
		if e.Last != nil && e.Last.AdHoc {
			next = "run `cordon check" + inBox + " -- CMD` again"
		} else if e.Manual && len(lacks) == 1 {
			next = fmt.Sprintf("run `cordon check%s --attest %s` on a terminal", inBox, e.Name)
		}
	}
	switch {
	case counted == 0:
		return fault.New("the changes are not verified: they have had no check").Hint(howToAdd)
	case len(lacks) > 0:
		return fault.New("the changes are not verified: %s", strings.Join(lacks, "; ")).Hint("%s", next)
	}
	return nil
}
