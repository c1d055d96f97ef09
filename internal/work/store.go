package work

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/box"
	"cordon/internal/check"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/signing"
)

// Work is one piece of work.
type Work struct {
	Manifest
	box *box.Box

	mu sync.Mutex // an agent's verbs come from other goroutines
	history
}

// ErrNone is in the chain of the error for a box that has had no work.
var ErrNone = errors.New("has no work")

func manifestPath(b *box.Box, id string) string { return filepath.Join(b.Path, "work", id+".json") }

// Load returns the box's latest work, as far as the log's seal vouches for it.
func Load(b *box.Box) (*Work, error) {
	w, opened, err := replay(b)
	if err != nil {
		return nil, err
	}
	path := manifestPath(b, opened.ID)
	data, err := os.ReadFile(path)
	if err == nil && sum(data) != opened.Manifest {
		err = errors.New("it is not the one that the log names")
	} else if err == nil {
		err = decodeStored(data, &w.Manifest)
	}
	if err != nil {
		return nil, fault.New("the manifest %s cannot be used: %w", path, err).Hint("put it back, or give the work up with `cordon work cancel%s`", b.Name.Flag())
	}
	return w, nil
}

// replay is Load without the manifest.
func replay(b *box.Box) (w *Work, opened journal.Work, err error) {
	records, err := vouched(b, opened.Type())
	if err != nil {
		return nil, opened, err
	}
	for _, r := range records {
		e, _ := r.Event.(journal.Work)
		if e.Step == stepOpen {
			w, opened = &Work{Manifest: Manifest{ID: e.ID}, box: b}, e
		}
		if w != nil && e.ID == w.ID {
			w.add(r.Time, e)
		}
	}
	if w == nil {
		return nil, opened, fault.New("box %s %w", b.Name, ErrNone).Hint(`begin some: cordon work%s "GOAL" -- claude`, b.Name.Flag())
	}
	return w, opened, nil
}

func vouched(b *box.Box, kind string) ([]journal.Record, error) {
	if exists, err := b.Exists(); !exists || err != nil {
		return nil, err
	}
	trust, err := signing.Config{Own: box.KeyPath(b.Host)}.Trust()
	if err != nil {
		return nil, err
	}
	records, err := journal.Vouched(b.Path, trust, kind)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil && b.Record("") == nil { // which marks what a killed writer has left unsealed
		return journal.Vouched(b.Path, trust, kind)
	}
	return records, err
}

// Begin stores a frozen manifest, and logs its digest. The caller holds the box's Lock.
func Begin(b *box.Box, m Manifest) (*Work, error) {
	switch earlier, _, err := replay(b); {
	case errors.Is(err, ErrNone):
	case err != nil:
		return nil, err
	case !earlier.state.Ended():
		return nil, fault.New("box %s has work that has not ended", b.Name).
			Hint("go on with `cordon work resume%s`, give it up with `cordon work cancel%[1]s`, or use another box with --box NAME", b.Name.Flag())
	}
	held, err := heldBefore(b, m.Goal)
	if err != nil {
		return nil, err
	}
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return nil, err
	}
	if err := fsx.Replace(manifestPath(b, m.ID), data, 0o600); err != nil {
		return nil, err
	}
	w := &Work{Manifest: m, box: b}
	return w, w.record(journal.Work{Step: stepOpen, Manifest: sum(data), Route: string(m.Routes.Least), Contract: m.Contract, Files: held})
}

// heldBefore returns the digest of the pending files that are no progress towards
// a goal. Work that is begun anew keeps the credit for what it has done.
func heldBefore(b *box.Box, goal string) (string, error) {
	snap, err := b.Snapshot()
	if err != nil {
		return "", err
	}
	defer snap.Close()
	if len(snap.Set.Changes) == 0 {
		return "", nil
	} else if earlier, err := Load(b); err == nil && earlier.Goal == goal {
		return earlier.held, nil
	}
	return snap.FilesDigest, nil
}

// Freeze fills in what the box's policy and the store of advice say now. It
// changes nothing, and refuses work that could never be proven.
func (m *Manifest) Freeze(b *box.Box) (err error) {
	if err := errors.Join(CheckGoal(m.Goal), Fit(b)); err != nil {
		return err
	}
	keys := b.Policy.Config.Work
	m.Version, m.ID, m.Reviewer = version, strings.ToLower(rand.Text()[:8]), m.Agent
	if keys.Reviewer != nil && len(*keys.Reviewer) > 0 {
		m.Reviewer = *keys.Reviewer
	}
	m.Routes = Routes{Least: keys.Route, Verified: keys.Verified, Reviewed: keys.Reviewed, Split: keys.Split}
	contracts, err := check.Configured(b.Policy)
	if err != nil {
		return err
	}
	m.Checks = freezeChecks(contracts)
	if m.Contract = digestOf(m.Checks); m.Contract == "" && keys.Route != policy.RouteDirect {
		return fault.Usage("the project has no checks, so nothing could prove the work").
			Hint("add one to %s:\n  [checks.test]\n  run = [\"go\", \"test\", \"./...\"]\nor settle for a diff with --route direct", policy.ProjectFile)
	} else if m.Contract != "" {
		if err := check.Validate(contracts); err != nil {
			return err
		}
	}
	for _, c := range contracts {
		m.Routes.Reviewed = slices.Concat(m.Routes.Reviewed, scriptsOf(c))
	}
	advice, err := AdviceOf(b.Host.State).Adopted(ModelOf(m.Agent))
	m.Advice = advice.Lines
	return err
}

// Fit refuses a box in which work cannot be held and proven.
func Fit(b *box.Box) error {
	switch p := b.Policy; {
	case b.Uncontained():
		return fault.Usage("work needs walls, and the %s backend has none", p.Backend).Hint("use --backend native")
	case p.Throwaway, p.Workspace != policy.Review:
		return fault.Usage("work needs a box that holds its changes for review").Hint("leave out --rm, and use --workspace review")
	case !policy.On(p.Config.Approvals.Effects):
		return fault.Usage("work needs approvals.effects, and the configuration switches it off").Hint("see `cordon policy explain`")
	}
	return b.Check()
}

// record seals a step, and only then acts on it.
func (w *Work) record(e journal.Work) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	e.ID = w.ID
	if err := w.box.Record("", e); err != nil {
		return err
	}
	w.add(time.Now(), e)
	return nil
}

func (w *Work) become(s State, reason string) error {
	return w.record(journal.Work{Step: stepState, State: string(s), Text: reason})
}
