// Package guest is PID 1 of a box. It builds the view, confines itself,
// starts commands, and reaps whatever is left.
//
// The guest's main thread is confined exactly as the command will be, and the
// command is forked from it. So the supervisor can read that thread's state
// from the kernel before anything untrusted runs. The guest imports little,
// because it is entered from init, before the rest of cordon's packages have
// been initialised.
package guest

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/clone"
	"cordon/internal/wire"
)

func init() {
	walled = len(os.Args) == 1 && os.Args[0] == WalledName
	bare = walled || len(os.Args) == 1 && os.Args[0] == BareName
	if bare || len(os.Args) == 1 && os.Args[0] == clone.GuestName && (os.Getpid() == 1 || wire.PIDOff) {
		// This also makes the runtime start new threads from an unconfined
		// one, never from this.
		runtime.LockOSThread()
		serve(controlFD)
		// The supervisor need not wait for the exit, which takes the mounts down.
		_ = unix.Shutdown(controlFD, unix.SHUT_RDWR)
		unix.Exit(0)
	}
	if contained = len(os.Args) == 3 && os.Args[1] == wire.ContainerArg && os.Getpid() == 1; contained {
		runtime.LockOSThread()
	}
	if len(os.Args) == 1 && os.Args[0] == leaderName {
		lead()
		unix.Exit(0)
	}
}

type guest struct {
	conn     *wire.Conn
	cgroups  []*os.File // see wire.Setup
	mender   *mender
	overlays map[string]overlay // by target
	ready    bool
	runs     runs
}

func serve(socket int) {
	unix.CloseOnExec(socket)
	g := guest{conn: wire.NewConn(wire.NewUnix(socket))}
	g.mender = newMender(g.conn)
	g.runs.init()
	defer g.leaveCgroups()
	for {
		m, files, err := g.conn.Receive()
		if err != nil {
			return
		}
		g.mender.collector.countMessage()
		if err := g.handle(m, files); err != nil {
			_ = g.conn.Send(wire.Message{Run: m.Run, Failed: failure(err)})
		}
	}
}

func (g *guest) handle(m wire.Message, files []*os.File) error {
	switch {
	case m.Setup != nil && m.Setup.Version != wire.Version:
		return otherProtocol(m.Setup)
	case m.Setup != nil && contained:
		return g.setUpContained(m.Setup)
	case m.Setup != nil && bare:
		g.cgroups = files
		return g.setUpBare(m.Setup)
	case m.Setup != nil:
		g.cgroups = files
		return g.setUp(m.Setup)
	case !g.ready:
		return errors.New("the box is not set up")
	case m.Find != nil:
		return find(g.conn, m.Run, m.Find)
	case m.OpenTerminal != nil:
		return g.openTerminal(m.Run)
	case m.Spawn != nil:
		defer wire.CloseAll(files)
		return g.spawn(m.Run, m.Spawn, files)
	case m.Signal != nil:
		aside(func() { g.signal(m.Run, m.Signal) })
	case m.Clear != nil:
		go g.clear(m.Run, m.Clear)
	case m.Refresh != nil:
		go g.refresh(m.Refresh, files)
	case m.Restore != nil:
		go restore(m.Restore, files)
	case m.Admit != nil:
		g.mender.admit(m.Admit)
	case m.Verdict != nil:
		g.mender.settle(m.Verdict)
	case m.Watch != nil:
		g.mender.execs.watch(m.Watch)
		return g.conn.Send(wire.Message{Watching: &wire.Watching{ID: m.Watch.ID}})
	case m.Dial != nil:
		g.mender.dial(m.Dial)
	default:
		return errors.New("unknown request")
	}
	return nil
}

func failure(err error) *wire.Failed {
	f := failed(err)
	if refused, ok := errors.AsType[*overlaysRefused](err); ok {
		f.Overlays = refused.targets
	}
	return f
}
