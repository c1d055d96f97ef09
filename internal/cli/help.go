package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

const (
	helpWidth = 80
	// leading is how many commands the first screen describes.
	leading = 4
)

func helpCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "help [COMMAND...]",
		Short:   "Explain a command, or list them all",
		Example: "  cordon help run\n  cordon help audit triage\n  cordon help --all",
		RunE: func(cmd *cobra.Command, names []string) error {
			topic, rest, _ := cmd.Root().Find(names) // what it cannot find is in rest
			switch {
			case len(rest) > 0 && topic.HasSubCommands():
				return unknownCommand(topic, rest[0])
			case all && !topic.HasParent():
				fmt.Fprint(cmd.OutOrStdout(), entryHelp(topic))
				return nil
			}
			return topic.Help()
		},
		ValidArgsFunction: func(cmd *cobra.Command, names []string, _ string) (words []string, _ cobra.ShellCompDirective) {
			if topic, rest, _ := cmd.Root().Find(names); len(rest) == 0 {
				for _, child := range Describe(topic).Commands {
					words = append(words, cobra.CompletionWithDesc(child.Name(), child.Short))
				}
			}
			return words, cobra.ShellCompDirectiveNoFileComp
		},
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "list every command, with what it is for")
	return cmd
}

func showHelp(cmd *cobra.Command, _ []string) {
	if cmd.HasParent() {
		fmt.Fprint(cmd.OutOrStdout(), entryHelp(cmd))
	} else {
		fmt.Fprint(cmd.OutOrStdout(), overview(cmd))
	}
}

// overview is `cordon --help`, which has to fit a screen of 80 by 24.
func overview(root *cobra.Command) string {
	e := Describe(root)
	var first, rest [][2]string
	for _, cmd := range e.Commands[:leading] {
		first = append(first, [2]string{cmd.Name(), cmd.Short})
	}
	for _, group := range root.Groups() {
		var names []string
		for _, cmd := range e.Commands[leading:] {
			if cmd.GroupID == group.ID {
				names = append(names, cmd.Name())
			}
		}
		rest = append(rest, [2]string{group.ID, strings.Join(names, ", ")})
	}
	return root.Short + "\n\n" + columns(first) + "\nExamples:\n" + root.Example + "\n" + section("More commands", rest) +
		"\n`cordon help COMMAND` explains one, and `cordon help --all` lists them all.\n"
}

func entryHelp(cmd *cobra.Command) string {
	e, out := Describe(cmd), ""
	for _, paragraph := range e.Paragraphs {
		out += fill("", paragraph, 0) + "\n"
	}
	lead := "Usage: "
	for _, line := range e.Synopsis {
		out, lead = out+fill(lead, line, len(lead)+2), strings.Repeat(" ", len(lead))
	}
	if len(cmd.Aliases) > 0 {
		out += "Also called " + strings.Join(cmd.Aliases, ", ") + ".\n"
	}
	if cmd.Example != "" {
		out += "\nExamples:\n" + cmd.Example + "\n"
	}
	for _, group := range append(slices.Clone(cmd.Groups()), &cobra.Group{}) {
		var rows [][2]string
		for _, child := range e.Commands {
			if child.GroupID == group.ID {
				rows = append(rows, [2]string{child.Name(), child.Short})
			}
		}
		out += section(cmp.Or(group.ID, "Commands"), rows)
	}
	return out + flagHelp(cmd, e.Flags)
}

// runFlagSections orders the flags of run, with those first that a newcomer needs.
func runFlagSections() [][2]string {
	return [][2]string{
		{"Flags to start with", "allow yolo box rm env read publish timeout plan"},
		{"The run", "last workspace harness policy quiet json"},
		{"Network", "deny unlisted resolve upstream-ca host-port host-socket ssh-agent"},
		{"Secrets and files", "secret expose write hide send"},
		{"Limits", "memory cpus pids tmp min-free-disk"},
		{"Backends", "backend risk copy without-landlock worker image unpinned-image engine without-limit"},
	}
}

func flagHelp(cmd *cobra.Command, flags []Flag) (out string) {
	if cmd.Name() == "run" {
		for _, s := range runFlagSections() {
			var rows [][2]string
			for _, name := range strings.Fields(s[1]) {
				if i := slices.IndexFunc(flags, func(f Flag) bool { return f.Name == name }); i >= 0 {
					rows = append(rows, [2]string{flags[i].Spelling, flags[i].Meaning})
					flags = slices.Delete(flags, i, i+1)
				}
			}
			out += section(s[0], rows)
		}
	}
	var rows [][2]string
	var ofRun []string
	for _, f := range flags {
		if f.OfRun {
			ofRun = append(ofRun, "--"+f.Name)
		} else {
			rows = append(rows, [2]string{f.Spelling, f.Meaning})
		}
	}
	if out += section("Flags", rows); len(ofRun) > 0 {
		out += "\nFlags that `cordon help run` explains:\n" + fill("  ", strings.Join(ofRun, " "), 2)
	}
	return out
}

func section(title string, rows [][2]string) string {
	if len(rows) == 0 {
		return ""
	}
	return "\n" + title + ":\n" + columns(rows)
}

// columns sets each term beside its meaning, or above it if the term is long.
func columns(rows [][2]string) (out string) {
	const widestTerm = 24
	width := 0
	for _, row := range rows {
		if len(row[0]) <= widestTerm {
			width = max(width, len(row[0]))
		}
	}
	for _, row := range rows {
		if len(row[0]) > width {
			out, row[0] = out+"  "+row[0]+"\n", ""
		}
		out += fill(fmt.Sprintf("  %-*s  ", width, row[0]), row[1], width+4)
	}
	return out
}

// fill breaks words into lines. The first starts with lead, and the others with an indent.
func fill(lead, words string, indent int) (out string) {
	line := lead
	for i, word := range strings.Fields(words) {
		switch {
		case i == 0:
			line += word
		case len(line)+1+len(word) <= helpWidth:
			line += " " + word
		default:
			out, line = out+line+"\n", strings.Repeat(" ", indent)+word
		}
	}
	return out + line + "\n"
}
