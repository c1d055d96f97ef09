package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/secret"
)

func (a *app) secretCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "secret",
		Short: "Store the keys that a box may use and never sees",
		Example: `  cordon secret set GITHUB_TOKEN
  cordon run --allow api.github.com --secret GITHUB_TOKEN@api.github.com -- gh pr list`,
		// A command that cannot run would answer a misspelt one with its help, and exit 0.
		RunE: func(*cobra.Command, []string) error {
			return fault.Usage("`cordon secret` takes one of set, ls, rm and revoke").Hint("see `cordon secret --help`")
		},
	}
	cmd.AddCommand(a.secretSetCommand(), a.secretLsCommand(), a.secretRmCommand(), a.secretRevokeCommand())
	for _, sub := range cmd.Commands() {
		a.jsonFlag(sub)
	}
	return cmd
}

// secretName admits one name. It repeats no argument, as any may be a value.
func secretName(cmd *cobra.Command, args []string) error {
	if len(args) > 1 && cmd.Name() == "set" {
		return secret.CheckName("NAME=VALUE")
	}
	if len(args) != 1 {
		return fault.Usage("name one secret").Hint("as in `%s GITHUB_TOKEN`", cmd.CommandPath())
	}
	return secret.CheckName(args[0])
}

// withStore makes a command of a function of the store, which is the same in
// every project.
func withStore(run func(*secret.Store, []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		host, err := box.ThisHost()
		if err != nil {
			return err
		}
		_, _ = thisProject() // so that a secret's command finds no program of this one's
		return run(secret.NewStore(host.Config), args)
	}
}

func (a *app) secretSetCommand() *cobra.Command {
	var toFile bool
	var line string
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Store a value, from a prompt or from standard input",
		Long: `Store a value, from a prompt or from standard input. It goes to the system
keyring or, where there is none, to a file that only you can read.`,
		Example: `  cordon secret set GITHUB_TOKEN
  gh auth token | cordon secret set GITHUB_TOKEN
  cordon secret set NPM_TOKEN --command 'op read op://dev/npm/token'`,
		Args: secretName,
	}
	cmd.RunE = withStore(func(store *secret.Store, args []string) (err error) {
		var kind secret.Kind
		var value string
		switch name, byCommand := args[0], cmd.Flags().Changed("command"); {
		case byCommand && toFile:
			return fault.Usage("--file and --command do not go together")
		case byCommand:
			kind, err = store.SetCommand(name, line)
		default:
			if value, err = a.readSecret(name); err != nil {
				return fault.Usage("%s was not stored: %w", name, err).
					Hint("type the value at the prompt, or give it on stdin: cordon secret set %s < FILE", name)
			}
			kind, err = store.Set(name, value, toFile)
		}
		switch kind {
		case secret.InKeyring:
			a.notef("stored %s in the system keyring", args[0])
		case secret.InFile:
			a.notef("stored %s in %s, which is not encrypted", args[0], store.Path())
		case secret.FromCommand:
			a.notef("stored the command for %s; each run that names it runs the command", args[0])
		}
		if err != nil {
			return err
		}
		return a.printDone(secret.Stored{Name: args[0], Kind: kind})
	})
	cmd.Flags().BoolVar(&toFile, "file", false, "use the file even if there is a keyring")
	cmd.Flags().StringVar(&line, "command", "", "store this `LINE` of shell, which prints the value, and not the value")
	return cmd
}

func (a *app) secretLsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ls",
		Short:   "List the stored secrets, without their values",
		Example: "  cordon secret ls",
		Args:    cobra.NoArgs,
		RunE: withStore(func(store *secret.Store, _ []string) error {
			list, err := store.List()
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(struct {
					Secrets []secret.Stored `json:"secrets"`
				}{list})
			case len(list) == 0:
				a.note("no secret is stored; `cordon secret set NAME` stores one")
				return nil
			}
			rows := [][]string{{"NAME", "FROM"}}
			for _, s := range list {
				rows = append(rows, []string{s.Name, string(s.Kind)})
			}
			return a.printTable(rows)
		}),
	}
}

func (a *app) secretRmCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rm NAME",
		Short:   "Delete a stored secret",
		Long:    "Delete a stored secret. A live run keeps what it was granted; see `cordon secret revoke`.",
		Example: "  cordon secret rm GITHUB_TOKEN",
		Args:    secretName,
		RunE: withStore(func(store *secret.Store, args []string) error {
			if err := store.Remove(args[0]); err != nil {
				return err
			}
			a.notef("removed %s", args[0])
			return a.printDone(removedJSON{args})
		}),
	}
}

func (a *app) secretRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Take a secret from a live run",
		Long:    "Take a secret from every live run of a box. It stays in the store, and the change is logged.",
		Example: "  cordon secret revoke GITHUB_TOKEN",
		Args:    secretName,
		RunE:    func(_ *cobra.Command, args []string) error { return a.revoke(args[0]) },
	}
	a.boxFlag(cmd)
	return cmd
}

func (a *app) revoke(name string) error {
	b, _, err := a.openBox()
	if err != nil {
		return err
	}
	answers, err := control.Revoke(b.Path, name)
	if err != nil {
		return err
	}
	if len(answers) == 0 {
		return noLiveRun(b, "a grant ends with its run. To withhold it from the next, leave out --secret "+name+"@HOST;\n"+
			"to delete the value, run `cordon secret rm "+name+"`")
	}
	failures := a.reportAnswers("revoked "+name, b, answers)
	if slices.Contains(answers, nil) { // then a run that never had it is no failure
		failures = slices.DeleteFunc(failures, func(err error) bool { return errors.Is(err, secret.ErrNotGranted) })
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}
	return a.printDone(struct {
		Box     string `json:"box"`
		Revoked string `json:"revoked"`
	}{string(b.Name), name})
}
