package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/approve"
	"cordon/internal/box"
	"cordon/internal/text"
	"cordon/internal/work"
)

// onWork makes a command that acts on a box's work.
func (a *app) onWork(cmd *cobra.Command, act func(*box.Box, *work.Work) error) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(*cobra.Command, []string) error {
		b, _, err := a.openBox()
		if err != nil {
			return err
		}
		w, err := work.Load(b)
		if err != nil {
			return err
		}
		return act(b, w)
	}
	a.boxFlag(cmd)
	a.jsonFlag(cmd)
	a.policyFlag(cmd)
	return cmd
}

func (a *app) workStatusCommand() *cobra.Command {
	return a.onWork(&cobra.Command{
		Use:     "status",
		Short:   "Say where a box's work stands, and whether its pass still holds",
		Example: "  cordon work status --json",
	}, func(b *box.Box, w *work.Work) error {
		_, err := a.reportWork(b, w)
		return err
	})
}

func (a *app) workCompleteCommand() *cobra.Command {
	return a.onWork(&cobra.Command{
		Use:     "complete",
		Short:   "End verified work, if its digests still hold",
		Example: "  cordon work --no-complete \"Fix the build\" -- claude\n  cordon work complete",
	}, func(b *box.Box, _ *work.Work) error {
		return a.driveWork(b, workFlags{}, func(context.Context, work.Options) (*work.Work, error) {
			w, err := work.Load(b) // anew, under the lock
			if err != nil {
				return nil, err
			}
			return w, w.Complete()
		})
	})
}

func (a *app) workCancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel",
		Short:   "Stop a box's work and give it up; its changes stay pending",
		Example: "  cordon work cancel",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			b, _, err := a.openBox()
			if err != nil {
				return err
			}
			if err := work.Cancel(b); err != nil {
				return err
			}
			a.notef("the work is cancelled; to drop its changes: cordon discard%s", a.inBox(b))
			return a.printDone(cancelledJSON{true})
		},
	}
	a.boxFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

// reportWork prints where work stands, and says what to do next.
func (a *app) reportWork(b *box.Box, w *work.Work) (work.Status, error) {
	s, err := w.Status()
	if err != nil {
		return s, err
	} else if a.json {
		return s, a.printJSON(s)
	}
	state, next := s.State.Words(), "cordon work resume"+a.inBox(b)
	switch {
	case s.Running:
		next = ""
	case s.Applied:
		state, next = state+", and applied", ""
	case s.Stale != "" && s.State == work.Complete:
		state, next = state+", but stale: "+s.Stale, "cordon check"+a.inBox(b)
	case s.Stale != "":
		state += ", but stale: " + s.Stale
	case s.State == work.Complete && s.Verified:
		next = "cordon diff" + a.inBox(b) + ", then cordon apply --verified" + a.inBox(b)
	case s.State == work.Complete:
		state, next = state+", with no checks run", "cordon diff"+a.inBox(b)+", then cordon apply"+a.inBox(b)
	case s.State == work.Verified:
		next = "cordon work complete" + a.inBox(b)
	case s.State == work.Cancelled:
		next = ""
	case s.State == work.Blocked:
		state += ": " + s.Reason
	default:
		state += ", and interrupted"
	}
	rows := [][]string{
		{"work", s.ID + ", in box " + s.Box}, {"goal", approve.Shorten(s.Goal, 200)}, {"state", state},
		{"route", strings.TrimSuffix(string(s.Route)+": "+s.RouteReason, ": ")}, {"rounds", strconv.Itoa(s.Rounds)},
	}
	for _, part := range s.Parts {
		rows = append(rows, []string{"part", part.Name + ": " + text.Shell(part.Scope...)})
	}
	if first, _, _ := strings.Cut(s.Objection, "\n"); first != "" {
		rows = append(rows, []string{"objection", approve.Shorten(first, 400)})
	}
	if s.NeverRed {
		rows = append(rows, []string{"caution", "no check was seen to fail before the work, so the pass does not show that the goal is met (see --red-first)"})
	}
	if err := a.printTable(rows); err != nil {
		return s, err
	}
	if next != "" && !b.Policy.Quiet {
		a.note("next: " + next)
	}
	return s, nil
}
