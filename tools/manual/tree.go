package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// children lists the commands beneath cmd that its help shows.
func children(cmd *cobra.Command) (shown []*cobra.Command) {
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			shown = append(shown, child)
		}
	}
	return shown
}

// family lists cmd, and all that is shown beneath it.
func family(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range children(cmd) {
		all = append(all, family(child)...)
	}
	return all
}

// option is a flag as the help gives it.
type option struct{ name, spelling, meaning string }

func options(cmd *cobra.Command) (list []option) {
	add := func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, meaning := pflag.UnquoteUsage(f)
		spelling := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			spelling = "-" + f.Shorthand + ", " + spelling
		}
		switch f.DefValue {
		case "", "false", "0", "0s", "[]":
		default:
			meaning += " (default " + f.DefValue + ")"
		}
		list = append(list, option{f.Name, spelling, meaning})
	}
	cmd.LocalFlags().VisitAll(add)
	cmd.InheritedFlags().VisitAll(add)
	return list
}

// synopsis gives the ways to call cmd, one to a line.
func synopsis(cmd *cobra.Command) (lines []string) {
	if cmd.Runnable() {
		lines = append(lines, cmd.UseLine())
	}
	if cmd.HasAvailableSubCommands() {
		lines = append(lines, cmd.CommandPath()+" COMMAND")
	}
	return lines
}

// paragraphs splits a help text at its empty lines.
func paragraphs(s string) []string {
	return strings.FieldsFunc(strings.ReplaceAll(strings.Trim(s, "\n"), "\n\n", "\x00"), func(r rune) bool { return r == 0 })
}

// laidOut reports whether a paragraph has a layout of its own, which filling would spoil.
func laidOut(paragraph string) bool {
	return strings.Contains(paragraph, "  ") || strings.Contains(paragraph, "\t")
}

// outdent takes away the indent of an example.
func outdent(s string) string {
	return strings.ReplaceAll("\n"+s, "\n  ", "\n")[1:]
}
