package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/text"
)

type fetchJSON struct {
	Box     string `json:"box"`
	From    string `json:"from"` // empty if nothing was elsewhere
	GivenUp bool   `json:"given_up"`
}

func (a *app) fetchCommand() *cobra.Command {
	var giveUp bool
	cmd := &cobra.Command{
		Use:     "fetch",
		Short:   "Bring back work that a run has left on a worker or in a pod",
		Example: "  cordon fetch\n  cordon fetch --give-up",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.fetch(giveUp) },
	}
	cmd.Flags().BoolVar(&giveUp, "give-up", false, "drop that work instead, and keep what was pending before it")
	a.boxFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) fetch(giveUp bool) error {
	b, _, err := a.openBox()
	if err != nil {
		return err
	}
	from, settle := b.Unfetched(), b.Fetch
	if giveUp {
		settle = b.GiveUp
	}
	switch err := settle(); {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(fetchJSON{string(b.Name), from, giveUp && from != ""})
	case from == "":
		a.note("nothing to fetch")
	case giveUp:
		a.notef("gave up the work at %s", from)
	}
	return nil
}

// fetchOr brings back what is elsewhere. If that fails it says why, and calls otherwise.
func (a *app) fetchOr(b *box.Box, otherwise func() error) error {
	if err := b.Fetch(); errors.Is(err, box.ErrUnfetched) {
		a.note(err.Error())
		return otherwise()
	}
	return nil // whatever else is wrong, the command itself will find
}

// fetchIfInReach leaves the command to show what is here.
func (a *app) fetchIfInReach(b *box.Box) error {
	return a.fetchOr(b, func() error {
		a.note("that work is missing from what follows")
		return nil
	})
}

// fetchOrGiveUp is for a command that is about to drop everything.
func (a *app) fetchOrGiveUp(b *box.Box) error {
	return a.fetchOr(b, func() error {
		a.note("giving that work up, which `cordon undo` cannot take back")
		return b.GiveUp()
	})
}

func asItIs(*box.Box) error { return nil }

func (a *app) unfetchedLine(b *box.Box) string {
	from := b.Unfetched()
	if from == "" {
		return ""
	}
	return "  the last run's work is still at " + text.Escape(from) + "; get it with `cordon fetch" + a.inBox(b) + "`\n"
}
