package egress

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"cordon/internal/hostrule"
)

// route is leave to connect: the addresses that were checked and recorded.
type route []netip.AddrPort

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
	if err == nil {
		return t, nil
	}
	const shown = 64
	d := Decision{Host: strconv.QuoteToASCII(authority[:min(len(authority), shown)]), Reason: "not a valid host: " + err.Error()}
	if err := g.note(d, ""); err != nil {
		return t, err
	}
	return t, &policyError{target: d.Host, reason: d.Reason}
}

// admit decides on t and records the decision. A refusal is a *policyError.
func (g *Gateway) admit(t hostrule.Target) (route, error) {
	verdict := g.rules.Check(t)
	if !verdict.Allowed {
		return nil, g.refuse(t, verdict, "")
	}
	if !g.ledger.reserve(t) {
		reason := fmt.Sprintf("past the limit of %d distinct hosts in a run", maxAllowedTargets)
		return nil, g.refuse(t, hostrule.Verdict{Reason: reason}, "")
	}
	own, err := g.ownAddrs()
	if err != nil {
		return nil, g.refuse(t, hostrule.Verdict{Reason: "cannot list this machine's own addresses: " + err.Error()}, "")
	}

	d := Decision{Host: t.Host.String(), Port: int(t.Port), Allowed: true, Reason: verdict.Reason}
	addrs, err := g.addresses(t.Host)
	if err != nil {
		// The name has gone to a resolver, so the log must show it.
		d.Reason += ", but the name did not resolve"
		if err := g.note(d, ""); err != nil {
			return nil, err
		}
		return nil, err
	}
	var to route
	var checked []string
	for _, addr := range addrs {
		if len(to) < maxAddrs && g.rules.CheckAddr(t, addr, own).Allowed {
			to = append(to, netip.AddrPortFrom(addr, t.Port))
			checked = append(checked, addr.String())
		}
	}
	if len(to) == 0 {
		return nil, g.refuse(t, g.rules.CheckAddr(t, addrs[0], own), addrs[0].String())
	}
	d.Address = strings.Join(checked, ",")
	if err := g.note(d, ""); err != nil {
		return nil, err
	}
	return to, nil
}

// addresses returns at least one address for h, in normal form.
func (g *Gateway) addresses(h hostrule.Host) ([]netip.Addr, error) {
	if addr, ok := h.Addr(); ok {
		return []netip.Addr{addr}, nil
	}
	if addr, ok := g.rules.Pinned(h); ok {
		return []netip.Addr{addr}, nil
	}
	ctx, cancel := context.WithTimeout(g.ctx, lookupTimeout)
	defer cancel()
	found, err := g.lookup(ctx, h.String())
	if err != nil || len(found) == 0 {
		// The resolver's own error would tell the box about the host's network.
		return nil, errors.New("the name did not resolve")
	}
	addrs := make([]netip.Addr, len(found))
	for i, addr := range found {
		addrs[i] = addr.Unmap().WithZone("")
	}
	return addrs, nil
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
