package worker

import (
	"context"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
	"cordon/internal/offlimits"
	"cordon/internal/wire"
)

// server is a running worker.
type server struct {
	Config
	roster Roster
	id     identity
	tasks  sync.WaitGroup

	mu       sync.Mutex
	tenants  map[Key]*tenant
	boxes    int
	stopping bool
}

// Serve calls ready once it listens. When ctx ends it stops every box, whose work stays.
func Serve(ctx context.Context, c Config, ready func(netip.AddrPort, Key)) (err error) {
	s := &server{Config: c, roster: RosterIn(c.Host.State), tenants: map[Key]*tenant{}}
	if c.PlainHTTP {
		if err := checkPlain(c.Address.String()); err != nil {
			return err
		}
	}
	if s.id, err = makeIdentity(string(s.roster)); err != nil {
		return err
	}
	lock, err := os.OpenFile(s.roster.path("lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return fault.New("a worker already runs on %s: %w", s.roster, err).Hint("end that one, or give this one another XDG_STATE_HOME")
	}
	listener, err := s.listen()
	if err != nil {
		return err
	}
	web := &http.Server{
		Handler: s, MaxHeaderBytes: maxHeaders, ReadTimeout: handshakeWithin, WriteTimeout: handshakeWithin,
		ErrorLog:    log.New(io.Discard, "", 0), // or any stranger could fill the log
		ConnContext: withVisitor,
	}
	defer web.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(web.Serve(listener)) }()
	s.tasks.Go(func() { s.watchRoster(ctx) })
	go s.sweep(ctx)
	ready(listener.Addr().(*net.TCPAddr).AddrPort(), s.id.key())

	<-ctx.Done()
	s.stop()
	if err, ok := errors.AsType[*net.OpError](context.Cause(ctx)); ok {
		return err
	}
	return nil
}

func (s *server) listen() (net.Listener, error) {
	config, err := s.id.tls()
	if err != nil {
		return nil, err
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		_, err := keyOf(state)
		return err
	}
	listener, err := offlimits.Listen(s.Address)
	if err != nil {
		return nil, fault.New("cannot listen on %s: %w", s.Address, err).Hint("choose another address or port with --listen")
	}
	if listener = (&porch{Listener: listener}); s.PlainHTTP {
		return listener, nil
	}
	return tls.NewListener(listener, config), nil
}

type visitorKey struct{}

func withVisitor(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, visitorKey{}, conn)
}

// identify returns the key that the caller has proved to be its own.
func (s *server) identify(r *http.Request, v *visitor) (Key, error) {
	if r.TLS != nil {
		return keyOf(*r.TLS)
	}
	if key, ok := s.id.signedIn(r, v); ok {
		return key, nil
	}
	return Key{}, errNotPaired()
}

func errNotPaired() error {
	return fault.New("this client is not paired, or has been revoked").Hint(howToPair)
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Connection", "close")
	// A page can send a POST to any port, but not without saying where it is from.
	if r.Method != http.MethodPost || r.ContentLength != 0 || r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Mode") != "" {
		refuse(w, http.StatusForbidden, errors.New("a worker serves only cordon"))
		return
	}
	v := r.Context().Value(visitorKey{}).(*visitor)
	if s.PlainHTTP && r.URL.Path == routeChallenge && v.challenge == "" {
		w.Header().Del("Connection")
		s.id.challenge(w, r, v)
		return
	}
	key, err := s.identify(r, v)
	if err == nil && r.URL.Path == routePair {
		s.pair(w, r, v, key)
		return
	}
	var client Client
	if err == nil {
		client, err = s.roster.client(key)
	}
	if err != nil {
		refuse(w, http.StatusForbidden, errNotPaired())
		return
	}
	v.welcome()
	switch r.URL.Path {
	case routeStatus:
		answer(w.Header(), s.reply(""))
	case routeOpen:
		s.open(w, r, client)
	case routeResume:
		s.resume(w, r, client)
	default:
		refuse(w, http.StatusNotFound, fault.New("it runs another version of cordon").Hint(sameVersion))
	}
}

func (s *server) pair(w http.ResponseWriter, r *http.Request, v *visitor, key Key) {
	secret, _ := hex.DecodeString(r.Header.Get(headerSecret))
	var client Client
	var err error
	switch tried := v.tryCode(func() bool { client, err = s.roster.redeem(secret, key); return err == nil }); {
	case !tried:
		refuse(w, http.StatusTooManyRequests, fault.New("too many codes from this address have failed").Hint("try again in a minute"))
	case err != nil:
		s.Log("a pairing from %s failed: %v", v.RemoteAddr(), err)
		refuse(w, http.StatusForbidden, fault.New("%w", errNoInvitation).Hint("run `cordon worker invite` on the worker for a new one"))
	default:
		v.welcome()
		s.Log("%s has paired from %s, with key %s", client.Name, v.RemoteAddr(), key)
		answer(w.Header(), s.reply(""))
	}
}

func (s *server) reply(token string) Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Reply{Backend: s.Policy.Backend, Boxes: s.boxes, MaxBoxes: s.MaxBoxes, Wire: wire.Version, Token: token}
}
