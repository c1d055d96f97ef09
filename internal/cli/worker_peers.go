package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/worker"
)

// peerJSON is a worker, a client or an invitation.
type peerJSON struct {
	Name      policy.PeerName `json:"name"`
	Key       worker.Key      `json:"key,omitzero"`
	Address   string          `json:"address,omitempty"`
	PlainHTTP bool            `json:"plain_http,omitempty"`
	Paired    time.Time       `json:"paired,omitzero"`
	Expires   time.Time       `json:"expires,omitzero"`
	Code      string          `json:"code,omitempty"`
}

func workerJSON(w worker.Pairing) peerJSON {
	return peerJSON{Name: w.Name, Key: w.Key, Address: w.Address, PlainHTTP: w.PlainHTTP, Paired: w.Paired}
}

// peerCommand gives a subcommand the state directory, and --json.
func (a *app) peerCommand(cmd *cobra.Command, run func(state string, args []string) error) *cobra.Command {
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		host, err := workerHost()
		if err != nil {
			return err
		}
		return run(host.State, args)
	}
	a.jsonFlag(cmd)
	return cmd
}

func peerName(args []string) (name policy.PeerName, err error) {
	if len(args) > 0 {
		if err := name.UnmarshalText([]byte(args[0])); err != nil {
			return "", fault.Usage("%w", err)
		}
	}
	return name, nil
}

func (a *app) inviteCommand() *cobra.Command {
	valid := policy.Duration(15 * time.Minute)
	cmd := a.peerCommand(&cobra.Command{
		Use: "invite [NAME]", Short: "On a worker: print a code with which one client can pair", Example: "  cordon worker invite laptop", Args: cobra.MaximumNArgs(1),
	}, func(state string, args []string) error {
		name, err := peerName(args)
		if err != nil {
			return err
		}
		if time.Duration(valid) > 7*24*time.Hour {
			return fault.Usage("--expires must be at most 7d")
		}
		code, i, err := worker.RosterIn(state).Invite(name, time.Duration(valid))
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(peerJSON{Name: i.Name, Key: code.Key, Expires: i.Expires, Code: code.String()})
		}
		a.notef("this code pairs one client, as %s, within %s; there, run `cordon worker pair HOST:PORT CODE`", i.Name, valid)
		_, err = fmt.Fprintln(a.stdout, code)
		return err
	})
	cmd.Flags().Var(one(&valid, "TIME"), "expires", "how long the code is good for (default 15m)")
	return cmd
}

func (a *app) pairCommand() *cobra.Command {
	var w worker.Pairing
	cmd := &cobra.Command{
		Use: "pair HOST:PORT [CODE]", Short: "On a client: pair with a worker", Args: cobra.RangeArgs(1, 2),
		Long:    "Pair with a worker, and pin its key. Without CODE, read it from stdin, where other\nusers of this machine cannot see it.",
		Example: "  cordon worker pair build.example.com:7433 cordon1-...\n  ssh build cordon worker invite | cordon worker pair build:7433",
	}
	a.peerCommand(cmd, func(state string, args []string) error {
		var code worker.Code
		var err error
		if len(args) == 1 {
			a.note("reading the code from stdin")
			code, err = worker.ReadCode(a.stdin)
		} else {
			code, err = worker.ParseCode(args[1])
		}
		if err != nil {
			return fault.Usage("%w", err).Hint("give the address, and then all that `cordon worker invite` printed on the worker")
		}
		w.Address = args[0]
		answered := a.waiting("waiting for the worker")
		w, err = worker.BookIn(state).Pair(cmd.Context(), w, code)
		if answered(); err != nil {
			return err
		}
		if a.json {
			return a.printJSON(workerJSON(w))
		}
		a.notef("paired with worker %s; try `cordon run --backend remote --worker %s -- hostname`", w.Name, w.Name)
		return nil
	})
	cmd.Flags().Var(one(&w.Name, "NAME"), "name", "what to call the worker (default: its host)")
	cmd.Flags().BoolVar(&w.PlainHTTP, "plain-http", false, "do without TLS, on a loopback address only")
	return cmd
}

func (a *app) peersCommand() *cobra.Command {
	return a.peerCommand(&cobra.Command{
		Use: "ls", Short: "List this machine's workers, clients and open invitations", Example: "  cordon worker ls --json", Args: cobra.NoArgs,
	}, func(state string, _ []string) error { return a.listPeers(state) })
}

func (a *app) listPeers(state string) error {
	roster := worker.RosterIn(state)
	workers, badWorkers := worker.BookIn(state).Workers()
	clients, badClients := roster.Clients()
	invitations, badInvitations := roster.Invitations()
	own, badKey := roster.Key()
	if errors.Is(badKey, fs.ErrNotExist) {
		badKey = nil
	}
	list := struct {
		Key         worker.Key `json:"key,omitzero"`
		Workers     []peerJSON `json:"workers"`
		Clients     []peerJSON `json:"clients"`
		Invitations []peerJSON `json:"invitations"`
	}{own, []peerJSON{}, []peerJSON{}, []peerJSON{}}
	rows := [][]string{{"KIND", "NAME", "DETAIL", "KEY"}}
	for _, w := range workers {
		if list.Workers = append(list.Workers, workerJSON(w)); w.PlainHTTP {
			w.Address += " (plain HTTP)"
		}
		rows = append(rows, []string{"worker", string(w.Name), text.Escape(w.Address), w.Key.String()})
	}
	for _, c := range clients {
		list.Clients = append(list.Clients, peerJSON{Name: c.Name, Key: c.Key, Paired: c.Paired})
		rows = append(rows, []string{"client", string(c.Name), "paired " + c.Paired.Local().Format(time.DateOnly), c.Key.String()})
	}
	for _, i := range invitations {
		list.Invitations = append(list.Invitations, peerJSON{Name: i.Name, Expires: i.Expires})
		rows = append(rows, []string{"invitation", string(i.Name), "until " + i.Expires.Local().Format(time.DateTime), ""})
	}
	if own != (worker.Key{}) {
		rows = append(rows, []string{"this worker", "", "", own.String()})
	}
	var err error
	switch {
	case a.json:
		err = a.printJSON(list)
	case len(rows) == 1:
		a.note("nothing is paired; `cordon worker --help` shows how")
	default:
		err = a.printTable(rows)
	}
	return errors.Join(err, badWorkers, badClients, badInvitations, badKey)
}

func (a *app) revokeCommand() *cobra.Command {
	return a.peerCommand(&cobra.Command{
		Use: "revoke NAME|KEY", Short: "On a worker: shut a client out and stop its boxes, or cancel its invitation", Example: "  cordon worker revoke laptop", Args: cobra.ExactArgs(1),
	}, func(state string, args []string) error {
		n, err := worker.RosterIn(state).Revoke(args[0])
		if err != nil {
			return err
		}
		a.notef("revoked %s", text.Count(n, "pairing"))
		return a.printDone(struct {
			Revoked int `json:"revoked"`
		}{n})
	})
}

func (a *app) forgetCommand() *cobra.Command {
	return a.peerCommand(&cobra.Command{
		Use: "forget NAME", Short: "On a client: drop a worker and its pinned key", Example: "  cordon worker forget build", Args: cobra.ExactArgs(1),
	}, func(state string, args []string) error {
		name, err := peerName(args)
		if err == nil {
			err = worker.BookIn(state).Forget(name)
		}
		if err != nil {
			return err
		}
		a.notef("forgot worker %s; it knows this client until `cordon worker revoke` is run there", name)
		return a.printDone(removedJSON{[]string{string(name)}})
	})
}
