//go:build unix

package seatbelt

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/census"
	"cordon/internal/fault"
	"cordon/internal/guest"
	"cordon/internal/policy"
	"cordon/internal/sys"
	"cordon/internal/wire"
)

// machine is all that the backend needs of macOS.
type machine struct {
	sandboxExec []string
	// spell returns the kernel's path for one that exists and has no links.
	spell func(path string) string
	// marked says, from outside, whether a process is under the profile with that mark.
	marked func(pid int, mark string) census.Kind
}

// startOn makes only a stream on which to refuse. The guest starts in Prepare, when
// the view is known.
func (b Backend) startOn(m machine, p *policy.Policy) (backend.Guest, error) {
	g := &process{machine: m, walls: walls{mark: "cordon.box." + rand.Text()}}
	for _, port := range p.Config.Seatbelt.Ports {
		if err := checkFree(int(port)); err != nil {
			return nil, err
		}
		g.walls.servers = append(g.walls.servers, int(port))
	}
	var err error
	if g.state, err = m.real(b.state); err != nil {
		return nil, err
	}
	// Whatever the caller's shell left open must not reach the box.
	if err := sys.CloseOnExecFrom(3); err != nil {
		return nil, err
	}
	pair, err := sys.Socketpair()
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	g.socket, g.far = wire.NewUnix(pair[0]), wire.NewUnix(pair[1])
	g.conn = wire.NewConn(g.socket)
	return g, nil
}

// checkFree refuses a port that a program of the host's has. To Seatbelt, localhost
// is each of the machine's addresses, and macOS lets a bind to one of them pass a
// listener on all, so each kind is tried.
func checkFree(port int) error {
	for _, at := range [][2]string{{"tcp4", "127.0.0.1"}, {"tcp4", "0.0.0.0"}, {"tcp6", "[::1]"}, {"tcp6", "[::]"}} {
		l, err := net.Listen(at[0], fmt.Sprint(at[1], ":", port))
		if err == nil {
			_ = l.Close()
		} else if at[0] == "tcp4" || errors.Is(err, unix.EADDRINUSE) {
			return fault.New("cannot give the box port %d (seatbelt.ports): %w", port, err).
				Hint("the box could reach whatever has that port; end that program, or choose another port")
		}
	}
	return nil
}

// Prepare cannot fail, so it answers the Setup itself if the guest did not start.
func (g *process) Prepare(s *wire.Setup) []*os.File {
	s.Resolver = "" // no name is looked up in the box
	if g.refusal = g.launch(s); g.refusal != nil {
		g.Kill()
		*s = wire.Setup{} // nobody reads it, so it must be small
		_ = wire.NewConn(g.far).Send(wire.Message{Failed: &wire.Failed{Cause: g.refusal.Error()}})
		return nil
	}
	s.Mounts, s.Watch = nil, wire.Watch{}
	return g.listeners
}

func (g *process) launch(s *wire.Setup) error {
	self, err := os.Executable()
	if err == nil {
		self, err = g.real(self)
	}
	if err != nil {
		return err
	}
	ownDirs := []string{g.state}
	for _, address := range s.Listen {
		if err := g.listen(address); err != nil {
			return fault.New("cannot listen on %s for the box: %w", address, err)
		}
	}
	for _, socket := range g.walls.sockets {
		// A flat view keeps them in own/sockets, beside its tmp.
		if dir := filepath.Dir(socket); filepath.Base(dir) == "sockets" && filepath.Base(filepath.Dir(dir)) == "own" {
			ownDirs = append(ownDirs, filepath.Join(dir, "../../tmp"))
		}
	}
	if g.walls.places, err = g.places(s.Mounts, ownDirs); err != nil {
		return err
	}
	g.walls.places = append(g.walls.places, place{self, readOnly})
	if err := guard(g.walls.places, proofDir(g.state)); err != nil {
		return err
	}
	p, err := g.walls.profile()
	if err != nil {
		return err
	}
	return g.exec(slices.Concat(g.sandboxExec, p.arguments(), []string{self, guest.BeltedName}))
}

// listen opens one of the supervisor's sockets, and lets the box connect to it.
func (g *process) listen(address string) error {
	var l interface {
		Close() error
		File() (*os.File, error)
	}
	if at, err := netip.ParseAddrPort(address); err == nil {
		tcp, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
		if err != nil {
			return err
		}
		port := tcp.Addr().(*net.TCPAddr).Port //nolint:forcetypeassert // it is one
		l, g.walls.ports = tcp, append(g.walls.ports, port)
	} else {
		path, err := g.real(address)
		if err != nil {
			return err
		}
		socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
		if err != nil {
			return err
		}
		socket.SetUnlinkOnClose(false)
		l, g.walls.sockets = socket, append(g.walls.sockets, path)
	}
	defer l.Close()
	f, err := l.File()
	if err == nil {
		g.listeners = append(g.listeners, f)
	}
	return err
}

// exec starts the guest on a stream of its own, and returns once the canaries have
// shown that it is confined.
func (g *process) exec(argv []string) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	heard, stderr, err := os.Pipe()
	if err != nil {
		return err
	}
	pair, err := sys.Socketpair()
	if err != nil {
		return errors.Join(err, heard.Close(), stderr.Close())
	}
	g.pid, err = syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{
		Dir: "/", Env: []string{"GOMAXPROCS=2"}, Sys: sys.Session(),
		Files: []uintptr{null.Fd(), null.Fd(), stderr.Fd(), uintptr(pair[1])},
	})
	_, _ = stderr.Close(), unix.Close(pair[1])
	stream, said := wire.NewUnix(pair[0]), firstWords(heard)
	if err == nil {
		g.ended = make(chan struct{})
		go g.attend()
		err = g.tryCanaries(stream, said)
	} else {
		err = fault.New("cannot start %s: %w", argv[0], err)
	}
	if err != nil {
		stream.Close()
		return err
	}
	g.socket.Close()
	g.socket, g.conn = stream, wire.NewConn(stream)
	return nil
}
