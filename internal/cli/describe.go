package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Entry is what the help, the reference and the man page all say of a command.
type Entry struct {
	Synopsis   []string // the ways to call it
	Paragraphs []string // each on one line
	Example    string
	Commands   []*cobra.Command
	Flags      []Flag
}

// Flag is a flag that is not hidden.
type Flag struct {
	Name, Spelling, Meaning string
	// OfRun is set where a command takes most of run's flags, for those that mean the same.
	OfRun bool
}

// Describe returns the entry of a command of the Tree.
func Describe(cmd *cobra.Command) Entry {
	e := Entry{Example: strings.TrimPrefix(strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"), "\n"), Flags: describeFlags(cmd)}
	for paragraph := range strings.SplitSeq(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n") {
		e.Paragraphs = append(e.Paragraphs, strings.Join(strings.Fields(paragraph), " "))
	}
	e.Commands = slices.DeleteFunc(slices.Clone(cmd.Commands()), func(child *cobra.Command) bool { return child.Hidden })
	if line := strings.TrimSuffix(cmd.UseLine(), " [flags]"); len(e.Flags) > 0 {
		e.Synopsis = []string{cmd.UseLine()}
	} else if len(e.Commands) == 0 {
		e.Synopsis = []string{line}
	}
	if len(e.Commands) > 0 {
		e.Synopsis = append(e.Synopsis, cmd.CommandPath()+" COMMAND")
	}
	return e
}

func describeFlags(cmd *cobra.Command) (flags []Flag) {
	const few = 12
	run, shared := new(app).runCommand().Flags(), 0
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden || f.Name == "help" {
			return
		}
		value, meaning := pflag.UnquoteUsage(f)
		flag := Flag{Name: f.Name, Spelling: strings.TrimSpace("--" + f.Name + " " + value), Meaning: meaning}
		if f.Shorthand != "" {
			flag.Spelling = "-" + f.Shorthand + ", " + flag.Spelling
		}
		if !slices.Contains([]string{"", "false", "0", "[]"}, f.DefValue) {
			flag.Meaning += " (default " + f.DefValue + ")"
		}
		if same := run.Lookup(f.Name); same != nil && same.Usage == f.Usage && same.Shorthand == f.Shorthand && f.Name != "box" {
			flag.OfRun = true
			shared++
		}
		flags = append(flags, flag)
	})
	if shared <= few || cmd.Name() == "run" {
		for i := range flags {
			flags[i].OfRun = false
		}
	}
	return flags
}
