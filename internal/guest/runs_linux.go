package guest

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// run is a command that has not ended.
type run struct {
	job
	id          int64
	needsLeader bool
	leader      *leader
	deadline    *time.Timer
}

// runs is what the guest knows of its commands.
type runs struct {
	sync.Mutex
	byID map[int64]*run
	// spawned counts the commands so far, and highest is the greatest of their
	// runs' numbers.
	spawned     int
	highest     int64
	hasTerminal bool // the guest's own session has one
	// exporting is the box's Setup, if that has an Export.
	exporting *wire.Setup

	born, reaped chan struct{}
}

func (rs *runs) init() {
	rs.byID, rs.born, rs.reaped = map[int64]*run{}, make(chan struct{}, 1), make(chan struct{}, 1)
}

func (rs *runs) get(id int64) *run {
	if rs.byID[id] == nil {
		rs.byID[id] = &run{id: id}
	}
	return rs.byID[id]
}

func (rs *runs) drop(r *run) {
	if r.deadline != nil {
		r.deadline.Stop()
	}
	_ = r.terminal.Close()
	delete(rs.byID, r.id)
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// spawn holds the lock throughout, so that the reaper knows a command however
// soon it ends, and reports that only after its start.
func (g *guest) spawn(id int64, s *wire.Spawn, pipes []*os.File) error {
	g.runs.Lock()
	defer g.runs.Unlock()
	r := g.runs.get(id)
	streams, err := r.streams(s, pipes)
	if err == nil {
		err = markChildren(id)
	}
	switch {
	case err != nil:
	case s.Exports:
		err = r.start(g.forkExporter(s.Chroots), s, streams)
	case r.needsLeader:
		err = g.startLeader(r, s, streams)
	default:
		// Another run's terminal must not be this one's /dev/tty.
		r.ownSession = r.terminal == nil && g.runs.hasTerminal
		err = r.start(g.mender.forkFor(s), s, streams)
	}
	if err != nil {
		g.runs.drop(r)
		return err
	}
	if bare && !walled {
		ignoreTerminal()
	}
	if r.leader == nil {
		err = g.conn.Send(wire.Message{Run: id, Started: &wire.Started{}})
	}
	if s.DeadlineMS > 0 {
		r.deadline = time.AfterFunc(time.Duration(s.DeadlineMS)*time.Millisecond, func() { g.end(id, 0) })
	}
	if g.runs.spawned, g.runs.highest = g.runs.spawned+1, max(g.runs.highest, id); g.runs.spawned == 1 {
		go g.reap()
	}
	nudge(g.runs.born)
	return err
}

// reap collects every process that ends, and reports on the commands.
func (g *guest) reap() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) {
			<-g.runs.born
		}
		if err != nil {
			continue
		}
		g.runs.Lock()
		for _, r := range g.runs.byID {
			if r.pid == pid {
				g.report(r, news(status))
			}
		}
		g.runs.Unlock()
		nudge(g.runs.reaped)
	}
}

// report is called with the lock held.
func (g *guest) report(r *run, m wire.Message) {
	if m.Run = r.id; m.Exited != nil || m.Failed != nil {
		g.runs.drop(r)
		g.mender.flushExecs()
	}
	_ = g.conn.Send(m)
}

func (g *guest) signal(id int64, s *wire.Signal) {
	switch s.To {
	case wire.Everyone:
		signalEveryone(unix.Signal(s.Number))
		return
	case wire.Offspring:
		g.signalOffspring(id, unix.Signal(s.Number))
		return
	}
	g.runs.Lock()
	defer g.runs.Unlock()
	switch r := g.runs.byID[id]; {
	case r == nil:
	case r.leader != nil:
		r.leader.tell(wire.Message{Signal: s})
	case r.pid != 0:
		r.signal(s)
	}
}

func (g *guest) clear(asker int64, c *wire.Clear) {
	g.runs.Lock()
	if r := g.runs.byID[c.Run]; r != nil && r.pid == 0 && r.leader == nil {
		g.runs.drop(r) // it got no further than a terminal
	}
	g.runs.Unlock()
	g.end(c.Run, time.Duration(c.GraceMS)*time.Millisecond)
	g.mender.finish()
	g.mender.flushExecs()
	_ = g.conn.Send(wire.Message{Run: asker, Cleared: &wire.Cleared{}})
}

// end returns when the processes of a run, or of all if id is zero, are gone.
func (g *guest) end(id int64, grace time.Duration) {
	for start := time.Now(); ; {
		var sig unix.Signal // which only asks who is there
		if time.Since(start) >= grace {
			sig = unix.SIGKILL
		}
		if !g.signalOffspring(id, sig) {
			return
		}
		select {
		case <-g.runs.reaped:
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// killAll needs one signal in a box, whose end takes the rest with it.
func (g *guest) killAll() {
	if signalEveryone(unix.SIGKILL) && bare {
		g.end(0, 0)
	}
}
