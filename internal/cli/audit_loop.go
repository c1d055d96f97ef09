package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"cordon/internal/audit"
	"cordon/internal/audit/ledger"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/text"
)

const auditExits = `

The exit status is 3 when findings wait for a person, and 1 after a budget, two
runs that recorded nothing, or a cancel. Ctrl-C or a kill loses nothing: run it again.`

func (a *app) auditNextCommand() *cobra.Command {
	return a.withAuditFlags(true, &cobra.Command{
		Use:     "next",
		Short:   "Do one step of the audit",
		Long:    "Do one step of the audit: verify a fix, else fix a finding, else audit a pass." + auditExits,
		Example: "  cordon audit next",
	})
}

func (a *app) auditLoopCommand() *cobra.Command {
	return a.withAuditFlags(false, &cobra.Command{
		Use:     "loop",
		Short:   "Run the audit until it needs you, or is done",
		Long:    "Run the audit until it needs you, is done, or has spent a budget. Budgets count\nall of the audit's runs, also those of earlier loops." + auditExits,
		Example: "  cordon audit loop\n  cordon audit loop --parallel 8 --max-tokens 5M",
	})
}

func (a *app) withAuditFlags(oneStep bool, cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(*cobra.Command, []string) error { return a.driveAudit(oneStep) }
	f, k := cmd.Flags(), &a.flags.Audit
	f.SortFlags = false
	if !oneStep {
		f.Var(one(&k.Parallel, "N"), "parallel", "how many passes run at once (default 4)")
	}
	f.Var(one(&k.TriageAfter, "N"), "triage-after", "start no pass while this many findings wait (default 20)")
	f.Var(one(&k.MaxRuns, "N"), "max-runs", "the most runs in the audit (default 200)")
	f.Var(one(&k.MaxTime, "TIME"), "max-time", "the most time of its runs, added up")
	f.Var(one(&k.MaxTokens, "N"), "max-tokens", "the most tokens, where they are known, as 500k or 2M")
	f.Var(one(&k.Timeout, "TIME"), "timeout", "end a run after this long (default 1h)")
	f.Var(one(&k.Silence, "TIME"), "silence", "end a run that has been silent for this long (default 15m)")
	a.backendFlag(cmd)
	a.policyFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

type auditOutcomeJSON struct {
	audit.Outcome
	Phase   ledger.Phase `json:"phase"`
	Waiting int          `json:"waiting"`
	Spent   ledger.Spent `json:"spent"`
}

func (a *app) driveAudit(oneStep bool) error {
	project, err := auditedProject()
	if err != nil {
		return err
	}
	_, p, err := a.loadFor(project)
	if err != nil {
		return err
	}
	ctx, stop := untilSignalled()
	defer stop()
	outcome, err := audit.Drive(ctx, project, p, oneStep, a.note)
	if err != nil && ctx.Err() != nil {
		return fault.New("the audit was interrupted").Hint("go on with `cordon audit loop`")
	} else if err != nil {
		return err
	}
	state, err := ledger.Read(project.AuditDir())
	if err != nil {
		return err
	}
	phase, _ := state.Next(int(p.AuditKeys().TriageAfter))
	if a.json {
		if err := a.printJSON(auditOutcomeJSON{outcome, phase, len(state.Waiting()), state.Spent()}); err != nil {
			return err
		}
	}
	switch outcome.Stop {
	case audit.OverBudget:
		return fault.New("the audit has stopped: %s", outcome.Reason).Hint("raise that to go on")
	case audit.Stalled:
		return fault.New("the audit has stopped: %s", outcome.Reason).
			Hint("a role answers with `cordon report`; `cordon log%s` has its runs, and `cordon audit loop` tries again", policy.BoxName(state.Box).Flag())
	case audit.Cancelled:
		return fault.New("%w", ledger.ErrCancelled).Hint("start another with `cordon audit init`")
	case audit.AtGate:
		if !a.json {
			if err := a.printAuditFindings(project.Root, state.Waiting(), false); err != nil {
				return err
			}
		}
		a.note(auditAdvice(state, phase))
		return exitStatus(statusWaiting)
	}
	a.note(auditAdvice(state, phase))
	return nil
}

// auditAdvice says in one line what the user can do next.
func auditAdvice(state *ledger.Audit, phase ledger.Phase) string {
	landed, uncovered := 0, 0
	for _, f := range state.Findings {
		if f.Fix != nil && f.Fix.Landed {
			landed++
		}
	}
	for _, p := range state.Passes {
		if p.Skipped != "" {
			uncovered++
		}
	}
	line := "to go on: cordon audit loop"
	switch phase {
	case ledger.AtGate:
		line = "waiting for you on " + text.Count(len(state.Waiting()), "finding") + ": cordon audit triage ID accept|reject|defer"
	case ledger.Done:
		if line = "the audit is done, with " + text.Count(len(state.Findings), "finding"); uncovered > 0 {
			line += fmt.Sprintf("; passes not wholly covered: %d of %d", uncovered, len(state.Passes))
		}
	case ledger.Cancelled:
		line = "the audit was cancelled"
	}
	if landed > 0 {
		line += "; " + text.Count(landed, "fix") + " verified; to see what is pending: cordon diff" + policy.BoxName(state.Box).Flag()
	}
	return line
}
