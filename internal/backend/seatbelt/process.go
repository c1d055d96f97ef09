//go:build unix

package seatbelt

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/census"
	"cordon/internal/fault"
	"cordon/internal/wire"
)

// patience bounds the guest's start, and the end of a box's processes.
const patience = 20 * time.Second

// process is a guest that is the supervisor's child.
type process struct {
	machine
	walls walls
	state string

	socket, far *wire.Unix
	conn        *wire.Conn
	listeners   []*os.File // until the guest has handed them back
	refusal     error      // why there is no guest

	pid     int
	reaping sync.Mutex // keeps pid from being signalled once it is free
	reaped  bool
	known   bool          // the canaries have held, and member has told the guest from others
	ended   chan struct{} // closed when the whole box has
	left    error         // set before that, if some of it would not
}

func (g *process) Conn() *wire.Conn { return g.conn }
func (g *process) MemoryKills() int { return 0 }
func (g *process) PID() int         { return g.pid }

func (g *process) Explain(f *wire.Failed) error { return cmp.Or(g.refusal, error(f)) }

// member finds the box's processes with no help from any of them.
func (g *process) member(pid int) census.Kind { return g.marked(pid, g.walls.mark) }

// attend waits for the guest. Unlike PID 1, it can be stopped or killed from inside
// the box, and its end does not take the rest with it.
func (g *process) attend() {
	defer close(g.ended)
	for {
		var status unix.WaitStatus
		if _, err := unix.Wait4(g.pid, &status, unix.WUNTRACED, nil); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || status.Exited() || status.Signaled() {
			break
		}
		_ = unix.Kill(g.pid, unix.SIGCONT)
	}
	g.reaping.Lock()
	g.reaped = true
	known := g.known
	g.reaping.Unlock()
	if known {
		g.left = census.Test(g.member).End(0, patience)
	}
}

// Measure reports what the canaries showed, before the guest was sent anything else.
func (g *process) Measure(*wire.Ready) (backend.Layers, error) {
	wire.CloseAll(g.listeners)
	if g.listeners = nil; !g.known {
		return nil, fault.New("the guest was not measured")
	}
	return backend.Layers{
		"seatbelt_files": backend.Enforced, "seatbelt_network": backend.Enforced,
		"seatbelt_sockets": backend.Enforced, "seatbelt_signals": backend.Enforced,
	}, nil
}

// Pause can only find that there is nothing to pause.
func (g *process) Pause() (resume func(), processes int, err error) {
	idle, err := census.Test(func(pid int) census.Kind {
		if pid == g.pid {
			return census.Stranger
		}
		return g.member(pid)
	}).Empty(patience)
	if !idle {
		return nil, 0, errors.Join(backend.ErrRestless, err)
	}
	return func() {}, 0, nil
}

func (g *process) Kill() {
	if g.ended == nil {
		return
	}
	g.reaping.Lock()
	if !g.reaped {
		_ = unix.Kill(g.pid, unix.SIGKILL)
	}
	g.reaping.Unlock()
	<-g.ended
}

func (g *process) Close() error {
	g.Kill()
	wire.CloseAll(g.listeners)
	g.socket.Close()
	g.far.Close()
	return g.left
}
