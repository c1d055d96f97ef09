// Package tunnel is a backend.Guest over one plain, ordered stream of bytes.
//
// The far side, the steward, calls Serve for a guest that it holds. The near
// side, the supervisor, calls Dial. Each file that package wire would attach to
// a message stays on its own side, and its bytes travel in a channel of package
// mux:
//
//	a pipe of Spawn       a new pipe on the far side
//	a terminal's master   a socket on the near side, which speaks package farterm
//	a connection          a net.Conn in memory
//	a listener, resolver  a net.Listener or net.PacketConn in memory
//	Find's executable     only its SHA-256, which is the steward's word
//	Refresh's directory   cannot travel, so Refresh is refused
//
// The near side takes all that it hears as hostile, the steward's words too. No
// socket of it has a name, so no other process of the host can reach one.
package tunnel

import (
	"errors"
	"io"
	"strconv"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/text"
	"cordon/internal/wire"
)

// version changes with the frames of mux and farterm, and the types below.
const version = 1

func greeting() string {
	return "cordon tunnel " + strconv.Itoa(version) + "." + strconv.Itoa(wire.Version) + "\n"
}

// The fixed channels. Calls have their own, so that Kill waits for no message.
const (
	messageChannel = iota // of envelopes
	callChannel           // of calls one way and replies the other
)

// envelope is a message, with what stands for its files.
type envelope struct {
	Message  wire.Message
	Channels []int64
	SHA256   string   // with Found
	Layers   []layer  // with Ready: what Measure said
	Trouble  *trouble // with Ready, if Measure failed; with Setup's Failed, from Explain
}

type layer struct{ Name, State string }

type verb int

const (
	callStart verb = iota + 1 // the first call, and only that
	callKill
	callPause
	callResume
	callMemoryKills
	callRestore
	callClose
)

// call is a request to the steward itself.
type call struct {
	ID     int64
	Verb   verb
	Hello  []byte       // of callStart
	Pause  int64        // of callResume: the ID of the callPause
	Mounts []wire.Mount // of callRestore
}

type reply struct {
	ID       int64
	Trouble  *trouble
	Count    int // of processes paused or, also after callKill, killed for memory
	Restored *wire.Restored
}

// datagram is a query to the resolver, or its answer.
type datagram struct {
	Client string
	Data   []byte
}

// backlog is how many connections a listener's far side accepts ahead.
const backlog = 32

// trouble is an error of the far side.
type trouble struct {
	Text, Hint string
	Usage      bool
	Failed     *wire.Failed // if it wraps one
}

func troubleOf(err error) *trouble {
	if err == nil {
		return nil
	}
	failed, _ := errors.AsType[*wire.Failed](err)
	return &trouble{err.Error(), fault.HintOf(err), fault.IsUsage(err), failed}
}

// err makes it an error that is safe to print.
func (t *trouble) err() error {
	if t == nil {
		return nil
	}
	build := fault.New
	if t.Usage {
		build = fault.Usage
	}
	return build("%w", farError{printable(t.Text), t.Failed}).Hint("%s", printable(t.Hint))
}

type farError struct {
	text   string
	failed *wire.Failed
}

func (e farError) Error() string { return e.text }

func (e farError) Unwrap() error {
	if e.failed == nil {
		return nil
	}
	return e.failed
}

func printable(s string) string {
	const most = 4096
	return text.EscapeLines(strings.ToValidUTF8(s[:min(len(s), most)], "?"))
}

// talk sends messages of type S over a channel, and receives those of type R.
type talk[S, R any] struct {
	out *wire.Channel[S]
	in  *wire.Channel[R]
}

func newTalk[S, R any](over io.ReadWriter) talk[S, R] {
	plain := wire.Plain{ReadWriter: over}
	return talk[S, R]{wire.NewChannel[S](plain), wire.NewChannel[R](plain)}
}

func (t talk[S, R]) send(m S) error { return t.out.Send(m) }

func (t talk[S, R]) receive() (R, error) {
	m, _, err := t.in.Receive()
	return m, err
}
