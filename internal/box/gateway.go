package box

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"cordon/internal/approve"
	"cordon/internal/backend"
	"cordon/internal/control"
	"cordon/internal/egress"
	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/inside"
	"cordon/internal/journal"
	"cordon/internal/offlimits"
	"cordon/internal/policy"
	"cordon/internal/ratchet"
	"cordon/internal/sshagent"
	"cordon/internal/view"
)

// gateway is every way in and out of a running box.
type gateway struct {
	*egress.Gateway
	*access
	record func(journal.Event) error
	fail   func(error)
	desk   *approve.Desk
	rules  atomic.Pointer[hostrule.List] // as widened so far

	granted   atomic.Pointer[hostrule.List] // the whole hosts among those additions
	ratchet   ratchet.Ratchet
	askFailed sync.Once
	execs     *execGuard
	annexes   annexes

	// ownListeners are closed, and others awaited, before the log is.
	ownListeners []net.Listener
	control      *control.Server
	serving      sync.WaitGroup

	mu       sync.Mutex
	unsigned []string // refusals of the ssh-agent, which ssh cannot explain
}

// listenAddresses is what the guest listens on for the gateway: the proxy, the
// channel from inside, the host ports, then the sockets.
func (a *access) listenAddresses() []string {
	addresses := []string{a.proxy.address, inside.Address}
	for _, port := range a.Policy.HostPorts {
		addresses = append(addresses, loopback(port).String())
	}
	for i := range a.extra.Sockets {
		addresses = append(addresses, view.SocketAt(i))
	}
	return addresses
}

func loopback(port policy.Port) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port))
}

// openGateway starts serving a sandbox. fail ends the run.
func (a *access) openGateway(s *sandbox, record func(journal.Event) error, recordFor func(string, journal.Event) error, fail func(error)) (*gateway, error) {
	g := &gateway{access: a, record: record, fail: fail}
	if a.above != nil {
		g.desk, g.ratchet.Above = a.above.desk, &a.above.ratchet
	} else {
		g.desk = a.NewDesk(func(run string, e journal.Event) error {
			if run == "" {
				return record(e)
			}
			return recordFor(run, e)
		}, a.vault.Redact)
	}
	g.ratchet.Record = func(d journal.Drop) error {
		d.Match = a.vault.Redact(d.Match)
		return record(d)
	}
	g.rules.Store(a.Policy.Rules())
	gate, err := g.gate()
	if err != nil {
		return nil, err
	}
	g.Gateway = egress.New(egress.Config{
		Rules: a.Policy.Rules(), Secrets: ruledSecrets{a.vault, g}, Referee: referee{g}, Gate: gate,
		Authority: a.authority, Roots: a.roots, Proxy: egress.ProxyFrom(a.Host.Getenv), Password: a.proxy.password,
		Record: func(d egress.Decision) error {
			d.Host, d.Reason = a.vault.Redact(d.Host), a.vault.Redact(d.Reason)
			return record(journal.Network(d))
		},
	})
	s.Outside = g.Gateway
	if allow, _, _ := a.Policy.Network.Describe(); !s.Watched && len(allow) > 0 && a.features().Has(backend.ExecRules) {
		a.Notify("an outer sandbox holds the seccomp listener, so only programs that honour HTTPS_PROXY can reach allowed hosts")
	} else if !s.AnyClient && s.Sockets.Names == nil && len(allow) > 0 && !a.Policy.Quiet {
		a.Notify("no name resolves in this box, so only programs that honour HTTPS_PROXY can reach allowed hosts by name")
	}

	if a.Uncontained() {
		g.control, err = control.Listen(a.Path, g)
		return g, err
	}
	listeners := s.Sockets.Listeners
	next := func() net.Listener {
		l := listeners[0]
		listeners = listeners[1:]
		return l
	}
	proxy := next()
	g.serve(func() error { return g.Serve(proxy) })
	if s.Sockets.Resolver != nil {
		g.serve(func() error { return g.ServeDNS(s.Sockets.Resolver) })
	}
	if s.Sockets.Names != nil {
		g.serve(func() error { return g.ServeDNSStream(s.Sockets.Names) })
	}
	g.serveInside(next())
	for _, port := range a.Policy.HostPorts {
		err = errors.Join(err, g.hostPort(next(), port))
	}
	for _, path := range a.Policy.HostSockets {
		l := next()
		g.serve(func() error { return g.ForwardGated(l, "host socket "+path, dialHost("unix", path)) })
	}
	if a.Policy.SSHAgent {
		g.sshAgent(next())
	}
	if err == nil {
		g.control, err = control.Listen(a.Path, g)
	}
	return g, err
}

func (g *gateway) serve(serve func() error) {
	g.serving.Go(func() {
		if err := serve(); err != nil {
			g.fail(fmt.Errorf("the run was stopped because its gateway failed: %w", err))
		}
	})
}

func (g *gateway) forward(l net.Listener, label string, dial func(context.Context) (net.Conn, error)) {
	g.serve(func() error { return g.Forward(l, label, dial) })
}

// dialHost connects to the first of the host's own addresses that answers.
func dialHost(network string, addresses ...string) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (conn net.Conn, err error) {
		for _, address := range addresses {
			if conn, err = offlimits.Dial(ctx, network, address); err == nil || errors.Is(err, offlimits.ErrRefused) {
				break
			}
		}
		return conn, err
	}
}

// hostPort leads a port on the box's loopback to the same one on the host's.
func (g *gateway) hostPort(l net.Listener, port policy.Port) error {
	at := loopback(port)
	target, err := hostrule.ParseTarget(at.String(), 0)
	if err != nil || !g.vault.Bound(target) && !g.gatesEffects() {
		dial := dialHost("tcp", at.String(), netip.AddrPortFrom(netip.IPv6Loopback(), at.Port()).String())
		g.serve(func() error { return g.ForwardTo(l, "host port "+strconv.Itoa(int(port)), target, dial) })
		return err
	}
	// A secret is bound to this port, or effects are gated, so its requests have to be read.
	g.ownListeners = append(g.ownListeners, l)
	g.serve(func() error {
		for {
			conn, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return nil
			} else if err != nil {
				return err
			}
			g.ServeConn(conn, at)
		}
	})
	return g.Gateway.Allow(at.String())
}

func (g *gateway) publish(p policy.Publish, s *sandbox) error {
	network := "tcp6"
	if p.Host.Addr().Is4() {
		network = "tcp4" // else 0.0.0.0 would take IPv6 too
	}
	l, err := net.Listen(network, p.Host.String())
	if err != nil {
		return cannotPublish(p, err)
	}
	if p.Host.Port() == 0 || !g.Policy.Quiet {
		g.Notify(fmt.Sprintf("port %d of the box is published at %s", p.Port, l.Addr()))
	}
	g.forward(l, fmt.Sprint("published port ", p.Port), func(ctx context.Context) (net.Conn, error) { return s.Dial(ctx, int(p.Port)) })
	return nil
}

func cannotPublish(p policy.Publish, cause error) error {
	return fault.New("--publish %s: %w", p, cause).Hint("choose another port of the host's, or have one picked: -p 0:%d", p.Port)
}

func (g *gateway) sshAgent(l net.Listener) {
	config := g.sshConfig(g.rules.Load)
	listed := config.Allowed
	config.Allowed = func(t hostrule.Target) bool { return listed(t) && !g.ratchet.Host(t) }
	config.Record = func(s sshagent.Signature) error {
		e := journal.Signature{User: g.vault.Redact(s.User), Key: s.Key, HostKey: s.HostKey, Refused: s.Refused}
		if s.Target != (hostrule.Target{}) {
			e.Host, e.Port = s.Target.Host.String(), int(s.Target.Port)
		}
		if s.Refused != "" {
			g.mu.Lock()
			g.unsigned = append(g.unsigned, s.Refused)
			g.mu.Unlock()
		}
		return g.record(e)
	}
	g.ownListeners = append(g.ownListeners, l)
	g.serve(func() error { return sshagent.Serve(l, config) })
}

// Allow implements control.Handler. The record comes first, so that no
// connection precedes the rule that let it through.
func (g *gateway) Allow(spec string) error {
	if g.Uncontained() {
		return errNoNetworkRules
	}
	widened, err := g.rules.Load().Widened(spec, append(g.vault.Hosts(), g.Policy.Network.NarrowedHosts()...))
	if err != nil {
		return err
	}
	if err := g.record(journal.Allow{Rule: g.vault.Redact(spec)}); err != nil {
		return err
	}
	g.rules.Store(widened)
	if err := g.Gateway.Allow(spec); err != nil {
		return err
	}
	return g.grant(spec)
}

// Revoke implements control.Handler.
func (g *gateway) Revoke(name string) error {
	if err := g.vault.Revoke(name); err != nil {
		return err
	}
	return g.record(journal.Revoke{Name: name})
}

// close ends every connection, and puts what was refused in the result.
func (g *gateway) close(result *Result) error {
	if g.control != nil {
		_ = g.control.Close()
	}
	for _, l := range g.ownListeners {
		_ = l.Close()
	}
	if g.above == nil {
		g.desk.Close()
	}
	err := g.Close()
	g.serving.Wait()
	g.report(result)
	return err
}

// report puts what has been refused so far in the result.
func (g *gateway) report(result *Result) {
	g.mu.Lock()
	result.Unsigned = slices.Clone(g.unsigned)
	g.mu.Unlock()
	result.Refused = append(result.Refused, g.redactAll(g.Refused())...)
	result.Unreached = g.redactAll(g.Unreached())
}

func (g *gateway) redactAll(list []egress.Refusal) []egress.Refusal {
	for i := range list {
		r := &list[i]
		r.Host, r.Reason, r.Flag = g.vault.Redact(r.Host), g.vault.Redact(r.Reason), g.vault.Redact(r.Flag)
	}
	return list
}
