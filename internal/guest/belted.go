//go:build unix

package guest

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/census"
	"cordon/internal/wire"
)

// BeltedName is the only argument of a process that is to call ServeBelted.
const BeltedName = "cordon-seatbelt"

// belted is a guest that was confined before it started, and so builds nothing.
// Its box is whatever it may signal, and a run is a session in that.
type belted struct {
	conn *wire.Conn
	self string

	sync.Mutex
	jobs     map[int64]*beltedJob
	sessions map[int64]int // by run; they outlast its command
}

type beltedJob struct {
	job
	leader   *leader // if it has a terminal
	deadline *time.Timer
}

// ServeBelted is the life of a guest in a sandbox that confines signals, as
// Seatbelt does. It needs nothing that only Linux has. self is this program.
func ServeBelted(self string) {
	unix.CloseOnExec(controlFD)
	control := wire.NewUnix(controlFD)
	if !tryCanaries(control) {
		return
	}
	g := &belted{conn: wire.NewConn(control), self: self, jobs: map[int64]*beltedJob{}, sessions: map[int64]int{}}
	defer g.end(0, 0) //nolint:errcheck // nobody is left to tell
	for {
		m, files, err := g.conn.Receive()
		if err != nil {
			return
		}
		if err := g.handle(m, files); err != nil {
			_ = g.conn.Send(wire.Message{Run: m.Run, Failed: failed(err)})
		}
		wire.CloseAll(files)
	}
}

func (g *belted) handle(m wire.Message, files []*os.File) error {
	switch {
	case m.Setup != nil && m.Setup.Version != wire.Version:
		return otherProtocol(m.Setup)
	case m.Setup != nil:
		// The listeners were made outside, as the profile had to name them.
		return g.conn.Send(wire.Message{Ready: &wire.Ready{}}, files...)
	case m.Find != nil:
		return find(g.conn, m.Run, m.Find)
	case m.OpenTerminal != nil:
		return g.openTerminal(m.Run)
	case m.Spawn != nil:
		return g.spawn(m.Run, m.Spawn, files)
	case m.Signal != nil:
		g.signal(m.Run, m.Signal)
	case m.Clear != nil:
		go g.clear(m.Run, m.Clear)
	case m.Dial != nil:
		go g.dial(m.Dial)
	default:
		return errors.New("a guest with no mounts and no system-call filter cannot do that")
	}
	return nil
}

func (g *belted) openTerminal(id int64) error {
	master, terminal, err := newTerminal()
	if err != nil {
		return err
	}
	defer master.Close()
	g.Lock()
	defer g.Unlock()
	g.jobs[id] = &beltedJob{job: job{terminal: terminal}}
	return g.conn.Send(wire.Message{Run: id, Terminal: &wire.Terminal{}}, master)
}

// spawn holds the lock throughout, so that a command's end is reported only after
// its start.
func (g *belted) spawn(id int64, s *wire.Spawn, pipes []*os.File) error {
	g.Lock()
	defer g.Unlock()
	if g.jobs[id] == nil {
		g.jobs[id] = &beltedJob{job: job{ownSession: true}}
	}
	j := g.jobs[id]
	report := func(m wire.Message) { g.report(id, m) }
	end := func() { _ = g.end(id, 0) } // a Clear follows, and tells of a failure
	streams, err := j.streams(s, pipes)
	switch {
	case err != nil:
	case j.ownSession:
		err = j.start(syscall.ForkExec, s, streams)
	default:
		j.leader, err = newLeader(syscall.ForkExec, g.self, j.terminal, s, streams, report, end)
	}
	if err != nil {
		g.drop(id)
		return err
	}
	if s.DeadlineMS > 0 {
		j.deadline = time.AfterFunc(time.Duration(s.DeadlineMS)*time.Millisecond, end)
	}
	if j.leader != nil {
		g.sessions[id] = j.leader.pid
		go await(j.leader.pid, func(wire.Message) {})
		return nil
	}
	g.sessions[id] = j.pid
	go await(j.pid, report)
	return g.conn.Send(wire.Message{Run: id, Started: &wire.Started{}})
}

// await reports on a child until it has ended.
func await(pid int, report func(wire.Message)) {
	for {
		var status unix.WaitStatus
		if _, err := unix.Wait4(pid, &status, unix.WUNTRACED, nil); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return
		}
		m := news(status)
		if report(m); m.Exited != nil {
			return
		}
	}
}

func (g *belted) report(id int64, m wire.Message) {
	g.Lock()
	defer g.Unlock()
	if m.Run = id; m.Exited != nil || m.Failed != nil {
		g.drop(id)
	}
	_ = g.conn.Send(m)
}

// drop is called with the lock held.
func (g *belted) drop(id int64) {
	if j := g.jobs[id]; j != nil {
		if j.deadline != nil {
			j.deadline.Stop()
		}
		_ = j.terminal.Close()
	}
	delete(g.jobs, id)
}

func (g *belted) signal(id int64, s *wire.Signal) {
	if s.To == wire.Everyone {
		id = 0
	}
	if s.To == wire.Everyone || s.To == wire.Offspring {
		_, _ = g.members(id).Signal(unix.Signal(s.Number)) // a Signal has no answer
		return
	}
	g.Lock()
	defer g.Unlock()
	switch j := g.jobs[id]; {
	case j == nil:
	case j.leader != nil:
		j.leader.tell(wire.Message{Signal: s})
	case j.pid != 0:
		j.signal(s)
	}
}

// members tests for the processes of a run, or of the box if id is zero. It rests
// on what tryCanaries has shown: that no process outside can be signalled.
func (g *belted) members(id int64) census.Test {
	g.Lock()
	want := g.sessions[id]
	g.Unlock()
	return func(pid int) census.Kind {
		if errors.Is(unix.Kill(pid, 0), unix.EPERM) {
			return census.Stranger
		}
		// On macOS anyone's zombie takes a signal, but has no session.
		switch session, err := unix.Getsid(pid); {
		case err != nil:
			return census.Ended
		case id == 0, session == want:
			return census.Member
		}
		return census.Stranger
	}
}

func (g *belted) end(id int64, grace time.Duration) error {
	const patience = 20 * time.Second // less than the supervisor's
	return g.members(id).End(grace, patience)
}

func (g *belted) clear(asker int64, c *wire.Clear) {
	answer := wire.Message{Run: asker, Cleared: &wire.Cleared{}}
	if err := g.end(c.Run, time.Duration(c.GraceMS)*time.Millisecond); err != nil {
		answer = wire.Message{Run: asker, Failed: failed(err)}
	}
	g.Lock()
	defer g.Unlock()
	if j := g.jobs[c.Run]; j != nil && j.pid == 0 && j.leader == nil {
		g.drop(c.Run) // it got no further than a terminal
	}
	delete(g.sessions, c.Run)
	_ = g.conn.Send(answer)
}

func (g *belted) dial(d *wire.Dial) {
	answer := wire.Message{Dialed: &wire.Dialed{ID: d.ID}}
	conn, err := connectTo(unix.AF_INET, loopback(d.Port))
	if err != nil {
		_ = g.conn.Send(answer)
		return
	}
	defer conn.Close()
	_ = g.conn.Send(answer, conn)
}
