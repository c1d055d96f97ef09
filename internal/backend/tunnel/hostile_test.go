//go:build unix

package tunnel

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/wire"
)

// liar is a far side that a test speaks for. It answers no call but the first.
type liar struct {
	link *mux.Link
	talk[envelope, envelope]
	session *backend.Session
}

// newLiar gives the near side all the time it needs, but where a test shortens it.
func newLiar(t *testing.T, shorten func(*patience)) *liar {
	near, far := net.Pipe()
	l := &liar{link: mux.New(far, mux.Far, greeting())}
	l.talk = newTalk[envelope, envelope](l.link.Fixed(messageChannel))
	go func() {
		calls := newTalk[reply, call](l.link.Fixed(callChannel))
		c, _ := calls.receive()
		_ = calls.send(reply{ID: c.ID})
	}()
	p := usualPatience()
	if shorten != nil {
		shorten(&p)
	}
	g, err := dial(near, nil, p)
	if err != nil {
		t.Fatal(err)
	}
	l.session = &backend.Session{Guest: g}
	t.Cleanup(func() { l.link.Fail(mux.ErrEnded); _ = g.Close() })
	return l
}

// answer replies to the next message.
func (l *liar) answer(e envelope) {
	go func() {
		asked, _ := l.receive()
		e.Message.Run = asked.Message.Run
		_ = l.send(e)
	}()
}

func (l *liar) setUp(e envelope) (backend.Built, error) {
	if e.Message.Failed == nil {
		e.Message.Ready = &wire.Ready{}
	}
	l.answer(e)
	return l.session.SetUp(wire.Setup{})
}

func (l *liar) channel() []int64 {
	c, _ := l.link.Open()
	return []int64{c.ID()}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestWhatAStewardSaysOfItsBoxIsBoundedAndSafeToPrint(t *testing.T) {
	const screen = "\x1b[2J"
	for name, e := range map[string]envelope{
		"many layers":   {Layers: make([]layer, maxLayers+1)},
		"long name":     {Layers: []layer{{strings.Repeat("a", 1<<20), backend.Enforced}}},
		"odd name":      {Layers: []layer{{"a" + screen + "a", backend.Enforced}}},
		"odd state":     {Layers: []layer{{"seccomp", screen}}},
		"long trouble":  {Trouble: &trouble{Text: strings.Repeat(screen, 1<<18)}},
		"odd failure":   {Message: wire.Message{Failed: &wire.Failed{Cause: screen}}},
		"extra sockets": {Channels: []int64{2}},
	} {
		if _, err := newLiar(t, nil).setUp(e); err == nil || len(err.Error()) > 32<<10 || strings.Contains(err.Error(), screen) {
			t.Errorf("%s: %.80q", name, err)
		}
	}
}

func TestAFarSideGetsNothingThatWasNotAskedFor(t *testing.T) {
	for name, lie := range map[string]func(*liar) envelope{
		"terminal": func(l *liar) envelope {
			return envelope{Message: wire.Message{Run: 1, Terminal: &wire.Terminal{}}, Channels: l.channel()}
		},
		"more sockets": func(l *liar) envelope {
			return envelope{Message: wire.Message{Ready: &wire.Ready{}}, Channels: l.channel()}
		},
		"the channel of calls": func(*liar) envelope {
			return envelope{Message: wire.Message{Connection: &wire.Connection{}}, Channels: []int64{callChannel}}
		},
	} {
		l := newLiar(t, nil)
		must(l.setUp(envelope{}))(t)
		run := l.session.NewRun()
		_ = l.send(lie(l))
		if _, err := run.Wait(nil); err == nil || errors.Is(err, backend.ErrGuestGone) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAListenerNeedsNoResolverAndHasNoSocket(t *testing.T) {
	l := newLiar(t, nil)
	far, conn := must(l.link.Open())(t), must(l.link.Open())(t)
	l.answer(envelope{Message: wire.Message{Ready: &wire.Ready{}}, Channels: []int64{far.ID()}})
	sockets := must(l.session.SetUp(wire.Setup{Listen: []string{"127.0.0.1:80"}}))(t).Sockets
	defer sockets.Close()
	id := binary.LittleEndian.AppendUint32(nil, uint32(conn.ID()))
	_, _ = far.Write(id)
	if _, isSocket := must(sockets.Listeners[0].Accept())(t).(syscall.Conn); isSocket || sockets.Resolver != nil {
		t.Error("there is a socket on this side")
	}
	_, _ = far.Write(id) // the same connection again
	if _, err := l.session.NewRun().Wait(nil); !strings.Contains(err.Error(), "broke the protocol") {
		t.Error(err)
	}
}

func TestAHashMustLookLikeOne(t *testing.T) {
	l := newLiar(t, nil)
	must(l.setUp(envelope{}))(t)
	l.answer(envelope{Message: wire.Message{Found: &wire.Found{}}, SHA256: "a" + strings.Repeat("\n", 62) + "a"})
	run := l.session.NewRun()
	if _, _, err := run.Find(wire.Find{}); err != nil || run.FoundSHA256 != "" {
		t.Errorf("%q, %v", run.FoundSHA256, err)
	}
}

func TestAMuteFarSideHoldsUpNothingForEver(t *testing.T) {
	for name, wait := range map[string]func(*backend.Session){
		"Kill":        (*backend.Session).Kill,
		"Close":       func(s *backend.Session) { _ = s.Close() },
		"Pause":       func(s *backend.Session) { _, _, _ = s.Pause() },
		"MemoryKills": func(s *backend.Session) { s.MemoryKills() },
		"Signal": func(s *backend.Session) {
			for run, i := s.NewRun(), 0; i < 10_000; i++ { // more than the window holds
				run.Signal(syscall.SIGTERM, wire.Offspring)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLiar(t, func(p *patience) { p.answer = 20 * time.Millisecond })
			must(l.setUp(envelope{}))(t)
			wait(l.session)
			if _, err := l.session.NewRun().Wait(nil); err == nil || !strings.Contains(err.Error(), "has not answered") {
				t.Error(err)
			}
		})
	}
	near, far := net.Pipe()
	if _, err := dial(near, nil, patience{work: time.Millisecond, answer: time.Minute}); err == nil {
		t.Error("there was no steward")
	}
	if _, err := io.ReadAll(far); err != nil {
		t.Errorf("the stream was not closed: %v", err)
	}
}

func FuzzMessages(f *testing.F) {
	for _, m := range []wire.Message{
		{Run: 1, Exited: &wire.Exited{}}, {Run: 1, Terminal: &wire.Terminal{}}, {Ready: &wire.Ready{}},
		{Connection: &wire.Connection{Address: "192.0.2.1:80"}}, {Dialed: &wire.Dialed{ID: 1}},
	} {
		var sample bytes.Buffer
		_ = newTalk[envelope, envelope](&sample).send(envelope{Message: m, Channels: []int64{mux.Fixed}})
		f.Add(sample.Bytes())
	}
	f.Fuzz(func(t *testing.T, said []byte) {
		l := newLiar(t, nil)
		must(l.setUp(envelope{}))(t)
		l.session.NewRun()
		l.channel()
		go func() {
			messages := l.link.Fixed(messageChannel)
			_, _ = messages.Write(said)
			_ = messages.CloseWrite()
		}()
		select {
		case <-l.session.Gone():
		case <-time.After(time.Minute):
			t.Fatal("the session has outlived its stream")
		}
	})
}

func TestAnExitIsHeardThoughTheOutputIsNeverFlushed(t *testing.T) {
	l := newLiar(t, func(p *patience) { p.flush, p.stall = 20*time.Millisecond, 20*time.Millisecond })
	must(l.setUp(envelope{}))(t)
	r, w, _ := os.Pipe()
	defer wire.CloseAll([]*os.File{r, w})
	run := l.session.NewRun()
	l.answer(envelope{Message: wire.Message{Started: &wire.Started{}}})
	if err := run.Spawn(wire.Spawn{OnTerminal: [3]bool{true}}, []*os.File{w, w}); err != nil {
		t.Fatal(err)
	}
	for range 1000 {
		_ = l.send(envelope{Message: wire.Message{Run: run.Number, Stopped: &wire.Stopped{}}})
	}
	_ = l.send(envelope{Message: wire.Message{Run: run.Number, Exited: &wire.Exited{Code: 3}}})
	run.Signal(syscall.SIGTERM, wire.Offspring)
	if exited := must(run.Wait(func(syscall.Signal) {}))(t); exited.Code != 3 {
		t.Error(exited)
	}
}
