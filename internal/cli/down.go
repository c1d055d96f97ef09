package cli

import "github.com/spf13/cobra"

func (a *app) downCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "down",
		Short: "End a live box, and every process in it",
		Long: `End a live box. Its processes get TERM, and KILL after three seconds. When down
returns they have ended and the log is sealed. Pending work stays.`,
		Example: "  cordon down -b experiment",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.down() },
	}
	a.boxFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) down() error {
	b, _, err := a.openBox()
	if err != nil {
		return err
	}
	was, err := b.Down()
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(struct {
			Box     string `json:"box"`
			WasLive bool   `json:"was_live"`
		}{string(b.Name), was})
	case was:
		a.notef("box %s is down", b.Name)
	default:
		a.notef("box %s is not live", b.Name)
	}
	return nil
}
