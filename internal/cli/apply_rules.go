package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"cordon/internal/approve"
	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/commits"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// statusWaiting is the exit status of what only a person can let go on.
const statusWaiting = 3

// pathsOf lists what an apply would bring to the host, as rules match it. The
// commits that land count too, whatever the work tree shows of them.
func pathsOf(plan *commits.Plan) (paths []string) {
	for _, c := range plan.Files.Chosen {
		for _, side := range []change.Entry{c.Old, c.New} {
			if side.Kind == fsx.Directory {
				paths = append(paths, c.Path+"/")
			} else if side.Kind != fsx.Absent {
				paths = append(paths, c.Path)
			}
		}
		if c.Old.Kind == fsx.Absent && c.New.Kind == fsx.Absent {
			paths = append(paths, c.Path)
		}
	}
	if len(plan.Landing) > 0 {
		paths = append(paths, plan.Work.Paths...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// applyQuestions has a question for each ask rule that paths meet, or several
// if they are many. A denied path is an error.
func (a *app) applyQuestions(b *box.Box, paths []string) (questions []approve.Question, err error) {
	open := map[policy.Verdict]int{}
	for _, path := range paths {
		v, word := b.Policy.DecideApply(path), text.Shell(path)
		i, begun := open[v]
		switch {
		case v.Decision == policy.Allow:
		case v.Decision == policy.Deny:
			return nil, fault.New("%s is denied by %s; nothing was applied", path, box.Because(v)).
				Hint("name the other paths, or drop this one: cordon discard%s %s", a.inBox(b), asArgument(b, path))
		case begun && len(questions[i].Subject)+len(word) < approve.MaxSubject:
			questions[i].Subject += " " + word
		default:
			open[v] = len(questions)
			questions = append(questions, approve.Question{Action: string(policy.Apply), Subject: word, Reason: box.Because(v)})
		}
	}
	return questions, nil
}

// clearApply returns nil if the rules, and where they say so a person, let a
// plan go on. A dry run asks nobody.
func (a *app) clearApply(b *box.Box, plan *commits.Plan, dryRun bool) (err error) {
	if !b.Policy.Restricts(policy.Apply) {
		return nil
	}
	questions, err := a.applyQuestions(b, pathsOf(plan))
	if err != nil || len(questions) == 0 {
		return err
	}
	if dryRun {
		for _, q := range questions {
			a.notef("would ask about %s, because of %s", q.Subject, q.Reason)
		}
		return nil
	}
	log, err := b.OpenLog()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	var desk *approve.Desk
	config := approve.Config{Record: log.Append, Store: b.Approvals(), Timeout: time.Duration(b.Policy.Config.Approvals.Timeout), Attended: a.canPrompt()}
	if config.Attended {
		config.Tell = func(ctx context.Context, q approve.Pending) bool {
			// Whatever is not an answer is a no.
			answer, err := a.prompt(ctx, approve.Notice{Pending: q, Box: string(b.Name)})
			if err != nil {
				answer.Scope = approve.Once
			}
			if ctx.Err() != nil {
				return true
			}
			if err := desk.Answer(q.Digest, answer.Allowed, answer.Scope); err != nil {
				a.printError(err)
				_ = desk.Answer(q.Digest, false, approve.Once) // if it still waits
			}
			return true
		}
	}
	desk = approve.NewDesk(config)
	defer desk.Close()
	for _, q := range questions {
		answer, err := desk.Ask(context.Background(), q)
		if err != nil {
			return err
		} else if answer.Allowed {
			continue
		}
		refusal := fault.New("%s: %s; nothing was applied", approve.Shorten(q.Subject, 200), answer.Why())
		if answer.By == approve.Person {
			return refusal
		}
		a.printError(refusal.Hint("%s asks for that; run `cordon apply%s` on a terminal, or name only other paths", q.Reason, a.inBox(b)))
		return exitStatus(statusWaiting)
	}
	return nil
}
