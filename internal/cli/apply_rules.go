package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"cordon/internal/approve"
	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/commits"
	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/policy"
	"cordon/internal/text"
)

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

// cleared holds the paths that a person has let one apply bring in.
type cleared map[string]bool

// unasked is the error of a plan that needs answers first.
type unasked struct {
	box       *box.Box
	paths     []string
	questions []approve.Question
}

func (*unasked) Error() string {
	return "the changes that need approval keep changing; nothing was applied"
}

// editAsking is editChanges for an apply. It asks between two attempts, so that
// no box is paused, and no project locked, while a person thinks.
func (a *app) editAsking(edit func(*box.Box, *change.Store, cleared) error) error {
	const mostRounds = 3
	a.applying = true
	done := cleared{}
	for round := 0; ; round++ {
		err := a.editChanges(func(b *box.Box, store *change.Store) error { return edit(b, store, done) })
		open, ok := err.(*unasked) //nolint:errorlint // joined with another error, it is a failure
		if !ok || round == mostRounds {
			return err
		}
		if err := a.askToApply(open.box, open.questions); err != nil {
			return err
		}
		for _, path := range open.paths {
			done[path] = true
		}
	}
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
func (a *app) clearApply(b *box.Box, plan *commits.Plan, done cleared, dryRun bool) error {
	if !b.Policy.Restricts(policy.Apply) {
		return nil
	}
	paths := slices.DeleteFunc(pathsOf(plan), func(path string) bool {
		return done[path] && b.Policy.DecideApply(path).Decision != policy.Deny
	})
	questions, err := a.applyQuestions(b, paths)
	if err != nil || len(questions) == 0 {
		return err
	}
	if dryRun {
		for _, q := range questions {
			a.notef("would ask about %s, because of %s", q.Subject, q.Reason)
		}
		return nil
	}
	return &unasked{b, paths, questions}
}

// askToApply puts questions at this terminal, or for `cordon serve` on a control
// socket, and returns nil if each gets a yes.
func (a *app) askToApply(b *box.Box, questions []approve.Question) (err error) {
	log, err := b.OpenLog()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(log.Close(), err) }()
	var desk *approve.Desk
	config := approve.Config{Record: log.Append, Store: b.Approvals(), Timeout: time.Duration(b.Policy.Config.Approvals.Timeout), Attended: a.canPrompt() || a.askElsewhere}
	if a.canPrompt() {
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
	if a.askElsewhere {
		socket, err := control.ListenDesk(b.Path, desk)
		if err != nil {
			return err
		}
		defer socket.Close()
	}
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
