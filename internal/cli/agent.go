package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/agent"
	"cordon/internal/agent/screen"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
	"cordon/internal/timeline"
)

type agentFlags struct {
	prompt   string
	headless bool
	resume   bool
	insists  bool
}

func (a *app) agentCommand() *cobra.Command {
	var flags agentFlags
	var own []string // the flags that say nothing of the box
	cmd := &cobra.Command{
		Use:   `agent [flags] ["PROMPT"]`,
		Short: "Have cordon's own coding agent work in a box",
		Long: `Have cordon's own coding agent work in a box. The model's key stays outside, every
tool runs inside, and the box needs no network.

On a terminal it is a conversation: Ctrl-C interrupts the agent, and Ctrl-D ends it.
With -p, --json or no terminal, it works on one prompt and prints the answer. The exit
status is then 0 if the model is done, 1 if it was stopped, and 3 if it has a question.`,
		Example: `  cordon agent
  cordon agent -p "make the tests pass" --max-cost 2
  cordon agent --continue
  cordon agent --provider openai --base-url http://localhost:11434/v1 --model qwen3`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			flags.headless = cmd.Flags().Changed("prompt") || a.json || !a.canPrompt()
			if err := a.readAgentPrompt(&flags, args, cmd.Flags().Changed("prompt")); err != nil {
				return err
			}
			flags.insists = insists(cmd, own...)
			return a.agent(flags)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&flags.prompt, "prompt", "p", "", "work on this `PROMPT` and end; - reads it from stdin")
	f.BoolVarP(&flags.resume, "continue", "c", false, "take up the box's last conversation")
	a.jsonFlag(cmd)
	agent.BindFlags(f, &a.flags.Agent)
	f.VisitAll(func(flag *pflag.Flag) { own = append(own, flag.Name) })
	a.withRunFlags(new(cobra.Command)).Flags().VisitAll(func(flag *pflag.Flag) {
		switch flag.Name {
		case "yolo", "harness", "json":
			return
		case "publish":
			flag.Shorthand = ""
		case "timeout":
			flag.Usage = "stop the work on a prompt after this long, as 90s"
		case "quiet":
			flag.Usage = "print no progress and no summary"
		}
		f.AddFlag(flag)
	})
	return cmd
}

// readAgentPrompt takes the prompt from -p, the arguments or stdin.
func (a *app) readAgentPrompt(flags *agentFlags, args []string, byFlag bool) error {
	switch {
	case byFlag && len(args) > 0:
		return fault.Usage("there is a prompt after -p, and more words beside it").Hint("put the whole prompt in quotes")
	case len(args) > 0:
		flags.prompt = strings.Join(args, " ")
	case flags.prompt == "-", !byFlag && !isTerminal(a.stdin) && a.flags.Run.Plan == nil:
		data, err := io.ReadAll(io.LimitReader(a.stdin, agent.MaxPrompt+1))
		if err != nil {
			return fault.Usage("cannot read the prompt from stdin: %w", err)
		}
		if len(data) <= agent.MaxPrompt {
			data = text.UTF8(data)
		}
		flags.prompt = string(data)
	}
	if err := agent.CheckPrompt(flags.prompt); err != nil {
		return err
	}
	flags.prompt = strings.TrimSpace(strings.ReplaceAll(flags.prompt, "\r\n", "\n"))
	if flags.headless && flags.prompt == "" && !flags.resume && a.flags.Run.Plan == nil {
		return fault.Usage("there is no prompt").Hint(`give one, as in cordon agent -p "fix the failing test", or on stdin`)
	}
	return nil
}

func (a *app) agent(flags agentFlags) error {
	if err := errors.Join(a.flagError, agent.CheckFlags(&a.flags.Agent)); err != nil {
		return err
	}
	project, p, err := a.load()
	if err != nil {
		return err
	}
	if err := checkThrowaway(p); err != nil {
		return err
	}
	b := project.Box(p, a.note)
	b.Insists = flags.insists
	for _, line := range p.Notices() {
		a.note(line)
	}
	if p.Plan {
		p.Harness = policy.NoHarness
		return a.plan(b, nil)
	}
	dir, err := filepath.Rel(project.Root, project.Dir)
	if err != nil {
		return err
	}
	printer := &screen.Printer{To: a.stderr, Live: !flags.headless, Styled: a.stderr.inColour()}
	config := agent.Config{
		Box: b, Terms: box.Terms{Setup: a.stderr.file()}, Continue: flags.resume, Flags: a.flags.Agent, OnTerminal: a.canPrompt(),
		Job: box.Job{Argv: []string{"cordon", "agent"}, Dir: policy.Subdir(dir)},
	}
	if !p.Quiet {
		b.Progress, b.Waiting, printer.Waiting = a.progress(), a.waiting, a.waiting
	}
	if !p.Quiet || !flags.headless {
		config.Watch = printer.Watch
	}
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGHUP)
	defer stop()
	once, interruptible := signal.NotifyContext(ctx, os.Interrupt)
	defer interruptible()
	ag, err := agent.Start(once, config)
	if err != nil {
		return err
	}
	var o agent.Outcome
	if flags.headless {
		o, err = a.promptAgent(once, ag, flags.prompt)
	} else {
		err = a.converse(ctx, ag, printer, flags.prompt)
	}
	result, closeErr := ag.Close()
	if flags.headless {
		closeErr = errors.Join(closeErr, a.printAnswer(b, ag, o, result))
	}
	if !p.Quiet {
		a.summarise(b, result)
	}
	switch err = errors.Join(err, closeErr); {
	case err != nil || !flags.headless || o.Reason == agent.Done:
		return err
	case o.Reason == agent.Question:
		return exitStatus(statusWaiting)
	}
	return exitStatus(statusNo)
}

// agentJSON is what came of a headless agent.
type agentJSON struct {
	Box          policy.BoxName `json:"box"`
	Conversation string         `json:"conversation"`
	Model        string         `json:"model"`
	Stop         agent.Reason   `json:"stop"`
	Detail       string         `json:"detail,omitempty"`
	Text         string         `json:"text"`
	Turns        int            `json:"turns"`
	Usage        journal.Usage  `json:"usage"`
	Changes      int            `json:"changes"`
}

func (a *app) printAnswer(b *box.Box, ag *agent.Agent, o agent.Outcome, result box.Result) (err error) {
	model, _ := ag.Model()
	switch {
	case a.json:
		err = a.printJSON(agentJSON{b.Name, ag.Conversation(), model, o.Reason, o.Detail, o.Text, o.Turns, o.Usage, result.Pending.Count()})
	case o.Reason == agent.Question:
		_, err = fmt.Fprintln(a.stdout, text.EscapeLines(o.Detail))
	case o.Text != "" && (o.Reason == agent.Done || o.Reason == agent.Refused):
		_, err = fmt.Fprintln(a.stdout, text.EscapeLines(strings.TrimRight(o.Text, "\n")))
	}
	resume := "cordon agent" + a.inBox(b) + " --continue"
	switch {
	case o.Reason == agent.Question && b.Policy.Throwaway:
		a.note("the agent has a question, and its throwaway box is gone; put the answer in the prompt")
	case o.Reason == agent.Question:
		a.notef("the agent has a question; to answer: %s -p ANSWER", resume)
	case o.Reason == agent.Done, o.Reason == agent.Failed:
	case b.Policy.Throwaway:
		a.note("the agent stopped: " + o.Detail)
	default:
		a.notef("the agent stopped: %s; to go on: %s", o.Detail, resume)
	}
	if !b.Policy.Quiet {
		a.note(describeSpending(ag, o))
	}
	return err
}

// describeSpending says what a prompt took and, if that is more, what all have.
func describeSpending(ag *agent.Agent, o agent.Outcome) string {
	line := text.Count(o.Turns, "turn") + ", " + timeline.Spent(o.Usage)
	if all := ag.Spent(); all.Tokens() != o.Usage.Tokens() {
		line += "; in all " + timeline.Spent(all)
	}
	if _, priced := ag.Model(); !priced {
		line += "; cost unknown (see --prices)"
	}
	return line
}
