package box

import (
	"maps"
	"net"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/inside"
	"cordon/internal/policy"
	"cordon/internal/ratchet"
)

// serveInside answers the box's own programs.
func (g *gateway) serveInside(l net.Listener) {
	g.ownListeners = append(g.ownListeners, l)
	ops := inside.Ops{}
	maps.Copy(ops, g.ops)
	ops["drop"] = func(args []string) (string, error) { return "", g.drop(args) }
	g.serving.Go(func() { inside.Serve(l, ops) })
}

// drop takes an action and a match, and returns once they are in force.
func (g *gateway) drop(args []string) error {
	if len(args) != 2 {
		return fault.Usage("a drop is an action and a match")
	}
	action, match := policy.Action(args[0]), args[1]
	if err := ratchet.Check(action, match); err != nil {
		return err
	}
	g.annexes.RLock()
	defer g.annexes.RUnlock()
	all := append([]*gateway{g}, g.annexes.open...)
	switch action {
	case policy.Network:
		defer func() {
			for _, g := range all {
				g.CutDropped()
			}
		}()
	case policy.Secret:
		if err := checkDroppable(all, match); err != nil {
			return err
		}
	case policy.Exec:
		for _, g := range all {
			// An annex that has ended starts nothing more.
			if err := g.execs.watch(match); err != nil && (g.above == nil || g.execs.life.Err() == nil) {
				return err
			}
		}
	}
	return g.ratchet.Drop(action, match)
}

// checkDroppable refuses a drop that would take nothing away, lest a slip in
// the name pass for one that did.
func checkDroppable(all []*gateway, match string) error {
	dropped, err := policy.Denying(policy.Secret, match, "")
	if err != nil {
		return err
	}
	var bound []string
	for _, g := range all {
		for _, e := range g.Policy.Exposed {
			if dropped.NamesSecret(e.Name) {
				return fault.New("the box holds the value of %s, which cannot be taken back", e.Name).
					Hint("only a secret that is bound with --secret can be dropped, and this one was given with --expose")
			}
		}
		bound = append(bound, g.vault.Names()...)
	}
	if slices.ContainsFunc(bound, dropped.NamesSecret) {
		return nil
	}
	hint := "it has none, so there is nothing to give up"
	if slices.Sort(bound); len(bound) > 0 {
		hint = "those that it can give up are " + strings.Join(slices.Compact(bound), ", ")
	}
	return fault.New("the box has no secret called %s", match).Hint("%s", hint)
}

// decideExec is the policy's verdict on a command, unless it was dropped.
func (g *gateway) decideExec(argv []string) policy.Verdict {
	if v, dropped := g.ratchet.Exec(argv); dropped {
		return v
	}
	return g.Policy.DecideExec(argv)
}

// Drops implements control.Ratchet.
func (g *gateway) Drops() []ratchet.Drop {
	drops := g.ratchet.List()
	for i := range drops {
		drops[i].Match = g.vault.Redact(drops[i].Match)
	}
	return drops
}

// Restore implements control.Ratchet.
func (g *gateway) Restore(id string) error { return g.ratchet.Restore(id) }

// grant lets a person's allow rule, once it is logged, lift drops and questions.
// A rule for some requests lifts neither: that would open the host to more.
func (g *gateway) grant(spec string) error {
	hosts, err := hostrule.WebHosts("allow", spec)
	if err != nil {
		return err
	}
	if !hosts.Narrow() {
		granted := g.granted.Load()
		if granted == nil {
			granted = new(hostrule.List)
		}
		if granted, err = granted.Widened(spec, nil); err != nil {
			return err
		}
		g.granted.Store(granted)
		g.ratchet.Except(hosts)
	}
	referee{g}.release()
	return nil
}
