package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

func shown() []*cobra.Command {
	return slices.DeleteFunc(whole(Tree()), func(cmd *cobra.Command) bool { return cmd.Hidden })
}

// callsIn returns the arguments of each call of cordon in some lines of shell.
func callsIn(t *testing.T, script string) (calls [][]string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "cordon" {
			words, err := expand.Fields(nil, call.Args[1:]...)
			if err != nil {
				t.Fatalf("%s: %v", script, err)
			}
			calls = append(calls, words)
		}
		return true
	})
	return calls
}

// parse takes a command line as far as the command's own code.
func parse(args []string) (*cobra.Command, error) {
	root := Tree()
	for _, cmd := range whole(root) {
		cmd.RunE = func(*cobra.Command, []string) error { return nil }
	}
	root.SetArgs(args)
	return root.ExecuteC()
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for _, bad := range []string{"dif", "diff --nope", "down box", "run --timeout soon true", "gc --undo -n"} {
		if _, err := parse(strings.Fields(bad)); err == nil {
			t.Fatalf("`cordon %s` parses", bad)
		}
	}
	for _, cmd := range shown() {
		ofItself := false
		for _, args := range callsIn(t, cmd.Example) {
			called, err := parse(args)
			if err != nil {
				t.Errorf("%s: cordon %q: %v", cmd.CommandPath(), args, err)
			}
			ofItself = ofItself || strings.HasPrefix(called.CommandPath()+" ", cmd.CommandPath()+" ")
		}
		if !ofItself || cmd.Short == "" {
			t.Errorf("%s lacks an example of itself, or a line on what it is for", cmd.CommandPath())
		}
	}
}

func TestFlagsAgreeAcrossCommands(t *testing.T) {
	// A flag has the same letter everywhere, but for these, whose letter or name was taken.
	letters := map[string]string{}
	except := []string{"cordon agent --publish", "cordon log --output", "cordon run --last"}
	for _, cmd := range shown() {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			at := cmd.CommandPath() + " --" + f.Name
			if letter, seen := letters[f.Name]; seen && letter != f.Shorthand && !slices.Contains(except, at) {
				t.Errorf("%s has the letter %q, and elsewhere %q", at, f.Shorthand, letter)
			} else if !slices.Contains(except, at) {
				letters[f.Name] = f.Shorthand
			}
			if value, _ := pflag.UnquoteUsage(f); !f.Hidden && slices.Contains([]string{"string", "stringArray", "strings", "int", "value"}, value) {
				t.Errorf("%s does not name its value", at)
			}
		})
	}
}

func TestCommandsTakeJSONAndABox(t *testing.T) {
	const (
		// These report nothing: they are screens, servers, protocols, or words to the supervisor.
		noJSON = ",review,worker,drop,hook,help,work blocked,work route,work advise,work part,work verdict,"
		// These act on the machine, a project or an audit, or run inside their box.
		noBox = " ls gc volume serve worker init trust drop report note install uninstall hook skill telemetry doctor version completion help " +
			" secret.set secret.ls secret.rm policy.schema shim.list shim.uninstall audit.next audit.loop audit.status audit.cancel audit.triage audit.show audit.export " +
			" work.advice work.blocked work.route work.advise work.part work.verdict "
	)
	for _, cmd := range shown()[1:] {
		if cmd.HasSubCommands() && !cmd.HasAvailableFlags() || cmd.Parent().Name() == "completion" {
			continue
		}
		path := strings.Fields(cmd.CommandPath())[1:]
		if has, want := cmd.Flags().Lookup("json") != nil, !strings.Contains(noJSON, ","+strings.Join(path, " ")+","); has != want {
			t.Errorf("%s has --json: %t", cmd.CommandPath(), has)
		}
		want := !strings.Contains(noBox, " "+path[0]+" ") && !strings.Contains(noBox, " "+strings.Join(path, ".")+" ")
		if has := cmd.Flags().ShorthandLookup("b") != nil; has != want {
			t.Errorf("%s has -b: %t", cmd.CommandPath(), has)
		}
	}
}

func TestSynonymsWorkEverywhere(t *testing.T) {
	for _, cmd := range shown() {
		if other := map[string]string{"ls": "list", "list": "ls", "rm": "remove", "remove": "rm"}[cmd.Name()]; other != "" {
			if found, _, _ := cmd.Parent().Find([]string{other}); found != cmd {
				t.Errorf("%s is not also called %s", cmd.CommandPath(), other)
			}
		}
	}
}

func TestHelpFitsTheScreenAndLeavesNothingOut(t *testing.T) {
	root := Tree()
	first, all := overview(root), entryHelp(root)
	if lines := strings.Count(first, "\n"); lines > 23 { // the last line is the prompt's
		t.Errorf("the first screen has %d lines", lines)
	}
	for _, cmd := range shown() {
		help := entryHelp(cmd)
		if cmd == root {
			help += first
		} else if cmd.Parent() == root && (!strings.Contains(first, " "+cmd.Name()) || !strings.Contains(all, "\n  "+cmd.Name()+" ")) {
			t.Errorf("%s is not listed", cmd.Name())
		}
		for line := range strings.SplitSeq(help, "\n") {
			if len(line) > helpWidth && !strings.Contains(cmd.Example, line) {
				t.Errorf("%s: too wide: %s", cmd.CommandPath(), line)
			}
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden && !slices.Contains(strings.Fields(help), "--"+f.Name) {
				t.Errorf("the help of %s lacks --%s", cmd.CommandPath(), f.Name)
			}
		})
	}
	run, _, _ := root.Find([]string{"run"})
	if _, unsorted, found := strings.Cut(entryHelp(run), "\nFlags:\n"); found {
		t.Errorf("runFlagSections lacks\n%s", unsorted)
	}
}

func TestCompletionOffersOnlyPlainWords(t *testing.T) {
	got, _ := offer(fixed("test:unit", "t$(id)t", "t`id`", "t t", "t\nt", "other"), "t")
	if !slices.Equal(got, []string{"test:unit"}) {
		t.Errorf("offered %q", got)
	}
}
