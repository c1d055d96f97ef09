package audit

import (
	"fmt"
	"strings"

	"cordon/internal/audit/ledger"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

// A remediator works in a box of its own, where its fix stays until a verifier
// has closed the finding. A second box, with baseSuffix, keeps what was pending
// when it began, so that its own work can be told from that after any crash.
const baseSuffix = "-base"

func boxName(audit int, dispatch string) string {
	return fmt.Sprintf("audit%d-%s", audit, strings.ToLower(strings.ReplaceAll(dispatch, "-", "")))
}

func (d *driver) boxName(dispatch string) string { return boxName(d.Number, dispatch) }

func (d *driver) named(name string) *box.Box { return d.box(name, policy.Review, false) }

// remove takes away one of the audit's own boxes. One that stays does no harm.
func (d *driver) remove(b *box.Box) {
	if exists, _ := b.Exists(); exists {
		if _, err := b.Remove(true); err != nil {
			d.notify(fmt.Sprintf("box %s is no longer needed, but stays: %v", b.Name, err))
		}
	}
}

// sweep removes the boxes whose use is over. Work that has not landed stays.
func (d *driver) sweep() error {
	boxes, err := d.home.Boxes(d.home.Policy, d.notify)
	if err != nil {
		return err
	}
	spent := map[string]bool{}
	err = d.store.View(func(a *ledger.Audit) {
		for _, dispatch := range a.Dispatches {
			spent[d.boxName(dispatch.ID)+baseSuffix] = dispatch.Receipt != nil
		}
		for _, f := range a.Findings {
			if f.Fix != nil {
				spent[f.Fix.Box] = f.Fix.Landed
				spent[f.Fix.Box+baseSuffix] = f.Fix.Landed || f.Status != ledger.Fixed && f.Status != ledger.Closed
			}
		}
	})
	for _, b := range boxes {
		if spent[string(b.Name)] && string(b.Name) != d.Box {
			d.remove(b)
		}
	}
	return err
}

// sweepAfter removes the copies that an audit which has been set aside kept for
// its own use. The work of its remediators stays.
func sweepAfter(old *ledger.Audit, home *box.Box) {
	for _, dispatch := range old.Dispatches {
		p := *home.Policy
		p.Box = policy.BoxName(boxName(old.Number, dispatch.ID) + baseSuffix)
		b := home.Box(&p, func(string) {})
		if exists, _ := b.Exists(); exists && b.Name != home.Name {
			_, _ = b.Remove(true) // one that stays does no harm
		}
	}
}

// refuseLeftovers keeps a dispatch from taking over a box that it did not make,
// as when the audits' folder has been lost and the numbers start again.
func (d *driver) refuseLeftovers(dispatch string) error {
	for _, name := range []string{d.boxName(dispatch), d.boxName(dispatch) + baseSuffix} {
		if exists, _ := d.named(name).Exists(); exists {
			return fault.New("the audit needs the name of box %s, which is there already", name).
				Hint("see it with `cordon diff -b %s`, and drop it with `cordon rm --force %[1]s`", name)
		}
	}
	return nil
}
