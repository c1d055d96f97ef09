package cli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/detach"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/sys"
	"cordon/internal/sys/unix"
	"cordon/internal/web"
)

// detachedFlag marks the process that serve --detach leaves behind.
const detachedFlag = "detached"

type serveFlags struct {
	web.Config
	placed                 bool // a flag says where to listen
	detach, detached, stop bool
}

type serveJSON struct {
	URL    string `json:"url,omitempty"`
	Socket string `json:"socket"`
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Watch, approve and review from a page in the browser",
		Long: `Serve one page and a JSON API for the boxes of all your projects: their timelines,
waiting questions, changes and audits, and agents that outlive their terminal.
It prints a link that works once. If a server is running, it prints a new link to that.`,
		Example: "  cordon serve\n  cordon serve --detach\n  cordon serve --stop",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.placed = cmd.Flags().Changed("listen") || f.Origin != ""
			return a.serve(f)
		},
	}
	_ = f.setAddress("0") // a port is an address
	flags := cmd.Flags()
	flags.Var(textFlag{"[ADDR:]PORT", f.setAddress}, "listen", "where browsers connect, or none (default: a free port of 127.0.0.1)")
	flags.Var(textFlag{"URL", func(s string) error { return f.Origin.UnmarshalText([]byte(s)) }}, "origin", "the page's address behind a proxy or a tunnel")
	flags.BoolVarP(&f.detach, "detach", "d", false, "go on in the background")
	flags.BoolVar(&f.stop, "stop", false, "end the server, and the agents that it started")
	flags.BoolVar(&f.detached, detachedFlag, false, "be the server in the background")
	flags.Lookup(detachedFlag).Hidden = true
	a.jsonFlag(cmd)
	return cmd
}

func (f *serveFlags) setAddress(s string) (err error) {
	if s = strings.ToLower(strings.TrimSpace(s)); s == "none" {
		f.Address = netip.AddrPort{}
		return nil
	}
	port := strings.TrimPrefix(s, "localhost:")
	if _, err := strconv.Atoi(port); err == nil {
		s = "127.0.0.1:" + port
	}
	if f.Address, err = netip.ParseAddrPort(s); err != nil || f.Address.Addr().Zone() != "" {
		return errors.New("want a port, an IP address with a port, as 127.0.0.1:8080, or none")
	}
	f.Address = netip.AddrPortFrom(f.Address.Addr().Unmap(), f.Address.Port())
	return nil
}

func (f *serveFlags) check() error {
	switch {
	case box.Inside():
		return fault.New("cordon serve cannot be used from inside a box").Hint("ask the user to run it outside")
	case f.stop && (f.placed || f.detach):
		return fault.Usage("--stop goes with none of --listen, --origin and --detach")
	case f.Origin != "" && !f.Address.IsValid():
		return fault.Usage("--origin is for browsers, and --listen none lets in none")
	case f.Origin == "" && f.Address.Addr().IsUnspecified():
		return fault.Usage("%s is every address of this machine, so the page's own is not known", f.Address.Addr()).
			Hint("name it with --origin, as https://cordon.example.com")
	}
	return nil
}

func (a *app) serve(f serveFlags) (err error) {
	if err := f.check(); err != nil {
		return err
	}
	if f.Host, err = box.ThisHost(); err != nil {
		return err
	}
	if f.stop {
		if err = web.Stop(f.Host.State); errors.Is(err, web.ErrNotRunning) {
			a.note(err.Error())
		} else if err != nil {
			return err
		}
		return a.printDone(struct {
			WasRunning bool `json:"was_running"`
		}{err == nil})
	}
	if f.detach && !f.detached {
		status, err := detach.Start(sys.Self(), "/", append(os.Args[1:], "--"+detachedFlag), os.Environ(), a.stderr.file())
		if err != nil {
			return err
		} else if status != 0 {
			return exitStatus(status)
		}
		return a.printLink(f.Host.State)
	}
	// No project's file has a say in a server for all of them.
	if f.Policy, err = a.merge(box.ProjectAt(f.Host, f.Host.State), policy.Layer{Role: policy.Untrusted}); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, unix.SIGTERM, unix.SIGHUP)
	defer stop()
	server, err := web.Listen(f.Config)
	switch running := errors.Is(err, web.ErrRunning); {
	case running && f.placed:
		return fault.New("%w, at the address that it was given then", err).Hint("end it first with `cordon serve --stop`")
	case running && f.detached:
		return nil
	case running:
		a.note(err.Error() + "; `cordon serve --stop` ends it")
		return a.printLink(f.Host.State)
	case err != nil:
		return err
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(ctx) }()
	if err = a.announceServer(f); err != nil {
		stop()
	}
	return errors.Join(err, <-served)
}

func (a *app) announceServer(f serveFlags) error {
	if f.Address.IsValid() && !f.Address.Addr().IsLoopback() {
		a.notef("warning: other machines may reach %s, in plain HTTP, and a session can run code as you; "+
			"authentication and TLS are now the job of a proxy in front of it", f.Address.Addr())
	}
	if f.detached {
		a.note("serving in the background, until `cordon serve --stop`")
		return detach.Ready()
	}
	a.note("serving until Ctrl-C, which also stops the agents that it has started")
	return a.printLink(f.Host.State)
}

func (a *app) printLink(state string) error {
	link, err := web.NewLink(state)
	switch {
	case err != nil:
	case a.json:
		err = a.printJSON(serveJSON{link, web.SocketPath(state)})
	case link == "":
		a.note("it has no address for a browser; its socket is " + web.SocketPath(state))
	default:
		a.note("this link works once; for another, run `cordon serve` again")
		_, err = fmt.Fprintln(a.stdout, link)
	}
	return err
}
