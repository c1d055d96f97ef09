package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/check"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/timeline"
)

type checkFlags struct {
	given                     check.Contract // of a command after --
	redFirst, attest, verbose bool
}

type checkJSON struct {
	Box    string         `json:"box"`
	Checks []check.Result `json:"checks"`
	// Verified says whether apply --verified would now find a fresh pass.
	Verified bool `json:"verified"`
}

func (a *app) checkCommand() *cobra.Command {
	f := checkFlags{given: check.Contract{AdHoc: true}}
	cmd := &cobra.Command{
		Use:   "check [flags] [NAME... | -- CMD...]",
		Short: "Run the project's checks on a box's changes, and log the verdicts",
		Long: `Run each [checks.NAME], those that are named, or one command, in a throwaway box
that holds the project and exactly the pending changes. The verdicts are pass, fail,
hollow (no test was executed) and timeout. Any later edit makes a result stale.

The exit status is 0 if all pass, 1 if not, and 3 if only a manual check waits.`,
		Example:               "  cordon check\n  cordon check test --red-first\n  cordon check --min-tests 10 -- go test ./...\n  cordon check --attest layout",
		DisableFlagsInUseLine: true,
	}
	flags, c := cmd.Flags(), &f.given
	flags.SortFlags = false
	a.boxFlag(cmd)
	flags.BoolVar(&f.redFirst, "red-first", false, "also demand that it fail on the base with only the change's tests")
	flags.BoolVar(&f.attest, "attest", false, "give your own verdict on manual checks, at a terminal")
	flags.Var(one(&c.Timeout, "TIME"), "timeout", "end a check after this long (default 30m)")
	flags.StringVar(&c.Name, "name", check.AdHocName, "for CMD: the `NAME` of its result")
	flags.Var(one(&c.Dir, "DIR"), "dir", "for CMD: its directory, from the top of the project (default: this one)")
	flags.Var(many(&c.Env, "NAME=VALUE"), "env", "for CMD: set a variable")
	flags.IntVar(&c.Exit, "exit", 0, "for CMD: the exit `STATUS` that it must have")
	flags.Var(many(&c.OutputMustMatch, "REGEXP"), "output-must-match", "for CMD: a pattern that some line of its output must match")
	flags.IntVar(&c.MinTests, "min-tests", 0, "for CMD: it must execute at least `N` tests")
	flags.Var(many(&c.JUnit, "PATTERN"), "junit", "for CMD: JUnit XML reports that it writes")
	a.backendFlag(cmd)
	toggle(flags, &a.flags.Check.Network, "network", "", "give checks the network that a run has")
	flags.Var(many(&a.flags.Network.Allow, "HOST[:PORT]"), "allow", "let setup steps reach a host, and with --network checks too")
	flags.Var(many(&a.flags.Files.Read, "PATH"), "read", "show a path of the host, read-only")
	a.policyFlag(cmd)
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show all output as it comes, on stderr")
	a.jsonFlag(cmd)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if flags.NArg() == 0 {
			return err
		}
		// After a word, an unknown flag is likely that of a command.
		return fault.Usage("%w", err).Hint("a command goes after --, as in `cordon check -- pytest -q`; see `cordon check --help`")
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if box.Inside() {
			return checkInside()
		}
		dash := cmd.ArgsLenAtDash()
		if err := f.validate(args, dash, flags.Changed); err != nil {
			return err
		}
		if dash == 0 {
			f.given.Run, args = args, nil
		} else {
			a.flags.Limits.Timeout = f.given.Timeout // it can only shorten a contract's
		}
		return a.check(args, f)
	}
	return cmd
}

// validate refuses flags and arguments that do not go together. dash is the number
// of arguments before --, or -1.
func (f checkFlags) validate(args []string, dash int, given func(flag string) bool) error {
	switch {
	case dash > 0:
		return fault.Usage("give the names of checks, or a command after --, and not both")
	case dash == 0 && len(args) == 0:
		return fault.Usage("there is no command after --").Hint("write it as in `cordon check -- make test`")
	case f.attest && (dash == 0 || f.redFirst):
		return fault.Usage("--attest runs nothing, so it takes no command and no --red-first")
	}
	for _, flag := range []string{"name", "dir", "env", "exit", "output-must-match", "min-tests", "junit"} {
		if dash < 0 && given(flag) {
			return fault.Usage("--%s is for a command after --", flag).Hint("a configured check has all of its terms in its [checks.NAME] table")
		}
	}
	return nil
}

// checkInside tells an agent how to find out where it stands.
func checkInside() error {
	var commands string
	if project, err := thisProject(); err == nil {
		file, _, _ := policy.LoadProject(project.Root)
		contracts, _ := check.Configured(&policy.Policy{Config: file})
		for _, c := range contracts {
			if c.Manual {
				continue
			}
			line := text.Shell(c.Run...)
			if c.Dir != "" {
				line = "cd " + text.Shell(string(c.Dir)) + " && " + line
			}
			commands += "\n  " + c.Name + ": " + line
		}
	}
	if commands != "" {
		commands = "; from the top of the project, by this box's " + policy.ProjectFile + ":" + commands
	}
	return fault.New("this is inside a box, which by policy cannot make a check's result").
		Hint("when you are done, ask the user to run `cordon check` outside\nto see where you stand, run the tests yourself%s", commands)
}

func (a *app) check(names []string, f checkFlags) error {
	a.applying = true // a project's file that cannot be used may hold the contracts
	b, _, err := a.openBox()
	if err != nil {
		return err
	}
	for _, line := range b.Policy.Notices() {
		a.note(line)
	}
	contracts, err := f.contracts(b, names)
	if err != nil {
		return err
	}
	snapshot, err := b.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	changed := len(snapshot.Set.Changes) > 0
	if !changed && !f.redFirst {
		a.notef("box %s has no changes, so this is a check of the project as it is", b.Name)
	}
	var results []check.Result
	if f.attest {
		results, err = a.attest(b, contracts, snapshot)
	} else {
		results, err = a.runChecks(b, contracts, snapshot, f)
	}
	if err != nil {
		return err
	}
	return a.concludeChecks(b, results, changed)
}

// contracts returns those that the command line chooses.
func (f checkFlags) contracts(b *box.Box, names []string) ([]check.Contract, error) {
	contracts, err := check.Configured(b.Policy, names...)
	switch {
	case err != nil:
		return nil, err
	case f.given.Run != nil:
		if here, inside := pathBelow(b.Root, b.Dir); f.given.Dir == "" && inside {
			f.given.Dir = policy.Subdir(filepath.Clean(here))
		}
		contracts = []check.Contract{f.given}
	case f.attest && len(names) == 0:
		if contracts = slices.DeleteFunc(contracts, func(c check.Contract) bool { return !c.Manual }); len(contracts) == 0 {
			return nil, fault.Usage("the project has no manual check to attest").Hint("one is a [checks.NAME] table with manual = true and a description")
		}
	}
	return contracts, check.Validate(contracts)
}

func (a *app) runChecks(b *box.Box, contracts []check.Contract, snapshot *box.Snapshot, f checkFlags) ([]check.Result, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	request := check.Request{Box: b, Contracts: contracts, Over: []*box.Snapshot{snapshot}, RedFirst: f.redFirst}
	if !a.json {
		var said []string // what is wrong with the change is in each result
		request.Note, request.Done = a.note, func(r check.Result) {
			r.Warnings = slices.DeleteFunc(slices.Clone(r.Warnings), func(line string) bool { return slices.Contains(said, line) })
			said = append(said, r.Warnings...)
			a.printResult(r, !f.verbose)
		}
	}
	if f.verbose {
		request.Output = escaping{a}
	}
	return check.Run(ctx, request)
}

// escaping writes what a check prints to stderr, as text and nothing else.
type escaping struct{ *app }

func (e escaping) Write(p []byte) (int, error) {
	fmt.Fprint(e.stderr, text.EscapeLines(string(p)))
	return len(p), nil
}

func (a *app) printResult(r check.Result, withTail bool) {
	const mostLines = 40
	if lines := strings.Split(strings.TrimRight(r.Tail, "\n"), "\n"); withTail && r.Verdict != journal.Pass && r.Tail != "" {
		fmt.Fprintln(a.stderr, text.EscapeLines(strings.Join(lines[max(0, len(lines)-mostLines):], "\n")))
	}
	verdict := string(r.Verdict)
	if r.Waiting {
		verdict = "waiting"
	}
	fmt.Fprintln(a.stdout, text.Escape(fmt.Sprintf("%-8s  %s  (%s)", verdict, r.Name, resultDetail(r.Check))))
	for _, warning := range r.Warnings {
		a.notef("warning: check %s: %s", r.Name, warning)
	}
}

// resultDetail says all of a result but its name, verdict and warnings.
func resultDetail(r journal.Check) string {
	parts := []string{r.Reason, timeline.Tally(r)}
	switch {
	case r.Manual && r.Verdict == journal.Pass:
		parts = append(parts, "attested by a person")
	case r.RedFirst && r.Verdict == journal.Pass:
		parts = append(parts, "red first")
	}
	if !r.Manual {
		parts = append(parts, (time.Duration(r.DurationMS) * time.Millisecond).String())
	}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "; ")
}

// concludeChecks says where the box stands now, which may have moved on from what was checked.
func (a *app) concludeChecks(b *box.Box, results []check.Result, changed bool) error {
	standing, err := a.standingNow()
	if err != nil {
		return err
	}
	lack := standing.Demand(a.inBox(b))
	if a.json {
		if err := a.printJSON(checkJSON{string(b.Name), results, lack == nil}); err != nil {
			return err
		}
	}
	waiting := slices.IndexFunc(results, func(r check.Result) bool { return r.Waiting })
	switch {
	case slices.ContainsFunc(results, func(r check.Result) bool { return r.Verdict != journal.Pass && !r.Waiting }):
		return exitStatus(statusNo)
	case waiting >= 0:
		a.notef("a person must attest that, on a terminal: cordon check%s --attest %s", a.inBox(b), results[waiting].Name)
		return exitStatus(statusWaiting)
	case lack != nil:
		a.note(lack.Error())
	case !a.json && changed:
		a.notef("verified; to take exactly these changes: cordon apply%s --verified", a.inBox(b))
	}
	return nil
}
