package worker

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"cordon/internal/carry"
	"cordon/internal/fault"
	"cordon/internal/link"
	"cordon/internal/text"
	"cordon/internal/wire"
)

// spareLinks is how many links a client may have beyond its boxes, to fetch with.
const spareLinks = 16

// maxEnded bounds the causes that are kept for a client.
const maxEnded = 1024

// tenant is one client's part of the worker. The server's lock covers its maps.
type tenant struct {
	Client
	store *carry.Store
	lines map[string]*line // by token
	// ended says why the worker has ended a link, for a client that comes back to ask.
	ended    map[string]error
	boxes    int
	watching bool // see watchQuota
	// uncounted says that a box has ended since the last count, and over what that found.
	uncounted, over atomic.Bool
}

var errStopping = errors.New("the worker is shutting down")

func (s *server) open(w http.ResponseWriter, r *http.Request, c Client) {
	l := &line{server: s, token: rand.Text(), nonce: r.Header.Get(headerNonce)}
	if r.Header.Get(headerWire) != strconv.Itoa(wire.Version) || l.box.UnmarshalText([]byte(r.Header.Get(headerBox))) != nil || len(l.nonce) > 64 {
		refuse(w, http.StatusBadRequest, fault.New("it runs another version of cordon").Hint(sameVersion))
	} else if err := s.add(l, c); err != nil {
		refuse(w, http.StatusServiceUnavailable, err)
	} else {
		s.attach(w, l)
	}
}

func (s *server) add(l *line, c Client) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tenants[c.Key]
	if t == nil {
		store, err := carry.OpenStore(s.roster.path("stores", c.Key.String()), s.Quota)
		if err != nil {
			return err
		}
		store.MaxProject = s.MaxProject
		t = &tenant{Client: c, store: store, lines: map[string]*line{}, ended: map[string]error{}}
		s.tenants[c.Key] = t
	}
	switch {
	case s.stopping:
		return errStopping
	case len(t.lines) >= s.MaxBoxesPerClient+spareLinks:
		return fault.New("this client has %s open, which is the most", text.Count(len(t.lines), "link")).Hint("try again when a run has ended")
	}
	l.tenant, l.name, l.link = t, c.Name, link.New(s.Lease)
	t.lines[l.token] = l
	s.tasks.Go(l.serve)
	return nil
}

// remove comes when a line's box has stopped, and its link has ended.
func (s *server) remove(l *line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := l.tenant
	if delete(t.lines, l.token); len(t.ended) >= maxEnded {
		clear(t.ended)
	}
	if err := l.link.Err(); err != nil {
		t.ended[l.token] = err
	}
}

// resume looks only among the caller's own links.
func (s *server) resume(w http.ResponseWriter, r *http.Request, c Client) {
	token := r.Header.Get(headerToken)
	var l *line
	var why error
	s.mu.Lock()
	if t := s.tenants[c.Key]; t != nil {
		l, why = t.lines[token], t.ended[token]
	}
	s.mu.Unlock()
	if l != nil {
		if why = l.link.Err(); why == nil {
			s.attach(w, l)
			return
		}
	}
	if why == nil {
		why = errors.New("the worker has restarted, or no longer knows this link")
	}
	refuse(w, http.StatusGone, fmt.Errorf("the box has stopped: %w", why))
}

func (s *server) attach(w http.ResponseWriter, l *line) {
	// The answer comes after the take-over, or package http might read the client's hello.
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	// A line has one connection, or its client could leave any number waiting for a hello.
	if before := l.conn.Swap(&conn); before != nil {
		go (*before).Close() //nolint:errcheck // TLS may wait to say goodbye
	}
	response := http.Response{StatusCode: http.StatusSwitchingProtocols, ProtoMajor: 1, ProtoMinor: 1, Header: w.Header().Clone()}
	answer(response.Header, s.reply(l.token))
	response.Header.Set("Connection", "Upgrade")
	response.Header.Set("Upgrade", upgrade)
	var head bytes.Buffer
	_ = response.Write(&head)
	_, _ = head.WriteTo(conn) // if that fails, so does the link's first read
	go l.link.Attach(conn)    //nolint:errcheck // the link outlives it, and has its own error
}

// linesOf returns the lines of the tenants that pass a test, which runs without the lock.
func (s *server) linesOf(test func(*tenant) bool) (lines []*line) {
	all := map[*tenant][]*line{}
	s.mu.Lock()
	for _, t := range s.tenants {
		for _, l := range t.lines {
			all[t] = append(all[t], l)
		}
	}
	s.mu.Unlock()
	for t, own := range all {
		if test(t) {
			lines = append(lines, own...)
		}
	}
	return lines
}

func (s *server) stop() {
	s.mu.Lock()
	s.stopping = true
	s.mu.Unlock()
	lines := s.linesOf(func(*tenant) bool { return true })
	for _, l := range lines {
		l.link.Abort(errStopping)
	}
	s.tasks.Wait()
	if len(lines) > 0 {
		time.Sleep(time.Second) // in which their clients call again, and learn why
	}
}

// takeSlot counts a box in. A worker keeps no queue.
func (s *server) takeSlot(t *tenant) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.boxes >= s.MaxBoxes:
		return fault.New("the worker is full: it runs %s at once, and queues none", text.Count(s.MaxBoxes, "box")).Hint("try again when a run has ended, or use another worker")
	case t.boxes >= s.MaxBoxesPerClient:
		return fault.New("the worker runs %s at once for each client, and queues none", text.Count(s.MaxBoxesPerClient, "box")).Hint("try again when one of your runs has ended, or use another worker")
	}
	s.boxes, t.boxes = s.boxes+1, t.boxes+1
	return nil
}

func (s *server) freeSlot(t *tenant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.boxes, t.boxes = s.boxes-1, t.boxes-1
}
