// Package egress is the gateway: a box's only way out to a network.
//
// Every way in follows the same path. It names a target; admit judges the
// target, resolves it once, judges the addresses and records the decision;
// the route that comes back is the only thing that can be dialled. The ways
// in are an HTTP proxy ([Gateway.Serve]) and connections that were meant for
// an address ([Gateway.ServeConn]), which is most often a stand-in for a name
// ([Gateway.ServeDNS]).
//
// An admitted connection is tunnelled, unless its host has a secret or a path
// rule. Then it is opened: the gateway ends its TLS, and judges and forwards
// each request.
//
// The box is hostile, so whatever it can make the gateway hold is bounded by
// the limits below.
package egress

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/hostrule"
)

// The gateway's limits. docs/network.md states them.
const (
	maxConns       = 1024     // connections from the box at once
	maxRequests    = 1024     // being forwarded at once; HTTP/2 has many on a connection
	maxHello       = 32 << 10 // a TLS ClientHello, with its record headers
	maxHeaderBytes = 32 << 10 // a request's line and headers
	maxHeaderLines = 200
	maxReplyHeader = 256 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = 90 * time.Second // between requests; a tunnel has none
	lookupTimeout  = 15 * time.Second
	dialTimeout    = 15 * time.Second
	lingerTimeout  = 10 * time.Second // of silence, once a plain request's sender has closed its side

	// Behind a proxy, the resolver often drops questions about outside names.
	proxiedLookupTimeout = 2 * time.Second

	maxAddrs          = 8     // addresses tried for one name
	verbatimDecisions = 1000  // decisions recorded one by one before repeats are folded
	maxAllowedTargets = 5000  // distinct allowed hosts and ports; more are refused
	maxStandIns       = 10000 // names that have an address; more are refused
	maxRefusals       = 1000  // distinct refusals; more are counted together
)

// Decision is one entry for the log.
type Decision struct {
	// Host is printable ASCII. It is empty for refusals past a limit, which
	// are counted together.
	Host    string
	Port    int // 0 for a look-up, and for a forwarded port or socket
	Allowed bool
	Reason  string
	// Address lists the checked addresses, with commas between: those that
	// may be dialled, or the one that caused the refusal. It is empty if there
	// was none, and in a count of repeats.
	Address string
	// Count is the number of decisions that this entry stands for.
	Count int
}

// Config is what a Gateway needs.
type Config struct {
	// Rules must not change while the gateway runs; see Allow. Nil refuses
	// everything.
	Rules *hostrule.List
	// Record is called before a connection goes on, never twice at once. An
	// error refuses the connection and fails the gateway.
	Record func(Decision) error
	// Secrets may be nil.
	Secrets Secrets
	// Authority is what NewAuthority returned for Rules and Secrets.
	Authority *Authority
	// Roots holds PEM certificates to trust besides the system's.
	Roots []byte
	// Proxy is the user's own proxy, if any.
	Proxy Proxy
	// Referee may be nil. Then the rules alone decide.
	Referee Referee
	// Gate may be nil. Then nothing that is allowed is held back.
	Gate *Gate
	// Password, if set, is demanded of each request to the proxy.
	Password string
}

// Gateway lets a box reach what its rules allow, and records each decision.
type Gateway struct {
	rules     atomic.Pointer[hostrule.List]
	widening  sync.Mutex
	secrets   Secrets
	password  string
	referee   Referee
	gate      *Gate
	spooled   atomic.Int64 // bytes that the gate holds
	authority *Authority
	upstream  Proxy
	web       func() *web
	ledger    ledger
	unreached unreached
	conns     connSet
	standIns  standIns

	// ctx ends when the gateway is closed or has failed.
	ctx    context.Context
	cancel context.CancelFunc

	// The outside world and the clock, which tests replace.
	lookup        func(ctx context.Context, name string) ([]netip.Addr, error)
	dial          func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	ownAddrs      func() ([]netip.Addr, error)
	headerTimeout time.Duration
	lingerTimeout time.Duration
}

// New returns a gateway. It starts nothing and opens nothing.
func New(c Config) *Gateway {
	g := &Gateway{
		secrets:       c.Secrets,
		password:      c.Password,
		referee:       c.Referee,
		gate:          c.Gate,
		authority:     c.Authority,
		upstream:      c.Proxy,
		ledger:        ledger{record: c.Record},
		lookup:        lookupName,
		ownAddrs:      new(interfaces).addrs,
		headerTimeout: headerTimeout,
		lingerTimeout: lingerTimeout,
	}
	g.dial = g.dialTCP
	g.rules.Store(cmp.Or(c.Rules, new(hostrule.List)))
	g.web = sync.OnceValue(func() *web { return newWeb(g, c.Roots) })
	g.ctx, g.cancel = context.WithCancel(context.Background())
	return g
}

// Serve runs the HTTP proxy on l, and closes l before it returns. It returns
// nil after Close. Any other return means that the gateway has failed and
// has ended every connection.
func (g *Gateway) Serve(l net.Listener) error {
	return g.serve(l, func() error { return g.web().server.Serve(proxyListener{l, g}) })
}

// serve runs a loop that ends only when its socket is closed or broken.
func (g *Gateway) serve(socket io.Closer, loop func() error) error {
	closeSocket := sync.OnceFunc(func() { _ = socket.Close() })
	defer closeSocket()
	defer context.AfterFunc(g.ctx, closeSocket)()

	err := loop()
	closed := g.ctx.Err() != nil
	g.stop()
	if failure := g.ledger.failure(); failure != nil {
		return failure
	}
	if closed {
		return nil
	}
	return fmt.Errorf("the gateway cannot accept connections: %w", err)
}

// Allow adds an allow rule to a running gateway. Deny rules still win. The
// caller records the change.
func (g *Gateway) Allow(spec string) error {
	g.widening.Lock()
	defer g.widening.Unlock()
	var opened []string
	if g.authority != nil {
		opened = g.authority.hosts
	}
	wider, err := g.rules.Load().Widened(spec, opened)
	if err == nil {
		g.rules.Store(wider)
	}
	return err
}

// Close ends every connection and records the counts that are outstanding.
// Record is not called after it returns. The error is Record's, if it has
// ever failed.
func (g *Gateway) Close() error {
	g.stop()
	return g.ledger.close()
}

func (g *Gateway) stop() {
	g.cancel()
	g.conns.close()
}

// Refused returns the distinct refusals so far, in the order of their first
// appearance. Those past a limit share an entry that has no Host.
func (g *Gateway) Refused() []Refusal { return g.ledger.refused() }

// note records a decision, and stops the gateway if it cannot.
func (g *Gateway) note(d Decision, flag string) error {
	err := g.ledger.add(d, flag)
	if err != nil {
		g.stop()
	}
	return err
}
