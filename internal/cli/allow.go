package cli

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/text"
)

func (a *app) allowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "allow HOST[:PORT]...",
		Short: "Let a live run reach one more host",
		Long: `Let every live run of a box reach more hosts, until it ends. Each argument is a
rule, as for the --allow flag of run. The change is logged.`,
		Example: "  cordon allow docs.example.com @pypi",
		RunE:    func(_ *cobra.Command, rules []string) error { return a.allow(rules) },
	}
	a.boxFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) allow(rules []string) error {
	if len(rules) == 0 {
		return fault.Usage("name the host to allow").Hint("as in `cordon allow example.com`")
	}
	var flags []string
	for _, rule := range rules {
		if err := new(hostrule.List).Allow(rule); err != nil {
			return err
		}
		flags = append(flags, "--allow", rule)
	}
	b, _, err := a.openBox()
	if err != nil {
		return err
	}
	var failures []error
	for _, rule := range rules {
		answers, err := control.Allow(b.Path, rule)
		if err != nil {
			return err
		}
		if len(answers) == 0 {
			return noLiveRun(b, "start the next run with "+text.Shell(flags...)+", or add to allow under [network] in config.toml")
		}
		failures = append(failures, a.reportAnswers("allowed "+rule, b, answers)...)
		if line := box.LoopbackAdvice(rule, nil); line != "" {
			a.note(line + " to the next run")
		}
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}
	return a.printDone(struct {
		Box     string   `json:"box"`
		Allowed []string `json:"allowed"`
	}{string(b.Name), rules})
}

func noLiveRun(b *box.Box, instead string) error {
	if os.Getenv("CORDON_BOX") != "" {
		return fault.New("a run cannot be changed from inside its box").Hint("ask the user to run this command in another terminal, in the project")
	}
	return fault.New("box %s has no live run", b.Name).Hint("%s", instead)
}

// reportAnswers says in how many runs something was done, and returns the
// distinct errors of the rest.
func (a *app) reportAnswers(what string, b *box.Box, answers []error) (failures []error) {
	done := 0
	for _, err := range answers {
		if err == nil {
			done++
		} else if !slices.ContainsFunc(failures, func(seen error) bool { return seen.Error() == err.Error() }) {
			failures = append(failures, err)
		}
	}
	switch {
	case done == 0:
	case len(answers) == 1:
		a.notef("%s in the live run of box %s", what, b.Name)
	default:
		a.notef("%s in %d of the %d live runs of box %s", what, done, len(answers), b.Name)
	}
	return failures
}
