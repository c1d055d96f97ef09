package control

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"cordon/internal/fault"
)

const (
	// maxClients are served at once. More wait in the socket's queue.
	maxClients = 16
	// newborn is the age below which a socket that refuses a connection may
	// only be between bind and listen.
	newborn = 10 * time.Second
)

// Server is a run's control socket.
type Server struct {
	dir      directory
	listener *net.UnixListener
	swept    chan struct{}

	mu      sync.Mutex
	handler Handler // nil once closed
}

// Listen serves h on a new socket in dir, and removes those of killed runs.
func Listen(dir string, h Handler) (*Server, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot make the run's control socket: %w", err)
	}
	s := &Server{dir: directory{f}, handler: h, swept: make(chan struct{})}
	name := socketPrefix + rand.Text()[:12] + socketSuffix
	if s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: s.dir.path(name)}); err != nil {
		_ = f.Close()
		return nil, fault.New("cannot make the run's control socket in %s: %w", dir, errors.Unwrap(err)).
			Hint("set XDG_STATE_HOME to a place on a file system that can hold sockets")
	}
	go func() {
		s.sweep(name)
		close(s.swept)
		s.accept()
	}()
	return s, nil
}

// Close removes the socket. Once it returns, the handler is not called again.
func (s *Server) Close() error {
	s.mu.Lock()
	s.handler = nil
	s.mu.Unlock()
	// Both the listener's unlink and the sweep go through the open directory.
	err := s.listener.Close()
	<-s.swept
	return errors.Join(err, s.dir.Close())
}

func (s *Server) sweep(own string) {
	names, _ := s.dir.sockets() // what is missed is swept by the next run
	for _, name := range names {
		if name == own {
			continue
		}
		path := s.dir.path(name)
		if info, err := os.Lstat(path); err != nil || time.Since(info.ModTime()).Abs() < newborn {
			continue
		}
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path)
		}
	}
}

func (s *Server) accept() {
	slots := make(chan struct{}, maxClients)
	for {
		conn, err := s.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, and a revocation must still get through
			time.Sleep(50 * time.Millisecond)
			continue
		}
		slots <- struct{}{}
		go func() {
			s.serve(conn)
			<-slots
		}()
	}
}

func (s *Server) serve(conn *net.UnixConn) {
	defer conn.Close()
	var w Waiting
	err := CheckPeer(conn)
	if err == nil {
		_ = conn.SetReadDeadline(time.Now().Add(patience))
		var line []byte
		if line, err = readLine(conn); err == nil {
			err = s.handle(line, &w)
		}
	}
	if !errors.Is(err, net.ErrClosed) {
		r := replyFor(err)
		r.Waiting = w
		_ = conn.SetWriteDeadline(time.Now().Add(patience))
		_ = send(conn, r) // the caller may have gone
	}
}

func (s *Server) handle(line []byte, w *Waiting) error {
	var r request
	if json.Unmarshal(line, &r) != nil && r.Version <= version || r.Version < 1 {
		return errors.New("the request cannot be read")
	}
	older := fault.New("the run was started by an older cordon, which does not know this request").Hint("start the run again")
	strict := json.NewDecoder(bytes.NewReader(line))
	if strict.DisallowUnknownFields(); r.Version > version || strict.Decode(&r) != nil {
		return older
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.handler == nil:
		return net.ErrClosed
	case r.Op == "allow":
		return s.handler.Allow(r.Rule)
	case r.Op == "revoke":
		return s.handler.Revoke(r.Name)
	}
	if known, err := approvals(s.handler, r, w); known {
		return err
	}
	return older
}
