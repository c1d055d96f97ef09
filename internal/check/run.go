package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/journal"
	"cordon/internal/text"
)

// Request is what to check.
type Request struct {
	// Box gives the policy, which is narrowed for each check, and takes the results in its log.
	Box       *box.Box
	Contracts []Contract
	// Over is the change set: none for the base alone, several to check them together.
	// Their Sets are read, so no other goroutine may do that meanwhile.
	Over []*box.Snapshot
	// RedFirst demands that each command fail without the change, but with its tests.
	RedFirst bool

	// These may be nil. Output takes what the commands write over the change, as it
	// comes, redacted and not escaped. Note hears what is about to run, and Done each result.
	Output io.Writer
	Note   func(line string)
	Done   func(Result)
}

// Result is what came of one contract. Its texts may quote the code under test.
type Result struct {
	journal.Check
	// Run is the id of its run in the log, if it had one.
	Run string `json:"run,omitempty"`
	// Waiting marks a manual check that nobody has attested. It fails, and is not logged.
	Waiting bool `json:"waiting,omitempty"`
	// Moved marks a check that failed only because the host's project changed under it.
	Moved bool `json:"moved,omitempty"`
	// Tail is the end of its output, redacted.
	Tail string `json:"tail,omitempty"`
}

// Passed reports whether there are results, and each is a pass.
func Passed(results []Result) bool {
	return len(results) > 0 && !slices.ContainsFunc(results, func(r Result) bool { return r.Verdict != journal.Pass })
}

// Changes returns the digest under which results over these snapshots are logged.
// For one it is that snapshot's own.
func Changes(over ...*box.Snapshot) string {
	var digests []string
	for _, s := range over {
		digests = append(digests, s.Digest)
	}
	switch slices.Sort(digests); len(digests) {
	case 0:
		return ""
	case 1:
		return digests[0]
	}
	return fsx.Sum(fmt.Appendf(nil, "cordon-together 1 %q", digests))
}

// checking is a Request under way.
type checking struct {
	Request
	base    base
	earlier []Logged
	change  survey
}

// Run runs each contract in a throwaway box of its own, and logs its result. A check
// that does not pass is no error. With an error come the results so far.
func Run(ctx context.Context, request Request) (results []Result, err error) {
	r := &checking{Request: request}
	if err := Validate(r.Contracts); err != nil {
		return nil, err
	}
	if r.Box.Uncontained() {
		return nil, fault.Usage("a check needs a box, and the host backend has none").Hint("set run.backend to native")
	}
	if r.change, err = surveyOf(r.Over); err != nil {
		return nil, err
	}
	if r.RedFirst && r.change.paths == 0 {
		return nil, fault.New("there is no change, so nothing can fail without it and pass with it").Hint("leave out --red-first, or name another box with --box")
	}
	if r.earlier, err = prepare(r.Box); err != nil {
		return nil, err
	}
	if r.base, err = settledBase(r.Box.Project, r.earlier); err != nil {
		return nil, err
	}
	for _, c := range r.Contracts {
		result, err := r.check(ctx, c)
		if errors.Is(err, change.ErrConflict) { // its own hint names no box, and so the default one
			return results, fault.New("check %s: %w", c.Name, err).
				Hint("bring the two together in the box or on the host, or drop the box's side with `cordon discard -b %s PATH`", r.Box.Name)
		} else if err != nil {
			return results, fmt.Errorf("check %s: %w", c.Name, err)
		}
		if results = append(results, result); r.Done != nil {
			r.Done(result)
		}
	}
	return results, nil
}

func (r *checking) note(format string, args ...any) {
	if r.Note != nil {
		r.Note(fmt.Sprintf(format, args...))
	}
}

// blank returns a result that has no verdict yet.
func (r *checking) blank(c Contract) journal.Check {
	return journal.Check{Name: c.Name, Contract: c.Digest(), Base: r.base.digest, Outputs: r.base.outputs, AdHoc: c.AdHoc, Manual: c.Manual}
}

func (r *checking) check(ctx context.Context, c Contract) (Result, error) {
	if c.Manual {
		return r.attested(c), nil
	}
	if path := r.change.unignored; path != "" {
		// Else one line in a .gitignore would bring in a patched test runner.
		result := Result{Check: r.blank(c)}
		result.Changes, result.Exit = Changes(r.Over...), box.StatusRefused
		result.conclude(journal.Fail, "the change brings in %.200s, which the host's project ignores; discard that, or first edit the .gitignore on the host", path)
		return result, r.Box.Record("", result.Check)
	}
	result, compared, err := r.attempt(ctx, c)
	if err == nil && result.Moved && result.Base == r.base.digest {
		// A touch, or a swap file that came, cannot be told from an edit that was taken back.
		r.note("check %s: again, since %s was written on the host meanwhile", c.Name, text.Shell(r.base.last))
		result, compared, err = r.attempt(ctx, c)
	}
	if err != nil {
		return Result{}, err
	}
	for _, one := range append(compared, result) {
		if err := r.Box.Record(one.Run, one.Check); err != nil {
			return Result{}, err
		}
		r.earlier = append(r.earlier, Logged{Check: one.Check})
	}
	return result, nil
}

// attempt gives a contract's result, and those of the runs that it was compared with.
// It leaves r.base as the project is afterwards.
func (r *checking) attempt(ctx context.Context, c Contract) (result Result, compared []Result, err error) {
	r.note("check %s: %.200s", c.Name, text.Shell(c.Run...))
	t, err := r.try(ctx, c, r.Over, r.Output)
	if err != nil {
		return Result{}, nil, err
	}
	result = t.Result
	result.Changes, result.RedFirst = Changes(r.Over...), r.RedFirst
	if len(r.Over) == 1 && r.Over[0].FilesDigest != result.Changes {
		result.Files = r.Over[0].FilesDigest
	}
	r.change.weigh(c, &result)
	if result.Verdict == journal.Pass && r.change.paths > 0 {
		if compared, err = r.compare(ctx, c, &result); err != nil {
			return Result{}, nil, err
		}
	}
	was := r.base
	if r.base, err = settledBase(r.Box.Project, r.earlier); err != nil || r.base.stamp == was.stamp {
		return result, compared, err
	}
	moved := fmt.Sprintf("the project changed on the host while it ran, last at %.200s", text.Shell(r.base.last))
	if result.Verdict == journal.Pass {
		result.Moved = true
		result.conclude(journal.Fail, "%s; run it again", moved)
	} else {
		result.warn("%s", moved)
	}
	// No later run may take this for what that base gives.
	if result.Changes == "" {
		result.Base = was.stamp
	}
	return result, nil, nil
}

// attested returns what a person has said of this very change.
func (r *checking) attested(c Contract) Result {
	result := Result{Check: r.blank(c)}
	result.Changes = Changes(r.Over...)
	if e := stand(r.earlier, c, result.Base, result.Changes); e.State == Fresh {
		return Result{Check: e.Last.Check}
	}
	result.Waiting = true
	result.conclude(journal.Fail, "no person has attested it for these changes")
	return result
}
