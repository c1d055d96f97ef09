package cli

import (
	"cmp"
	"context"
	"net/netip"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/backend/all"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/link"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
	"cordon/internal/view"
	"cordon/internal/worker"
)

func (a *app) workerCommand() *cobra.Command {
	var c worker.Config
	var where serveFlags
	quota, project := policy.Size(20<<30), policy.Size(5<<30)
	lease, keep := policy.Duration(10*time.Minute), policy.Duration(7*24*time.Hour)
	cmd := &cobra.Command{
		Use:   "worker --listen ADDR:PORT",
		Short: "Run other machines' boxes on this one, or pair with a machine that does",
		Long: `Serve this machine to paired clients, over HTTPS with keys pinned both ways. They
use it with --backend remote. The limits are the most that a box gets, whatever its
client asks for. A worker queues nothing: when it is full, it refuses.`,
		Example: `  cordon worker --listen 0.0.0.0:7433       # on the worker
  cordon worker invite laptop               # there too: prints a code
  cordon worker pair HOST:7433 CODE         # on the client
  cordon run --backend remote -- make test`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			c.Address, c.Quota, c.MaxProject, c.Lease, c.Keep = where.Address, int64(quota), int64(project), time.Duration(lease), time.Duration(keep)
			c.MaxBoxesPerClient = cmp.Or(c.MaxBoxesPerClient, c.MaxBoxes)
			return a.serveWorker(c)
		},
	}
	f, limits := cmd.Flags(), &a.flags.Limits
	f.SortFlags = false
	f.Var(textFlag{"[ADDR:]PORT", where.setAddress}, "listen", "where clients connect; a port alone is one of 127.0.0.1")
	f.BoolVar(&c.PlainHTTP, "plain-http", false, "do without TLS, on a loopback address only")
	f.Var(one(&a.flags.Run.Backend, "native|vm"), "backend", "what builds the walls (default native)")
	f.IntVar(&c.MaxBoxes, "max-boxes", 16, "refuse a box while `N` are running")
	f.IntVar(&c.MaxBoxesPerClient, "max-boxes-per-client", 0, "refuse a client's box while it has `N` running (default: as --max-boxes)")
	f.Var(one(&limits.Timeout, "TIME"), "timeout", "stop a box after this long, as 8h")
	f.Var(one(&limits.Memory, "SIZE"), "memory", "the most memory for a box, as 2G")
	f.Var(one(&limits.CPUs, "N"), "cpus", "the most processor time for a box, as 1.5")
	f.Var(one(&limits.Pids, "N"), "pids", "the most processes and threads for a box (default 4096)")
	f.Var(one(&limits.Tmp, "SIZE"), "tmp", "the largest /tmp for a box (default 4G)")
	f.Var(one(&quota, "SIZE"), "quota", "the disk for each client (default 20G)")
	f.Var(one(&project, "SIZE"), "max-project", "the largest project (default 5G)")
	f.Var(one(&lease, "TIME"), "lease", "the longest that a box runs on without its client (default 10m)")
	f.Var(one(&keep, "TIME"), "keep", "how long an unused box is kept; unfetched work stays ten times as long (default 7d)")
	a.policyFlag(cmd)
	cmd.AddCommand(a.inviteCommand(), a.pairCommand(), a.peersCommand(), a.revokeCommand(), a.forgetCommand())
	return cmd
}

// workerHost is box.ThisHost for the commands of `cordon worker`.
func workerHost() (view.Host, error) {
	if box.Inside() {
		return view.Host{}, fault.New("cordon worker cannot be used from inside a box").Hint("ask the user to run it outside")
	}
	return box.ThisHost()
}

// workerAddresses lists the paired workers, which no box may reach.
func workerAddresses() []netip.AddrPort {
	host, err := box.ThisHost()
	if err != nil {
		return nil
	}
	return worker.BookIn(host.State).Addresses()
}

func checkWorker(c worker.Config) error {
	const mostBoxes, longestKeep = 100_000, 3650 * 24 * time.Hour
	switch {
	case !c.Address.IsValid():
		return fault.Usage("a worker needs an address to listen on").Hint("give one, as --listen 0.0.0.0:7433; `cordon worker --help` shows how to pair")
	case c.MaxBoxes < 1 || c.MaxBoxes > mostBoxes:
		return fault.Usage("--max-boxes must be from 1 to %d", mostBoxes)
	case c.MaxBoxesPerClient < 1 || c.MaxBoxesPerClient > c.MaxBoxes:
		return fault.Usage("--max-boxes-per-client must be from 1 to --max-boxes, which is %d", c.MaxBoxes)
	case c.Lease < time.Second || c.Lease > link.MaxLease:
		return fault.Usage("--lease must be from 1s to 24h")
	case c.Keep > longestKeep:
		return fault.Usage("--keep must be at most 3650d")
	case c.Policy.Backend != policy.Native && c.Policy.Backend != policy.VM:
		return fault.Usage("a worker cannot use the %s backend", c.Policy.Backend).Hint("give --backend native or --backend vm")
	}
	return c.Policy.CheckRisk()
}

func (a *app) serveWorker(c worker.Config) (err error) {
	if c.Host, err = workerHost(); err != nil {
		return err
	}
	if c.Policy, err = a.merge(box.ProjectAt(c.Host, c.Host.State), policy.Layer{Role: policy.Untrusted}); err != nil {
		return err
	}
	if err := checkWorker(c); err != nil {
		return err
	}
	c.Walls, c.Log = all.In(c.Policy.Backend, c.Host.State, ""), a.notef
	// A cap that cannot be enforced is the operator's to hear of, and now.
	trial, err := c.Walls.Start(c.Policy)
	if err != nil {
		return err
	}
	trial.Kill()
	if err := trial.Close(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, unix.SIGTERM, unix.SIGHUP)
	defer stop()
	return worker.Serve(ctx, c, func(at netip.AddrPort, key worker.Key) {
		if c.PlainHTTP {
			a.note("warning: this is plain HTTP: root on this machine can read each project, and act as its client")
		}
		a.notef("serving on %s: backend %s, %s at once, key %s", at, c.Policy.Backend, text.Count(c.MaxBoxes, "box"), key)
	})
}
