package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"cordon/internal/box"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/testcount"
	"cordon/internal/text"
	"cordon/internal/timeline"
)

// defaultTimeout is that of a contract which has none.
const defaultTimeout = policy.Duration(30 * time.Minute)

// trial is one run of a contract's command, in a box of its own.
type trial struct {
	Result
	// ran says that the command started, so that the verdict is its own.
	ran bool
}

// try runs a contract over some changes. It records no result.
func (r *checking) try(ctx context.Context, c Contract, over []*box.Snapshot, watch io.Writer) (t trial, err error) {
	t.Check = r.blank(c)
	b := r.Box.Box(r.Box.Policy.ForCheck(), r.Box.Notify)
	b.OwnVolumes, b.Progress = true, r.Box.Progress
	var setup tail
	s, err := b.Open(ctx, box.Terms{Over: over, Sealed: true, Setup: &setup})
	if errors.Is(err, box.ErrSetup) && ctx.Err() == nil {
		// The box had no secret to print. Without its vault, those of the project's own
		// files cannot be taken out; the log has the output redacted.
		if t.Exit = box.StatusRefused; len(b.Policy.Config.Secrets.Redact) == 0 {
			t.Tail = setup.text(strings.Clone)
		}
		t.conclude(journal.Fail, "%v", err)
		return t, nil
	} else if err != nil {
		return t, err
	}
	defer func() {
		_, closeErr := s.Close()
		err = errors.Join(err, closeErr)
	}()
	if !policy.On(b.Policy.Config.Check.Network) {
		if err := s.Drop(policy.Network, ""); err != nil {
			return t, err
		}
	}
	before, err := c.listReports(s)
	if err != nil {
		return t, err
	}

	var end tail
	counter, patterns := testcount.NewReader(), newMatcher(c.OutputMustMatch)
	shown := s.Redacting(cmp.Or(watch, io.Discard))
	out := io.MultiWriter(&end, counter, patterns)
	if watch != nil {
		out = io.MultiWriter(out, shown)
	}
	began := time.Now()
	outcome, failure := s.Run(ctx, box.Job{
		Argv: c.Run, Dir: c.Dir, Env: c.environment(s), Stdout: out, Stderr: out,
		Timeout: cmp.Or(c.Timeout, defaultTimeout), Purpose: journal.ForProof, Name: c.Name,
	})
	if err := cmp.Or(context.Cause(ctx), s.Err(), shown.Close()); err != nil {
		return t, err
	}
	reported, unread := c.readReports(s, before)
	counts := counter.Result().WithReports(reported)
	t.Run, t.Exit, t.DurationMS, t.ran = outcome.Launch.Run, outcome.Code, time.Since(began).Milliseconds(), failure == nil
	t.Tests, t.AtLeast, t.Runners, t.Tail = journal.Tests(counts.Counts), counts.AtLeast, counts.Runners, end.text(s.Redact)
	if failure != nil {
		t.conclude(journal.Fail, "%s", s.Redact(failure.Error()))
		return t, nil
	}
	c.judge(&t.Result, outcome.Ending, counts, patterns.missing(), unread)
	if refused := outcome.Refused; (t.Verdict == journal.Fail || t.Verdict == journal.Timeout) && len(refused) > 0 {
		place := timeline.Place(refused[0].Host, refused[0].Port)
		t.warn("it was kept from %s: a check reaches a host only with both check.network and network.allow", s.Redact(place))
	}
	return t, nil
}

// environment adds what makes runners print their counts to the contract's own variables.
func (c Contract) environment(s *box.Session) (env []policy.Assignment) {
	// Else npm asks its registry for news, and each failure is blamed on the network.
	env = append([]policy.Assignment{"npm_config_update_notifier=false"}, c.Env...)
	for _, v := range testcount.Env(s.Environment(c.Env)) {
		env = append(env, policy.Assignment(v))
	}
	return env
}

// judge gives the verdict on a command that has run. missing is a pattern that its
// output lacks, and unread what is wrong with its reports.
func (c Contract) judge(r *Result, end box.Ending, counts testcount.Result, missing string, unread error) {
	executed := counts.Executed()
	switch {
	case end.ByLimit && end.Code == box.StatusTimeout:
		r.conclude(journal.Timeout, "it %s", end.Reason)
	case end.Reason != "":
		r.conclude(journal.Fail, "%s", end.Reason)
	case end.Code != c.Exit && c.Exit != 0:
		r.conclude(journal.Fail, "it exited with status %d, and not %d", end.Code, c.Exit)
	case end.Code != c.Exit:
		r.conclude(journal.Fail, "it exited with status %d", end.Code)
	case counts.Failed > 0 && c.Exit == 0:
		r.conclude(journal.Fail, "it exited with status 0, though %s failed", text.Count(counts.Failed, "test"))
	case unread != nil:
		r.conclude(journal.Fail, "%v", unread)
	case counts.Hollow(c.Run), executed == 0 && c.MinTests+len(c.JUnit) > 0:
		r.conclude(journal.Hollow, "it succeeded, and executed no test")
	case executed < c.MinTests:
		r.conclude(journal.Fail, "it executed %s, and min_tests is %d", text.Count(executed, "test"), c.MinTests)
	case missing != "":
		r.conclude(journal.Fail, "no line of its output matches `%s`", missing)
	default:
		r.Verdict = journal.Pass
	}
}

// maxWords bounds a reason or a warning, either of which may quote the agent.
const maxWords = 400

func (r *Result) conclude(v journal.Verdict, format string, args ...any) {
	r.Verdict, r.Reason = v, fmt.Sprintf("%.*s", maxWords, fmt.Sprintf(format, args...))
}

func (r *Result) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf("%.*s", maxWords, fmt.Sprintf(format, args...)))
}
