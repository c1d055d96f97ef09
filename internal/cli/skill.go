package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/install"
	"cordon/internal/skill"
)

func (a *app) skillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "skill",
		Short:   "Teach a harness to use cordon audit, check and work",
		Example: "  cordon skill list\n  cordon skill install claude",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		&cobra.Command{
			Use:     "list",
			Short:   "List the skills",
			Example: "  cordon skill list",
			Args:    cobra.NoArgs,
			RunE:    func(*cobra.Command, []string) error { return a.listSkills() },
		},
		&cobra.Command{
			Use:     "show NAME",
			Short:   "Print a skill's SKILL.md",
			Example: "  cordon skill show audit",
			Args:    cobra.ExactArgs(1),
			RunE:    func(_ *cobra.Command, args []string) error { return a.showSkill(args[0]) },
		},
		a.skillChangeCommand("install", "Put skills where a harness looks for them, or bring them up to date", skill.Dir.Install),
		a.skillChangeCommand("uninstall", "Take skills out again", skill.Dir.Uninstall),
	)
	for _, sub := range cmd.Commands() {
		a.jsonFlag(sub)
	}
	return cmd
}

func (a *app) listSkills() error {
	all, rows := skill.All(), [][]string{}
	for i, s := range all {
		summary, _, _ := strings.Cut(s.Description, ". ")
		rows, all[i].Text = append(rows, []string{s.Name, summary}), ""
	}
	if a.json {
		return a.printJSON(all)
	}
	return a.printTable(rows)
}

func (a *app) showSkill(name string) error {
	named, err := skill.Named(name)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(named[0])
	}
	_, err = io.WriteString(a.stdout, named[0].Text)
	return err
}

type skillChange func(skill.Dir, []skill.Skill, bool) ([]skill.Result, error)

func (a *app) skillChangeCommand(verb, short string, change skillChange) *cobra.Command {
	var force bool
	harnesses := strings.Join(install.Harnesses(), ", ")
	cmd := &cobra.Command{
		Use:     verb + " HARNESS [NAME...]",
		Short:   short,
		Long:    short + ".\nHARNESS is one of " + harnesses + "; all but claude share a folder.\nWith no NAME, it acts on every skill.",
		Example: "  cordon skill " + verb + " claude\n  cordon skill " + verb + " codex status triage",
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fault.Usage("name a harness").Hint("one of %s", harnesses)
			}
			return a.changeSkills(args[0], args[1:], force, change)
		},
	}
	cmd.Flags().BoolVarP(&force, "force", "f", false, "also if a skill's file has been edited")
	return cmd
}

func (a *app) changeSkills(harness string, names []string, force bool, change skillChange) error {
	if box.Inside() {
		return fault.New("this is inside a box, which by policy cannot change the skills of the host").Hint("ask the user to run this outside")
	}
	host, err := box.ThisHost()
	if err != nil {
		return err
	}
	dir, err := skill.DirOf(harness, host.Home, host.Getenv)
	if err != nil {
		return err
	}
	skills, err := skill.Named(names...)
	if err != nil {
		return err
	}
	results, err := change(dir, skills, force)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(results)
	}
	var rows [][]string
	for _, r := range results {
		rows = append(rows, []string{string(r.Outcome), r.Path})
	}
	return a.printTable(rows)
}
