package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/check"
	"cordon/internal/commits"
	"cordon/internal/journal"
	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/text"
)

type statusJSON struct {
	Box     string       `json:"box"`
	Project string       `json:"project"`
	Busy    bool         `json:"busy"`
	Live    *liveJSON    `json:"live"` // null unless it has a keeper that answers
	Log     string       `json:"log"`
	Seal    string       `json:"seal"`
	Changes []changeJSON `json:"changes"`
	workJSON
	standingJSON
	LastRun   *lastRunJSON  `json:"last_run"`
	Unfetched string        `json:"unfetched,omitempty"` // the place that has more
	Note      string        `json:"note,omitempty"`
	NewHeld   []newHeldJSON `json:"new_held"`
}

type lastRunJSON struct {
	ID          string            `json:"id"`
	Started     time.Time         `json:"started"`
	Argv        []string          `json:"argv"`
	Exit        *int              `json:"exit"` // null while it runs, and if its supervisor was killed
	Reason      string            `json:"reason,omitempty"`
	Backend     string            `json:"backend"`
	Uncontained bool              `json:"uncontained"`
	Workspace   string            `json:"workspace"`
	Layers      map[string]string `json:"layers"`
	Denied      []journal.Network `json:"denied"`
	Questions   []askedJSON       `json:"questions"`

	RefusedCommands []journal.RefusedCommand `json:"refused_commands"`
}

func (a *app) statusCommand() *cobra.Command {
	var ignored bool
	cmd := &cobra.Command{
		Use:     "status [PATH...]",
		Short:   "List a box's pending changes, and how its last run went",
		Example: "  cordon status --json",
		RunE:    func(_ *cobra.Command, paths []string) error { return a.status(paths, ignored) },
	}
	a.changeFlags(cmd, &ignored)
	return cmd
}

func (a *app) status(paths []string, ignored bool) error {
	b, set, busy, err := a.readChangesAfter(asItIs, paths, ignored)
	if err != nil {
		return err
	}
	defer set.Close()
	work, err := readWork(b, busy)
	if err != nil {
		return err
	}
	last, err := journal.LastRun(b.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.notef("cannot read the log (%v); see `cordon verify%s`", err, a.inBox(b))
	}
	live, err := b.Live()
	if err != nil {
		a.note(err.Error())
	}
	whole := set
	if len(paths) > 0 || ignored {
		whole = nil
	}
	standing := a.shownStanding(b, whole, work)
	if a.json {
		return a.printJSON(statusJSON{
			Box: string(b.Name), Project: b.Root, Busy: busy, Live: describeLive(live),
			Log: filepath.Join(b.Path, journal.LogFile), Seal: filepath.Join(b.Path, journal.SealFile),
			Changes: changesJSON(set.Changes), workJSON: describeWork(work), LastRun: describeLastRun(last), Note: noteOnHost(b, last), NewHeld: a.newHeld(b, last),
			standingJSON: describeStanding(standing), Unfetched: b.Unfetched(),
		})
	}
	if len(paths) == 0 {
		defer a.noteIgnored(b, set, "list", "status")
	}
	return a.printStatus(b, set, work, last, busy, live, standing)
}

func describeLastRun(r *journal.Run) *lastRunJSON {
	if r == nil {
		return nil
	}
	j := &lastRunJSON{
		ID: r.ID, Started: r.Time, Argv: r.Start.Argv, Backend: r.Start.Backend, Workspace: r.Start.Workspace,
		Layers: r.Start.Layers, Denied: append([]journal.Network{}, r.Denied...), Questions: describeAsked(r.Asked),
		Uncontained: r.Start.Uncontained, RefusedCommands: append([]journal.RefusedCommand{}, r.RefusedCommands...),
	}
	if r.Exit != nil {
		j.Exit, j.Reason = &r.Exit.Code, r.Exit.Reason
	}
	return j
}

// nothingPending describes a box that holds no change. That says nothing about
// the project if the last run wrote through.
func nothingPending(b *box.Box, last *journal.Run) string {
	if last == nil || last.Start.Workspace != string(policy.Direct) || last.Start.Purpose == journal.ForPrep {
		return "no changes"
	}
	const direct = "nothing to apply, since its last run's edits went straight to the project"
	if b.Repo == nil {
		return direct
	}
	return direct + "; see `git status`"
}

func (a *app) printStatus(b *box.Box, set *change.Set, work commits.Work, last *journal.Run, busy bool, live *keeper.State, standing check.Standing) error {
	out := bufio.NewWriter(a.stdout)
	if pending := (box.Pending{Files: set, Git: work, Elsewhere: b.Unfetched()}); pending.Empty() {
		fmt.Fprintf(out, "box %s: %s\n", b.Name, nothingPending(b, last))
	} else {
		fmt.Fprintf(out, "box %s: %s\n", b.Name, describePending(pending))
	}
	for _, c := range set.Changes {
		fmt.Fprintln(out, " ", changeLine(c))
	}
	for _, line := range workLines(work, set) {
		fmt.Fprintln(out, " ", text.Escape(line))
	}
	fmt.Fprint(out, a.unfetchedLine(b))
	printNewHeld(out, a.newHeld(b, last))
	printStanding(out, standing)
	fmt.Fprint(out, liveLine(live))
	if last != nil {
		outcome := "interrupted"
		if last.Exit != nil {
			outcome = fmt.Sprint("exit ", last.Exit.Code)
		} else if busy && (live == nil || slices.ContainsFunc(live.Runs, func(r keeper.Run) bool { return r.ID == last.ID })) {
			outcome = "still running"
		}
		const mostRunes = 100
		command := []rune(text.Shell(last.Start.Argv...))
		if len(command) > mostRunes {
			command = append(command[:mostRunes], []rune("...")...)
		}
		fmt.Fprintf(out, "last run: %s (%s, %s)\n", string(command), outcome, ago(last.Time))
		if last.Start.Uncontained {
			fmt.Fprintf(out, "  %s\n", ranUncontained)
		}
		for _, d := range last.Denied[:min(len(last.Denied), mostListed)] {
			fmt.Fprintf(out, "  refused   %s, port %d\n", text.Escape(d.Host), d.Port)
		}
		if more := len(last.Denied) - mostListed; more > 0 {
			fmt.Fprintf(out, "  refused   %s\n", text.Count(more, "more host"))
		}
		printRefusedCommands(out, last.RefusedCommands)
		printUnapproved(out, last.Asked)
	}
	if note := noteOnHost(b, last); note != "" {
		fmt.Fprintln(out, note)
	}
	return out.Flush()
}
