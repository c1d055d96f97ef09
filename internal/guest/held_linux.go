package guest

import (
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

const (
	// heldCheck is how often the guest looks whether a held caller still lives.
	heldCheck = 250 * time.Millisecond
	// keptRefusals is how many refused calls are remembered.
	keptRefusals = 64
)

// heldCall is an exec call that waits for the supervisor.
type heldCall struct {
	call   notification
	exec   wire.Exec
	caller relative
	// verdict is set if it came while a signal had broken off the call.
	verdict *wire.Verdict
	// tried lists the paths at which the command has been refused.
	tried []string
}

// hold asks the supervisor about a call, unless it has done so already.
func (m *mender) hold(n *notification, e wire.Exec) {
	x := &m.execs
	caller, _ := findRelative(int(n.pid))
	e.Approved = x.approved(caller, e)

	x.mu.Lock()
	h := x.held[caller.id]
	switch {
	case h != nil && h.sameCommand(caller, e) && h.exec.Program.Path == e.Program.Path:
		// Before Linux 5.19 a signal breaks off the call, which then starts anew.
		h.call = *n
		verdict := h.verdict
		x.mu.Unlock()
		if verdict != nil {
			m.settle(verdict)
		}
		return
	case x.searchesOn(caller, e):
		x.mu.Unlock()
		m.answer(n.id, unix.EACCES)
		return
	case x.held == nil:
		x.held = map[int]*heldCall{}
	}
	x.lastID++
	e.ID = x.lastID
	next := &heldCall{call: *n, exec: e, caller: caller}
	x.held[caller.id] = next
	x.mu.Unlock()

	if h != nil {
		m.withdraw(h)
	}
	x.add(e)
	m.flushExecs()
	m.checkOn(next)
}

func (h *heldCall) sameCommand(caller relative, e wire.Exec) bool {
	return h.caller.is(caller) && slices.Equal(h.exec.Argv, e.Argv)
}

// searchesOn reports whether a call that was refused is only being tried in the
// next directory of PATH, as happens after EACCES.
func (x *execs) searchesOn(caller relative, e wire.Exec) bool {
	for _, h := range slices.Backward(x.refused) {
		if !h.sameCommand(caller, e) {
			continue
		}
		if slices.Contains(h.tried, e.Program.Path) || path.Base(h.tried[0]) != path.Base(e.Program.Path) {
			return false
		}
		h.tried = append(h.tried, e.Program.Path)
		return true
	}
	return false
}

// checkOn takes a question back once nobody is left to hear the answer.
func (m *mender) checkOn(h *heldCall) {
	x := &m.execs
	current := func(forget bool) bool {
		x.mu.Lock()
		defer x.mu.Unlock()
		is := x.held[h.caller.id] == h
		if is && forget {
			delete(x.held, h.caller.id)
		}
		return is
	}
	time.AfterFunc(heldCheck, func() {
		if !current(false) {
			return
		}
		m.later(func() {
			if h.caller.lives() {
				m.checkOn(h)
			} else if current(true) {
				m.withdraw(h)
			}
		})
	})
}

func (m *mender) withdraw(h *heldCall) {
	_ = m.conn.Send(wire.Message{Withdraw: &wire.Withdraw{ID: h.exec.ID}})
}

// settle ends a held call as the supervisor says.
func (m *mender) settle(v *wire.Verdict) {
	h := m.release(v)
	switch {
	case h == nil:
	case v.Refusal == "":
		if v.Approved {
			m.execs.approve(h.caller.id, h.exec.Program, h.exec.Argv)
		}
		m.proceed(h.call.id)
	default:
		m.later(func() {
			m.explain(&h.call, v.Refusal)
			m.answer(h.call.id, unix.EACCES)
		})
	}
}

// release returns the call that v answers, if that is still waiting.
func (m *mender) release(v *wire.Verdict) *heldCall {
	x := &m.execs
	x.mu.Lock()
	defer x.mu.Unlock()
	for thread, h := range x.held {
		if h.exec.ID != v.ID {
			continue
		}
		if !m.stillWaiting(h.call.id) {
			h.verdict = v
			return nil
		}
		delete(x.held, thread)
		if v.Refusal != "" {
			h.tried = []string{h.exec.Program.Path}
			x.refused = append(x.refused[max(0, len(x.refused)+1-keptRefusals):], h)
		}
		return h
	}
	return nil
}

// explain writes a line to the caller's stderr, unless that would block.
func (m *mender) explain(n *notification, line string) {
	fd, err := n.descriptor(unix.Stderr)
	if err != nil {
		withTracing(func() { fd, err = n.descriptor(unix.Stderr) })
	}
	if err != nil && walled {
		fd, err = n.reopenStderr()
	}
	if err != nil {
		return
	}
	defer unix.Close(fd)
	const patienceMS = 100
	ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
	if _, _ = unix.Poll(ready, patienceMS); ready[0].Revents == unix.POLLOUT && m.stillWaiting(n.id) {
		_, _ = unix.Write(fd, []byte(line+"\n"))
	}
}
