package carry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel"
	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// Features is the most that a backend can do whose guest is elsewhere.
const Features = backend.Everything &^ (backend.Overlays | backend.WriteThrough | backend.HostSystem)

// Backend is what a backend whose guest is elsewhere can do beside starting one.
// The policy may be that of a command with another backend.
type Backend interface {
	// Reach returns a new stream to a Host with the same Store. It fails with
	// ErrLost if the place has gone for good.
	Reach(p *policy.Policy, place string) (io.ReadWriteCloser, error)
	// Release says that no work waits at the place any more.
	Release(p *policy.Policy, place string) error
}

// Carried is a backend.Guest that embeds a *Guest.
type Carried interface{ Line() *Line }

// Asked is what a supervisor asks of the far side's policy.
type Asked struct{ Limits policy.Limits }

// hello is Asked on its way.
type hello struct {
	Timeout, Memory, Pids, Tmp int64
	CPUs                       float64
}

// Line is the near end of a stream to a Host.
type Line struct {
	link      *mux.Link
	place     string
	unfetched atomic.Bool
	flatDir   string
	birth     string
	throwaway bool

	mu   sync.Mutex
	talk *talk
}

// NewLine takes over a stream, and starts no guest.
func NewLine(stream io.ReadWriteCloser, place string) *Line {
	link := mux.New(stream, mux.Near, greeting)
	return &Line{link: link, place: place, talk: newTalk(link.Fixed(transferChannel))}
}

// Close ends the stream.
func (l *Line) Close() {
	l.link.Fail(mux.ErrEnded)
	select {
	case <-l.link.Closed():
	case <-time.After(15 * time.Second):
	}
}

// Birth differs whenever the far side has made the box anew.
func (l *Line) Birth() string { return l.birth }

// ask returns the answer to a request, and meanwhile gives what is wanted of an
// offer. The caller holds mu.
func (l *Line) ask(m message, o *offer, patience time.Duration) (message, error) {
	err := l.talk.send(m)
	for given := map[want]bool{}; err == nil; {
		switch m, err = l.talk.receive(patience); {
		case err != nil:
		case m.Verb == verbDone:
			return m, m.Trouble.err()
		case m.Verb == verbWant:
			err = l.talk.give(o, m.Wants, given)
		default:
			err = errOutOfTurn
		}
	}
	l.link.Fail(err)
	return message{}, l.link.Err()
}

func (l *Line) call(m message) (message, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ask(m, nil, silence)
}

func (l *Line) open(o opening) error {
	m, err := l.call(message{Verb: verbOpen, Open: &o})
	if err != nil {
		return err
	}
	if quoted := strconv.QuoteToASCII(m.Dir); !isID(m.Birth) || m.Dir != "" && (!path.IsAbs(m.Dir) || len(m.Dir) > 512 || quoted != `"`+path.Clean(m.Dir)+`"`) {
		return errOutOfTurn
	}
	l.flatDir, l.birth = m.Dir, m.Birth
	return nil
}

// Describe has the far side work out the view, and returns what it says of its system.
func (l *Line) Describe(d view.Description) (image view.Image, notice string, err error) {
	m, err := l.call(message{Verb: verbDescribe, View: &d})
	if err != nil {
		return image, "", err
	}
	if m.Image == nil || len(m.Image.Env) > 64 {
		return image, "", errOutOfTurn
	}
	return *m.Image, printable(m.Notice), nil
}

// Guest is a guest that a Host runs.
type Guest struct {
	*tunnel.Guest
	line *Line
}

// Dial takes over a stream whose other end is given to Host.Serve, and returns once
// that has started a guest. place is for Backend.Reach.
func Dial(stream io.ReadWriteCloser, p *policy.Policy, place string) (*Guest, error) {
	line := NewLine(stream, place)
	limits := p.Limits
	asked, err := json.Marshal(hello{int64(limits.Timeout), int64(limits.Memory), int64(limits.Pids), int64(limits.Tmp), float64(limits.CPUs)})
	if err != nil {
		line.Close()
		return nil, err
	}
	g, err := tunnel.DialWith(prompt{line.link.Fixed(tunnelChannel), line.link}, asked)
	if err != nil {
		if cause := line.link.Err(); cause != nil && !errors.Is(cause, mux.ErrEnded) {
			err = fmt.Errorf("the link to the far side failed: %w", cause)
		}
		line.Close()
		return nil, err
	}
	return &Guest{g, line}, nil
}

// prompt is a channel whose writes have left when they return, as the tunnel
// expects of its stream.
type prompt struct {
	*mux.Channel
	link *mux.Link
}

func (p prompt) Write(b []byte) (int, error) {
	defer p.link.Drain()
	return p.Channel.Write(b)
}

// Line implements Carried.
func (g *Guest) Line() *Line { return g.line }

// Unfetched reports whether the far side may have work that has not come back.
func (g *Guest) Unfetched() bool { return g.line.unfetched.Load() }

// Attestation returns what Host.Attest made of the layers.
func (g *Guest) Attestation() ([]byte, error) {
	m, err := g.line.call(message{Verb: verbAttest})
	return m.Data, err
}

// Close ends the guest and the stream.
func (g *Guest) Close() error {
	defer g.line.Close()
	return g.Guest.Close()
}
