package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/sys"
	"cordon/internal/work"
)

type adviceJSON struct {
	ID      string   `json:"id"`
	Model   string   `json:"model"`
	Lines   []string `json:"lines"`
	Adopted bool     `json:"adopted"`
}

func (a *app) workAdviceCommand() *cobra.Command {
	var model, drop string
	cmd := &cobra.Command{
		Use:     "advice [--propose MODEL LINE...] [--drop ID]",
		Short:   "List, propose or drop advice for models",
		Example: "  cordon work advice\n  cordon work advice --propose claude/opus \"Read the tests first.\"\n  cordon work advice --drop 3f9a1c07be42",
		RunE: func(_ *cobra.Command, lines []string) error {
			host, err := box.ThisHost()
			store := work.AdviceOf(host.State)
			switch {
			case err != nil:
			case box.Inside():
				err = fault.New("this is inside a box, which cannot see the store of advice").Hint("an agent at work proposes with `cordon work advise`")
			case model == "" && len(lines) > 0, model != "" && drop != "":
				err = fault.Usage("lines go with --propose MODEL, and --drop stands alone")
			case drop != "":
				err = store.Drop(drop)
			case model != "":
				if err = box.MakeState(host); err == nil {
					_, err = store.Propose(model, lines)
				}
			}
			if err != nil {
				return err
			}
			return a.listAdvice(store)
		},
	}
	cmd.Flags().StringVar(&model, "propose", "", "propose the lines for `MODEL`, as HARNESS or HARNESS/MODEL")
	cmd.Flags().StringVar(&drop, "drop", "", "remove the advice with this `ID`, adopted or not")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) listAdvice(store work.AdviceStore) error {
	adopted, proposed, err := store.List()
	if err != nil {
		return err
	}
	list, rows := []adviceJSON{}, [][]string{}
	for i, advice := range append(adopted, proposed...) {
		list = append(list, adviceJSON{advice.ID(), advice.Model, advice.Lines, i < len(adopted)})
		row := []string{advice.ID(), "proposed", advice.Model}
		if i < len(adopted) {
			row[1] = "adopted"
		}
		for _, line := range advice.Lines {
			rows, row = append(rows, append(row, line)), make([]string, 3)
		}
	}
	if a.json {
		return a.printJSON(struct {
			Advice []adviceJSON `json:"advice"`
		}{list})
	} else if len(list) == 0 {
		a.note("there is no advice")
	}
	return a.printTable(rows)
}

func (a *app) workPromoteCommand() *cobra.Command {
	var repeats int
	cmd := &cobra.Command{
		Use:   "promote [flags] ID -- HARNESS [ARG...]",
		Short: "Try proposed advice on held-out tasks, and adopt it if you agree",
		Long: `Run the agent on each task in the folder heldout, beside your config.toml, with
its present advice and with the proposed. If the proposal does no worse on any,
you are asked whether to adopt it. Without a terminal it is only tried, and the
exit status is 3.`,
		Example: "  cordon work promote 3f9a1c07be42 --repeats 3 -- claude --model opus",
	}
	cmd.Flags().IntVar(&repeats, "repeats", 1, "try each task `N` times with each advice")
	a.withAgentFlags(cmd).Args = func(cmd *cobra.Command, args []string) error {
		if cmd.ArgsLenAtDash() != 1 || len(args) < 2 || args[1] == "" {
			return fault.Usage("promote takes a proposal's id, and after -- the agent's command").Hint("`cordon work advice` lists the proposals")
		} else if repeats < 1 || repeats > 100 || a.flags.Run.Plan != nil {
			return fault.Usage("--repeats is from 1 to 100, and a trial has no --plan")
		}
		return nil
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error { return a.promote(args[0], args[1:], repeats) }
	return cmd
}

func (a *app) promote(id string, argv []string, repeats int) error {
	b, err := a.workBox()
	if err != nil {
		return err
	}
	t := work.Trial{Options: a.workOptions(b), Box: b, Agent: argv, Repeats: repeats}
	if t.Proposal, err = work.AdviceOf(b.Host.State).Proposal(id); err != nil {
		return err
	}
	t.BoxAt = func(dir string, file policy.Layer) (*box.Box, error) {
		project := box.ProjectAt(b.Host, dir)
		p, err := a.merge(project, file)
		if err != nil {
			return nil, err
		}
		return project.Box(p, a.note), nil
	}
	ctx, stop := untilSignalled()
	outcome, err := t.Run(ctx)
	if stop(); err != nil {
		return err
	}
	if err := a.printScores(outcome, repeats); err != nil {
		return err
	}
	switch {
	case outcome.Objection != "":
		return fault.New("the advice is not adopted: %s", outcome.Objection).Hint("to drop the proposal: cordon work advice --drop %s", id)
	case !a.canPrompt():
		a.note("the advice does no worse, and is not adopted until a person agrees; run this at a terminal")
		return exitStatus(statusWaiting)
	}
	for _, line := range t.Proposal.Lines {
		a.note("  " + line)
	}
	// What was typed during the trial is no answer.
	if err := sys.DropInput(int(a.stdin.Fd())); err != nil {
		return err
	}
	if !a.agrees("Add these lines to every brief of " + t.Proposal.Model + ", in all projects?") {
		return fault.New("the advice is not adopted")
	}
	if err := outcome.Adopt(); err != nil {
		return err
	}
	a.notef("adopted; to take that back: cordon work advice --drop %s", id)
	return nil
}

func (a *app) printScores(o *work.Outcome, repeats int) error {
	if a.json {
		return a.printJSON(o)
	}
	rows, of := [][]string{{"TASK", "CURRENT", "PROPOSED"}}, "/"+strconv.Itoa(repeats)
	for _, s := range o.Scores {
		rows = append(rows, []string{s.Task, fmt.Sprint(s.Current) + of, fmt.Sprint(s.Proposed) + of})
	}
	return a.printTable(rows)
}
