package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"cordon/internal/audit/ledger"
	"cordon/internal/box"
	"cordon/internal/journal"
)

func (t *task) logEnvelope(l box.Launch) error {
	_, err := t.store.Write(ledger.Entry{Dispatch: t.id, Launch: &ledger.Launch{
		Run: l.Run, ExecutableSHA256: l.ExecutableSHA256, PolicyDigest: l.PolicyDigest, Layers: l.Layers,
	}})
	if err != nil {
		return err
	}
	return t.home.Record(t.runHere(t.Box, l.Run), journal.Envelope{
		Audit: t.Number, Dispatch: t.id, Role: string(t.Role), Target: t.Target, Box: t.Box,
		ExecutableSHA256: l.ExecutableSHA256, PolicyDigest: l.PolicyDigest, BriefSHA256: t.BriefSHA256,
		Commit: t.Commit, Layers: l.Layers, Independence: string(t.Independence),
	})
}

// runHere returns a run's id if the log of the audit's box knows it.
func (d *driver) runHere(box, run string) string {
	if box != d.Box {
		return ""
	}
	return run
}

// logReceipt copies a receipt from the ledger to the sealed log.
func (d *driver) logReceipt(id string) error {
	const maxMoved = 100
	var record journal.Receipt
	var run string
	err := d.store.View(func(a *ledger.Audit) {
		x := a.Dispatch(id)
		record = journal.Receipt{
			Audit: d.Number, Dispatch: id, Role: string(x.Role), Moved: slices.Clone(x.Moved[:min(len(x.Moved), maxMoved)]), Count: len(x.Moved),
			MetCharter: x.Met, Failure: x.Receipt.Failure, Tokens: x.Receipt.Tokens,
		}
		if x.Launch != nil {
			run = d.runHere(x.Box, x.Launch.Run)
		}
	})
	if err == nil {
		err = d.home.Record(run, record)
	}
	if err == nil {
		_, err = d.store.Write(ledger.Entry{Dispatch: id, Logged: true})
	}
	return err
}

// recover closes what a killed loop has left open. What its roles had reported
// stands, and their tasks are due again.
func (d *driver) recover() error {
	var unfinished []ledger.Dispatch
	err := d.store.View(func(a *ledger.Audit) {
		for _, x := range a.Dispatches {
			if !x.Logged {
				unfinished = append(unfinished, *x)
			}
		}
	})
	if err != nil || len(unfinished) == 0 {
		return errors.Join(err, d.sweep())
	}
	logged, err := d.loggedReceipts()
	if err != nil {
		return err
	}
	for _, x := range unfinished {
		if x.Receipt == nil {
			if _, err := d.store.Write(ledger.Entry{Dispatch: x.ID, Receipt: &ledger.Receipt{Interrupted: true, Failure: "cordon was killed"}}); err != nil {
				return err
			}
			line := fmt.Sprintf("%s %s was cut short; what it had reported stands", x.ID, x.Role)
			if exists, _ := d.named(x.Box).Exists(); exists && x.Box != d.Box {
				if _, err := d.named(x.Box).Remove(false); err != nil { // it holds something
					line += ", and its work is kept apart in box " + x.Box
				}
			}
			d.notify(line)
		}
		if logged[x.ID] {
			_, err = d.store.Write(ledger.Entry{Dispatch: x.ID, Logged: true})
		} else {
			err = d.logReceipt(x.ID)
		}
		if err != nil {
			return err
		}
	}
	return d.sweep()
}

// loggedReceipts returns the dispatches of this audit whose receipts the log has.
func (d *driver) loggedReceipts() (map[string]bool, error) {
	logged := map[string]bool{}
	for r, err := range journal.Read(d.home.Path) {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if receipt, ok := r.Event.(journal.Receipt); ok && receipt.Audit == d.Number {
			logged[receipt.Dispatch] = true
		}
	}
	return logged, nil
}
