// Package web is `cordon serve`: a small JSON API over the boxes of all of a
// user's projects, and one page that uses it. docs/serve.md is its specification.
//
// It reads logs, questions and findings itself. What changes a project or runs an
// agent is done by the cordon binary, so that it has the command line's rules.
package web

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/offlimits"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
	"cordon/internal/view"
)

// Config says whose boxes are served, and where.
type Config struct {
	Host view.Host
	// Policy is the operator's, without any project's file. It serves only to list boxes.
	Policy *policy.Policy
	// Address is for browsers. Without one, there is only the Unix socket.
	Address netip.AddrPort
	// Origin is where a browser finds the page, if that is not Address.
	Origin Origin
}

// Server serves one state directory.
type Server struct {
	config Config
	dir    *os.File // the socket's folder, locked
	socket net.Listener
	key    digest       // of the socket's Authorization header
	port   net.Listener // may be nil

	life context.Context
	end  context.CancelFunc
	// commands is held for reading while a request has one running.
	commands sync.RWMutex

	door      door
	counts    counts
	timelines timelines
	inquiries inquiries
	audience  audience
	agents    agents
}

// ErrRunning says that the state directory has a server already.
var ErrRunning = errors.New("cordon serve is already running")

// Listen opens the server's sockets. Unless it fails, Serve is to be called.
func Listen(c Config) (_ *Server, err error) {
	s, dir := &Server{config: c}, filepath.Dir(SocketPath(c.Host.State))
	if err = box.MakeState(c.Host); err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		s.dir, err = os.Open(dir)
	}
	if err != nil {
		return nil, fault.New("cannot use the state directory %s: %w", c.Host.State, err)
	}
	defer func() {
		if err != nil {
			s.release()
		}
	}()
	if err := unix.Flock(int(s.dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, ErrRunning
	} else if err != nil {
		return nil, err
	}
	if c.Address.IsValid() {
		if s.port, err = offlimits.Listen(c.Address); err != nil {
			return nil, fault.New("cannot listen on %s: %w", c.Address, err).Hint("choose another address with --listen; port 0 takes a free one")
		}
		if s.door.origin = c.Origin; c.Origin == "" {
			if err := s.door.origin.UnmarshalText([]byte("http://" + s.port.Addr().String())); err != nil {
				return nil, err
			}
		}
	}
	if err := s.listenOnSocket(); err != nil {
		return nil, err
	}
	s.life, s.end = context.WithCancel(context.Background())
	return s, nil
}

func (s *Server) release() {
	for _, c := range []io.Closer{s.socket, s.port, s.dir} {
		if c != nil {
			_ = c.Close()
		}
	}
}

// Serve answers until ctx ends or a client stops the server. When it returns, the
// agents and commands that it started have ended.
func (s *Server) Serve(ctx context.Context) error {
	defer s.release()
	defer context.AfterFunc(ctx, s.end)()
	var servers []*http.Server
	var serving sync.WaitGroup
	failed := make(chan error, 2)
	serve := func(l net.Listener, h http.Handler) {
		server := &http.Server{
			Handler: h, ReadHeaderTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
			ErrorLog: log.New(io.Discard, "", 0), ConnContext: notePeer, DisableGeneralOptionsHandler: true,
		}
		servers = append(servers, server)
		serving.Go(func() {
			if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				failed <- err
				s.end()
			}
		})
	}
	serve(s.socket, s.forPrograms())
	if s.port != nil {
		serve(s.port, s.forBrowsers())
	}
	<-s.life.Done()
	grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, server := range servers {
		if server.Shutdown(grace) != nil {
			_ = server.Close()
		}
	}
	serving.Wait()
	s.agents.wait()
	s.commands.Lock()
	defer s.commands.Unlock()
	s.audience.leave()
	close(failed)
	return <-failed
}
