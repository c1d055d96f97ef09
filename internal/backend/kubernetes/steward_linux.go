package kubernetes

import (
	"crypto/ed25519"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/carry"
	"cordon/internal/link"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// steward is a pod's first process. When it returns, the pod ends and its files go.
type steward struct {
	terms
	host   carry.Host
	walls  *walls
	config *tls.Config

	mu    sync.Mutex
	lines map[[16]byte]*link.Link
	met   bool
	alone time.Time // since when it has had no line
}

func runSteward(t terms) error {
	if len(t.Supervisor) != ed25519.PublicKeySize {
		return errors.New("the steward was given no supervisor's key")
	}
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 4))
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, unix.SIGTERM, unix.SIGINT)
	s, err := newSteward(t)
	if err != nil {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	go func() {
		for {
			if conn, err := listener.Accept(); err == nil {
				go s.answer(tls.Server(conn, s.config))
			} else {
				time.Sleep(100 * time.Millisecond) // descriptors or memory may come free
			}
		}
	}()
	for stopping := false; s.wanted(stopping); {
		select {
		case <-stops: // the pod's grace is the supervisor's time to fetch the work
			stopping = true
			s.walls.stop()
		case <-time.After(250 * time.Millisecond):
		}
	}
	return nil
}

func newSteward(t terms) (*steward, error) {
	if err := undumpable(); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	store, err := carry.OpenStore(StoreDir+"/store", 0)
	if err != nil {
		return nil, err
	}
	s := &steward{terms: t, walls: &walls{self: self}, lines: map[[16]byte]*link.Link{}, alone: time.Now()}
	s.host = carry.Host{
		Store: store, Walls: s.walls,
		Machine: view.Host{Self: self, UID: os.Getuid(), GID: os.Getgid(), Environ: os.Environ()},
		// The pod has the limits.
		Admit: func(carry.Asked) (*policy.Policy, error) { return &policy.Policy{Backend: policy.Landlock}, nil },
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err == nil {
		s.config, err = secure(key, &s.Supervisor)
	}
	return s, err
}

// wanted reports whether the pod should go on.
func (s *steward) wanted(stopping bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch alone := time.Since(s.alone); {
	case len(s.lines) > 0:
		return true
	case stopping:
		return false
	case !s.met:
		return alone < s.Wait+s.Lease
	case s.host.Store.Unfetched() > 0:
		return alone < s.Keep
	default:
		return alone < s.Lease
	}
}

// answer serves one connection. The first read checks the caller's key.
func (s *steward) answer(conn *tls.Conn) {
	raw := conn.NetConn()
	defer raw.Close()
	var r request
	if errors.Join(raw.SetDeadline(time.Now().Add(patience)), binary.Read(conn, binary.BigEndian, &r), raw.SetDeadline(time.Time{})) != nil {
		return
	}
	switch r.Kind {
	case wantLine:
		_ = s.line(r.Line).Attach(secured{conn, raw}) // another may follow
	case wantWork:
		_, _ = conn.Write([]byte{byte(min(s.host.Store.Unfetched(), 1))})
	}
}

// line returns the link of that name, and serves it if it is new.
func (s *steward) line(name [16]byte) *link.Link {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.lines[name]; l != nil {
		return l
	}
	l := link.New(s.Lease)
	s.lines[name], s.met = l, true
	go func() {
		_ = s.host.Serve(l) // the supervisor has been told, if it could be
		_ = l.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.lines, name)
		s.alone = time.Now()
	}()
	return l
}
