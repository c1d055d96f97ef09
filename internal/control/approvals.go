package control

import (
	"errors"
	"net"

	"cordon/internal/approve"
	"cordon/internal/ratchet"
)

// Desk is a Handler's questions. An *approve.Desk is one.
type Desk interface {
	Questions() []approve.Pending
	Answer(digest string, allowed bool, scope approve.Scope) error
}

// Ratchet is what a Handler's box has given up.
type Ratchet interface {
	Drops() []ratchet.Drop
	Restore(id string) error
}

// Waiting is what a person could say yes to.
type Waiting struct {
	Questions []approve.Pending `json:"questions,omitempty"`
	Drops     []ratchet.Drop    `json:"drops,omitempty"`
}

// loneDesk is the handler of a process that has questions and no box. To other
// requests it is as if it had gone.
type loneDesk struct{ Desk }

func (loneDesk) Allow(string) error  { return net.ErrClosed }
func (loneDesk) Revoke(string) error { return net.ErrClosed }

// ListenDesk is Listen for a process that has no sandbox.
func ListenDesk(dir string, d Desk) (*Server, error) { return Listen(dir, loneDesk{d}) }

// approvals carries out a request about questions or drops, if r is one.
func approvals(h Handler, r request, w *Waiting) (known bool, err error) {
	desk, hasDesk := h.(Desk)
	drops, hasDrops := h.(Ratchet)
	switch {
	case r.Op == "waiting" && hasDesk:
		if w.Questions = desk.Questions(); hasDrops {
			w.Drops = drops.Drops()
		}
		return true, nil
	case r.Op == "answer" && hasDesk:
		return true, desk.Answer(r.Digest, r.Allowed, r.Scope)
	case r.Op == "restore" && hasDrops:
		return true, drops.Restore(r.ID)
	case r.Op == "restore" && hasDesk:
		return true, ratchet.ErrNoDrop
	}
	return false, nil
}

// List returns what waits in the box in dir. With an error, it is what the
// runs that did answer have.
func List(dir string) (all Waiting, err error) {
	outcomes, err := gather(dir, request{Version: version, Op: "waiting"})
	for _, o := range outcomes {
		err = errors.Join(err, o.err)
		for _, q := range o.Questions {
			if q.Intact() {
				all.Questions = append(all.Questions, q)
			} else {
				err = errors.Join(err, errors.New("a question does not match its digest, and is left out"))
			}
		}
		all.Drops = append(all.Drops, o.Drops...)
	}
	return all, err
}

// Answer answers the question with that digest, in whichever run has it.
func Answer(dir, digest string, allowed bool, scope approve.Scope) error {
	return toOne(dir, request{Version: version, Op: "answer", Digest: digest, Allowed: allowed, Scope: scope}, approve.ErrNoQuestion)
}

// Restore takes back the drop with that id, in whichever run has it.
func Restore(dir, id string) error {
	return toOne(dir, request{Version: version, Op: "restore", ID: id}, ratchet.ErrNoDrop)
}

// toOne sends every run a request that all but one answer with absent.
func toOne(dir string, r request, absent error) error {
	answers, err := broadcast(dir, r)
	for _, answer := range answers {
		if answer == nil {
			return nil
		} else if answer.Error() != absent.Error() {
			err = errors.Join(err, answer)
		}
	}
	if err == nil {
		return absent
	}
	return err
}
