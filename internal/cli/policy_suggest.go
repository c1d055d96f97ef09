package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"cordon/internal/journal"
	"cordon/internal/suggest"
)

func (a *app) policySuggestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Turn a box's refusals into rules to add",
		Long: `Print a rule for each host, command and use of a secret that the box was refused
and the policy still does not allow. The box chose the names: read them first.
What a deny refused gets no rule, and a private address only one in a comment.`,
		Example: "  cordon policy suggest",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.suggest() },
	}
	a.boxFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) suggest() error {
	b, _, err := a.openBox()
	if err != nil {
		return err
	}
	list, err := suggest.FromLog(journal.Read(b.Path), b.Policy)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case a.json:
		return a.printJSON(list)
	case len(list.Wishes) == 0:
		a.notef("box %s has been refused nothing that the policy still refuses", b.Name)
		return nil
	}
	_, err = fmt.Fprint(a.stdout, list.TOML())
	a.note("add what you want to your config.toml, or to cordon.toml and then run `cordon trust`")
	return err
}
