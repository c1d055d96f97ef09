package egress

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/hostrule"
)

// route is leave to connect: the addresses that were checked and recorded.
type route struct {
	target hostrule.Target
	addrs  []netip.AddrPort
	proxy  *url.URL // if set, it is asked for target, and addrs are not dialled
	// local is set for a loopback address that the user named, by a pin or as
	// it is. No look-up can make the target lead anywhere else.
	local bool
	// approved is set if a person said yes to the connection.
	approved bool
}

// policyError is a refusal, in words for the box.
type policyError struct {
	target string
	reason string
	flag   string
}

func (e *policyError) Error() string {
	msg := fmt.Sprintf("Blocked by cordon's network policy: %s: %s.", e.target, e.reason)
	if e.flag != "" {
		msg += " The user can allow it with: cordon run " + e.flag
	}
	return msg
}

// parseTarget reads the host and port that the box named, and records a
// refusal if they are malformed.
func (g *Gateway) parseTarget(authority string, defaultPort uint16) (hostrule.Target, error) {
	t, err := hostrule.ParseTarget(authority, defaultPort)
	if err != nil {
		return t, g.refuseMalformed(authority, err)
	}
	// A client may look a name up itself, and give the proxy the answer.
	t.Host = g.standIns.behind(t.Host)
	return t, nil
}

func (g *Gateway) refuseMalformed(host string, cause error) error {
	const shown = 64
	d := Decision{Host: strconv.QuoteToASCII(host[:min(len(host), shown)]), Reason: "not a valid host: " + cause.Error()}
	if err := g.note(d, ""); err != nil {
		return err
	}
	return &policyError{target: d.Host, reason: d.Reason}
}

// admit decides on t and records the decision. A refusal is a *policyError.
// The scheme only chooses between the user's proxies. A question is withdrawn
// when wait ends.
func (g *Gateway) admit(wait context.Context, box *boxConn, t hostrule.Target, scheme string) (*route, error) {
	// Stored before it is checked, so that a drop finds it or it finds the drop.
	box.to.Store(&route{target: t})
	verdict, ask := g.check(g.rules.Load(), t)
	if !verdict.Allowed {
		return nil, g.refuse(t, verdict, "")
	}
	if ask {
		var err error
		if verdict, err = g.approve(wait, box, t); err != nil {
			return nil, err
		}
	}
	to, err := g.routeTo(t, verdict, scheme)
	if err != nil {
		return nil, err
	}
	to.approved = ask
	if box.to.Store(to); g.referee != nil && slices.ContainsFunc(to.addrs, g.droppedRange) {
		return nil, g.refusef(t, droppedReason)
	}
	return to, nil
}

// routeTo resolves an allowed target, and judges its addresses.
func (g *Gateway) routeTo(t hostrule.Target, verdict hostrule.Verdict, scheme string) (*route, error) {
	rules := g.rules.Load()
	if !g.ledger.reserve(t) {
		return nil, g.refusef(t, "past the limit of %d distinct hosts in a run", maxAllowedTargets)
	}
	own, err := g.ownAddrs()
	if err != nil {
		return nil, g.refusef(t, "cannot list this machine's own addresses: %v", err)
	}

	to := &route{target: t}
	d := Decision{Host: t.Host.String(), Port: int(t.Port), Allowed: true, Reason: verdict.Reason}
	addr, fixed := rules.Pinned(t.Host)
	patience := lookupTimeout
	if !fixed {
		if to.proxy, err = g.upstream.Choose(t, scheme); err != nil {
			return nil, g.refusef(t, "%v", err)
		}
		addr, fixed = t.Host.Addr()
	}
	if to.proxy != nil {
		d.Reason += ", through the user's proxy"
		patience = proxiedLookupTimeout
	}
	addrs := []netip.Addr{addr}
	if !fixed {
		addrs = g.addresses(t.Host, patience)
	}
	if len(addrs) == 0 {
		return g.admitUnresolved(to, d)
	}

	var checked []string
	for _, addr := range addrs {
		v := g.checkAddr(rules, t, addr, own)
		if !v.Allowed && to.proxy != nil {
			// The proxy picks the address, so each one has to pass.
			return nil, g.refuse(t, v, addr.String())
		}
		if v.Allowed && len(to.addrs) < maxAddrs {
			to.addrs = append(to.addrs, netip.AddrPortFrom(addr, t.Port))
			checked = append(checked, addr.String())
		}
	}
	if len(to.addrs) == 0 {
		return nil, g.refuse(t, g.checkAddr(rules, t, addrs[0], own), addrs[0].String())
	}
	to.local = fixed && addr.IsLoopback() && to.proxy == nil
	d.Address = strings.Join(checked, ",")
	if err := g.note(d, ""); err != nil {
		return nil, err
	}
	return to, nil
}

// admitUnresolved decides on an allowed name that has no address here. Behind
// a proxy that is usual, and leaves nothing to check. So the user must have
// named the host: "*" promises to keep the box from private networks.
func (g *Gateway) admitUnresolved(to *route, d Decision) (*route, error) {
	if to.proxy != nil && !g.rules.Load().Named(to.target) {
		const reason = "only the user's proxy can resolve it, and '*' does not cover an address that cannot be checked"
		return nil, g.refuse(to.target, hostrule.Verdict{Reason: reason, Flag: hostrule.AllowFlag(to.target)}, "")
	}
	// The name has gone to a resolver, so the log must show it.
	d.Reason += ", but the name did not resolve"
	if to.proxy != nil {
		d.Reason += " here"
	}
	if err := g.note(d, ""); err != nil {
		return nil, err
	}
	if to.proxy == nil {
		// The resolver's own error would tell the box about the host's network.
		return nil, g.missed(to.target, errors.New("the name did not resolve"))
	}
	return to, nil
}

// addresses looks a name up, and returns its addresses in normal form.
func (g *Gateway) addresses(h hostrule.Host, patience time.Duration) []netip.Addr {
	ctx, cancel := context.WithTimeout(g.ctx, patience)
	defer cancel()
	found, err := g.lookup(ctx, h.String())
	if err != nil {
		return nil
	}
	addrs := make([]netip.Addr, len(found))
	for i, addr := range found {
		addrs[i] = addr.Unmap().WithZone("")
	}
	return addrs
}

// refusef is refuse for what no flag would allow.
func (g *Gateway) refusef(t hostrule.Target, format string, args ...any) error {
	return g.refuse(t, hostrule.Verdict{Reason: printable(fmt.Sprintf(format, args...))}, "")
}

// printable escapes all that is not printable ASCII.
func printable(s string) string {
	quoted := strconv.QuoteToASCII(s)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// refuse records a refusal and returns it as an error.
func (g *Gateway) refuse(t hostrule.Target, v hostrule.Verdict, address string) error {
	d := Decision{Host: t.Host.String(), Port: int(t.Port), Reason: v.Reason, Address: address}
	if err := g.note(d, v.Flag); err != nil {
		return err
	}
	e := &policyError{target: t.String(), reason: v.Reason, flag: v.Flag}
	if _, literal := t.Host.Addr(); !literal && address != "" && v.Flag != "" {
		// The user is told the address. The box is not, or it could map a
		// private network by its names.
		e.flag = "--resolve " + d.Host + "=ADDRESS"
	}
	return e
}
