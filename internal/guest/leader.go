//go:build unix

package guest

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// A session has one terminal, so each run with a terminal but the first needs a
// session of its own, and a process to lead it. That is cordon once more, confined
// as any command is. It speaks a part of the protocol with the guest: Spawn and
// Signal one way, Started or Failed, Stopped and Exited the other.

const (
	leaderName = "cordon-leader"
	// The terminal follows controlFD, and the command's streams follow that. The
	// leader's own are the guest's, so that its failure is not the command's output.
	leaderTerminal = controlFD + 1
	leaderStreams  = leaderTerminal + 1
)

// leader is the guest's end. Anything in the box can stop the process, so the
// guest never waits for it.
type leader struct {
	pid    int
	outbox chan wire.Message
}

func (l *leader) tell(m wire.Message) {
	select {
	case l.outbox <- m:
	default:
	}
}

// newLeader starts the program self as the leader of a terminal's session. All
// that becomes of the command goes to report, and end kills the rest of the run.
func newLeader(fork forkExec, self string, terminal *os.File, s *wire.Spawn, streams []uintptr, report func(wire.Message), end func()) (*leader, error) {
	pair, err := socketpair()
	if err != nil {
		return nil, errors.New("starting a session: " + err.Error())
	}
	defer unix.Close(pair[1])
	_ = unix.SetNonblock(pair[0], true)
	socket := os.NewFile(uintptr(pair[0]), "leader")
	pid, err := fork(self, []string{leaderName}, &syscall.ProcAttr{
		Env: []string{"GOMAXPROCS=1"}, Files: append([]uintptr{0, 1, 2, uintptr(pair[1]), terminal.Fd()}, streams...),
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: leaderTerminal},
	})
	if err != nil {
		_ = socket.Close()
		return nil, errors.New("starting a session: " + err.Error()) // no errno: it is not the command's failure
	}
	conn, l := wire.NewConn(wire.Plain{ReadWriter: socket}), &leader{pid, make(chan wire.Message, 64)}
	l.tell(wire.Message{Spawn: s})
	go func() {
		for m := range l.outbox {
			_ = conn.Send(m)
		}
	}()
	go func() {
		defer socket.Close()
		defer close(l.outbox) // the run has been dropped, so nobody tells it more
		follow(conn, report, end)
	}()
	return l, nil
}

// follow passes on what a leader says, and nothing that it should not.
func follow(conn *wire.Conn, report func(wire.Message), end func()) {
	switch m, _, _ := conn.Receive(); {
	case m.Started != nil:
		report(wire.Message{Started: m.Started})
	case m.Failed != nil:
		report(wire.Message{Failed: m.Failed})
		return
	default:
		end()
		report(wire.Message{Failed: &wire.Failed{Cause: "cannot start a session for the terminal: the box may be at its limit on processes or memory"}})
		return
	}
	for {
		switch m, _, _ := conn.Receive(); {
		case m.Stopped != nil:
			report(wire.Message{Stopped: m.Stopped})
		case m.Exited != nil:
			report(wire.Message{Exited: m.Exited})
			return
		default: // it was killed, and nobody could say how its command ends
			end()
			report(wire.Message{Exited: &wire.Exited{Signal: int(unix.SIGKILL)}})
			return
		}
	}
}

// lead is the leader's whole life.
func lead() {
	stepUp()
	conn := wire.NewConn(wire.NewUnix(controlFD))
	m, _, err := conn.Receive()
	if err != nil || m.Spawn == nil {
		return
	}
	j := job{terminal: os.NewFile(leaderTerminal, "terminal")}
	if err := j.start(syscall.ForkExec, m.Spawn, []uintptr{leaderStreams, leaderStreams + 1, leaderStreams + 2}); err != nil {
		_ = conn.Send(wire.Message{Failed: failed(err)})
		return
	}
	stepBack()
	_ = conn.Send(wire.Message{Started: &wire.Started{}})
	go func() {
		for m, _, _ := conn.Receive(); m.Signal != nil; m, _, _ = conn.Receive() {
			j.signal(m.Signal)
		}
	}()
	for {
		var status unix.WaitStatus
		if _, err := unix.Wait4(j.pid, &status, unix.WUNTRACED, nil); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return
		}
		if m := news(status); m.Stopped != nil {
			_ = conn.Send(m)
			continue
		}
		// When a leader ends, the kernel hangs up on the group that has the
		// terminal, and a server that the command started may be in it.
		j.giveTerminal(os.Getpid())
		_ = conn.Send(news(status))
		return
	}
}
