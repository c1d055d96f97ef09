package console

import (
	"io"
	"os"
	"sync"
)

// input relays a stdin that is not a terminal. On Linux, from a file or a pipe, it
// takes only what the command has read, so that the rest is still there for the next
// program, as in `while read f; do cordon run ...; done < list`.
type input struct {
	from   io.Reader
	boxEnd *os.File
	ours   *os.File
	stop   *stopper

	// peek offers the box the next bytes without taking them from the source,
	// and take then takes n of them.
	peek func() (int, error)
	take func(n int)

	offering sync.Mutex // held while bytes are offered and not yet taken
}

func newInput(from io.Reader) (*input, error) {
	boxEnd, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	stop, err := newStopper()
	if err != nil {
		return nil, err
	}
	in := &input{from: from, boxEnd: boxEnd, ours: ours, stop: stop}
	if f, ok := from.(*os.File); ok {
		in.chooseWay(f)
	}
	return in, nil
}

func (in *input) relay() {
	defer in.ours.Close()
	if in.from == nil {
		return
	}
	if in.peek != nil && !in.relayExactly() {
		return
	}
	_, _ = io.Copy(in.ours, in.from)
}

func (in *input) close() {
	in.stop.stop()
	in.offering.Lock()
	defer in.offering.Unlock()
	_ = in.ours.Close()
	in.stop.close()
}
