package mux

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func frame(kind byte, id, value uint32) []byte {
	b := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32([]byte{kind}, id), value)
	if kind == frameData && value <= maxData {
		b = append(b, make([]byte, value)...)
	}
	return b
}

// heard returns the near end once it has handled a script.
func heard(script []byte) *Link {
	l := New(pipes{io.NopCloser(bytes.NewReader(script)), io.Discard}, Near, hello)
	<-l.Done()
	return l
}

func brokenScripts() map[string][]byte {
	var flood []byte
	for i := range uint32(MaxChannels) {
		flood = append(flood, frame(frameOpen, Fixed+2*i, 0)...)
	}
	open := frame(frameOpen, 2, 0)
	return map[string][]byte{
		"opens too many":     flood,
		"out of turn":        frame(frameOpen, 3, 0),
		"stream out of turn": slices.Concat(open, open),
		"is not open":        frame(frameData, 2, 1),
		"that is not open":   slices.Concat(open, frame(frameClose, 2, 0), frame(frameData, 2, 1)),
		"wrong length":       frame(frameData, 0, 1<<31),
		"more than":          slices.Concat(frame(frameData, 0, minWindow), frame(frameData, 0, 1)),
		"more than it may":   slices.Concat(frame(frameEnd, 0, 0), frame(frameData, 0, 1)),
		"too large a window": frame(frameCredit, 0, 1<<32-1),
		"no known kind":      frame(99, 0, 0),
	}
}

func TestABrokenRuleEndsTheLink(t *testing.T) {
	for want, script := range brokenScripts() {
		if err := heard(append([]byte(hello), script...)).Err(); !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if err := heard([]byte("Error: \x1b[2Jno image")).Err(); !strings.Contains(err.Error(), `"Error: \x1b[2Jno image"`) {
		t.Errorf("another program's words gave %v", err)
	}
}

func TestAnEndThatNeverReadsHoldsUpNoCall(t *testing.T) {
	ours, theirs := net.Pipe()
	l := New(ours, Near, hello)
	c := l.Fixed(0)
	_ = c.SetWriteDeadline(time.Now().Add(10 * time.Millisecond))
	if _, err := c.Write(make([]byte, 2*minWindow)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal(err)
	}
	_, _ = theirs.Write([]byte(hello))
	for i := 0; l.Err() == nil; i++ {
		if _ = c.CloseRead(); i > maxQueue {
			t.Fatal("the queue has no bound")
		}
	}
	if !strings.Contains(l.Err().Error(), "stopped reading") {
		t.Error(l.Err())
	}
}

func TestDrainWaitsForTheStream(t *testing.T) {
	ours, theirs := net.Pipe()
	l := New(ours, Near, hello)
	defer l.Fail(ErrEnded)
	_, _ = l.Fixed(0).Write([]byte{0})
	go func() { l.Drain(); l.Fail(ErrEnded) }()
	if got, _ := io.ReadAll(theirs); !bytes.Equal(got, append([]byte(hello), frame(frameData, 0, 1)...)) {
		t.Errorf("%q was written", got)
	}
}

func FuzzFrames(f *testing.F) {
	for _, script := range brokenScripts() {
		f.Add(script[:min(len(script), 200)])
	}
	f.Add(slices.Concat(frame(frameOpen, 2, 0), frame(frameData, 2, 5), frame(frameFlush, 2, 1), frame(frameFlushed, 2, 1), frame(frameStop, 2, 0)))
	f.Fuzz(func(t *testing.T, script []byte) {
		l := heard(append([]byte(hello), script...))
		if len(l.channels) > MaxChannels+1 {
			t.Fatalf("%d channels", len(l.channels))
		}
		total := 0
		for _, c := range l.channels {
			got, _ := io.ReadAll(c) // which must end
			if total += len(got); len(got) > minWindow || total > len(script) || c.credit > maxWindow {
				t.Fatalf("a channel holds %d bytes and may send %d", len(got), c.credit)
			}
		}
	})
}
