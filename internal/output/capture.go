// Package output keeps the end of what each run wrote, redacted.
//
// While a run goes on, a Capture only copies bytes into a ring in memory, so
// its cost does not depend on what they are. Redaction comes once, at the end,
// over the tail and a long lead before it. Nothing reaches the disk unredacted.
package output

import (
	"io"
	"sync"
)

const (
	// Limit is the most that is kept of one stream.
	Limit = 64 << 10
	// window is the tail and its lead. The lead is redacted and dropped: it lets
	// a secret that lies across the cut be seen whole.
	window = 512 << 10
)

// Stream is one way out of a run. Each has its own tail, since a write to one
// could otherwise land in the middle of a secret on another.
type Stream int

// The streams.
const (
	Terminal Stream = iota
	Stdout
	Stderr
	streams
)

func (s Stream) String() string { return [...]string{"terminal", "stdout", "stderr"}[s] }

// Capture holds the last bytes of each stream. Its zero value is ready, and
// allocates nothing until there is output.
type Capture struct {
	mu    sync.Mutex
	rings [streams]ring
}

type ring struct {
	data  []byte // byte n of the stream is at n % window
	total int64
}

// Add takes in what a run wrote.
func (c *Capture) Add(s Stream, p []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for r := &c.rings[s]; len(p) > 0; {
		n := min(len(p), window-len(r.data))
		if n > 0 {
			r.data = append(r.data, p[:n]...)
		} else {
			n = copy(r.data[r.total%window:], p)
		}
		p, r.total = p[n:], r.total+int64(n)
	}
}

// Tee returns a writer that takes in what it passes on to w. A nil Capture
// takes in nothing.
func (c *Capture) Tee(s Stream, w io.Writer) io.Writer {
	if c == nil {
		return w
	}
	return tee{c, s, w}
}

type tee struct {
	capture *Capture
	stream  Stream
	to      io.Writer
}

func (t tee) Write(p []byte) (int, error) {
	t.capture.Add(t.stream, p)
	return t.to.Write(p)
}

// Raw is the end of a stream before redaction. It may go to the process that
// holds the vault, and nowhere else.
type Raw struct {
	Stream Stream
	Total  int64
	Data   string
}

// Raw returns the streams that have had any output.
func (c *Capture) Raw() (all []Raw) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s, r := range c.rings {
		if at := r.total % window; r.total > 0 {
			all = append(all, Raw{Stream(s), r.total, string(r.data[at:]) + string(r.data[:at])})
		}
	}
	return all
}
