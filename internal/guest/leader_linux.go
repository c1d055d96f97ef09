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
type leader struct{ outbox chan wire.Message }

func (l *leader) tell(m wire.Message) {
	select {
	case l.outbox <- m:
	default:
	}
}

// stream is a Transport with no files, which waits without taking a thread.
type stream struct{ *os.File }

func (s stream) Received() []*os.File { return nil }

func (s stream) Send(b []byte, _ []*os.File) error {
	_, err := s.Write(b)
	return err
}

func (g *guest) startLeader(r *run, s *wire.Spawn, streams []uintptr) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return errors.New("starting a session: " + err.Error())
	}
	defer unix.Close(pair[1])
	_ = unix.SetNonblock(pair[0], true)
	socket := os.NewFile(uintptr(pair[0]), "leader")
	_, err = g.mender.forkFor(s)("/proc/self/exe", []string{leaderName}, &syscall.ProcAttr{
		Env: []string{"GOMAXPROCS=1"}, Files: append([]uintptr{0, 1, 2, uintptr(pair[1]), r.terminal.Fd()}, streams...),
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: leaderTerminal},
	})
	if err != nil {
		_ = socket.Close()
		return errors.New("starting a session: " + err.Error()) // no errno: it is not the command's failure
	}
	conn := wire.NewConn(stream{socket})
	r.leader = &leader{make(chan wire.Message, 64)}
	r.leader.tell(wire.Message{Spawn: s})
	go func() {
		for m := range r.leader.outbox {
			_ = conn.Send(m)
		}
	}()
	go func() {
		defer socket.Close()
		defer close(r.leader.outbox) // the run has been dropped, so nobody tells it more
		g.follow(r, conn)
	}()
	return nil
}

// follow passes on what a leader says, and nothing that it should not.
func (g *guest) follow(r *run, conn *wire.Conn) {
	report := func(m wire.Message) {
		g.runs.Lock()
		defer g.runs.Unlock()
		g.report(r, m)
	}
	switch m, _, _ := conn.Receive(); {
	case m.Started != nil:
		report(wire.Message{Started: m.Started})
	case m.Failed != nil:
		report(wire.Message{Failed: m.Failed})
		return
	default:
		g.end(r.id, 0)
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
			g.end(r.id, 0)
			report(wire.Message{Exited: &wire.Exited{Signal: int(unix.SIGKILL)}})
			return
		}
	}
}

// lead is the leader's whole life.
func lead() {
	_ = unix.CloseRange(controlFD, leaderStreams+2, unix.CLOSE_RANGE_CLOEXEC)
	startThreads(2) // for the signals and a spare, before the command can use them up
	conn := wire.NewConn(wire.NewUnix(controlFD))
	m, _, err := conn.Receive()
	if err != nil || m.Spawn == nil {
		return
	}
	j := job{terminal: os.NewFile(leaderTerminal, "terminal")}
	if err := j.start(syscall.ForkExec, m.Spawn, []uintptr{leaderStreams, leaderStreams + 1, leaderStreams + 2}); err != nil {
		_ = conn.Send(wire.Message{Failed: failure(err)})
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
		if status.Stopped() {
			_ = conn.Send(news(status))
			continue
		}
		// When a leader ends, the kernel hangs up on the group that has the
		// terminal, and a server that the command started may be in it.
		j.giveTerminal(os.Getpid())
		_ = conn.Send(news(status))
		return
	}
}

// stepBack leaves the streams and the signals to the command.
func stepBack() {
	ignoreTerminal()
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	_ = unix.CloseRange(leaderStreams, leaderStreams+2, 0)
}
