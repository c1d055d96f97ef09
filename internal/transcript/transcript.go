// Package transcript keeps a bounded part of a command's output, for a model to read.
package transcript

import (
	"fmt"
	"sync"
	"unicode/utf8"

	"cordon/internal/text"
)

const (
	// A result shows at most headBytes and tailBytes of a command's output.
	headBytes = 8 << 10
	tailBytes = 16 << 10
	pageBytes = headBytes + tailBytes
	// keptBytes is how much of the end can be read, beside the head.
	keptBytes = 1 << 20
)

// Buffer holds the start and the end of a stream. Offsets count its bytes
// as they were written, and what it shows of them is inert UTF-8.
type Buffer struct {
	mu    sync.Mutex
	head  []byte
	ring  []byte // byte n of the stream is at n % keptBytes
	total int64
	grown chan struct{} // closed by the next write
}

// Write implements io.Writer. It never fails.
func (t *Buffer) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.head = append(t.head, p[:min(len(p), headBytes-len(t.head))]...)
	for rest := p; len(rest) > 0; {
		n := min(len(rest), keptBytes-len(t.ring))
		if n > 0 {
			t.ring = append(t.ring, rest[:n]...)
		} else {
			n = copy(t.ring[t.total%keptBytes:], rest)
		}
		rest, t.total = rest[n:], t.total+int64(n)
	}
	if t.grown != nil && len(p) > 0 {
		close(t.grown)
		t.grown = nil
	}
	return len(p), nil
}

// Size is how much has been written.
func (t *Buffer) Size() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.total
}

// Past returns a channel that is closed once there is a byte at offset, which
// must not be past the end.
func (t *Buffer) Past(offset int64) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.total > offset {
		already := make(chan struct{})
		close(already)
		return already
	}
	if t.grown == nil {
		t.grown = make(chan struct{})
	}
	return t.grown
}

// between returns bytes that are still in the ring.
func (t *Buffer) between(from, to int64) []byte {
	data := make([]byte, to-from)
	if from < to {
		n := copy(data, t.ring[from%keptBytes:])
		copy(data[n:], t.ring)
	}
	return data
}

// Ends shows all of a short stream, and both ends of a long one. more says how
// to get at what lies between.
func (t *Buffer) Ends(more func(from int64) string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.total <= pageBytes {
		return inert(t.ring)
	}
	head, tail := wholeEnd(t.head), wholeStart(t.between(t.total-tailBytes, t.total))
	cut := t.total - int64(len(head)+len(tail))
	return fmt.Sprintf("%s\n[cordon: %d of %d bytes are cut here; %s]\n%s", inert(head), cut, t.total, more(int64(len(head))), inert(tail))
}

// Page shows what follows an offset, and returns where the next page starts.
func (t *Buffer) Page(from int64) (page string, next, size int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if oldest := t.total - int64(len(t.ring)); from < oldest {
		if head := wholeEnd(t.head); from < int64(len(head)) {
			return inert(head[from:]), int64(len(head)), t.total
		}
		oldest += utf8.UTFMax - int64(len(wholeStart(t.between(oldest, oldest+utf8.UTFMax))))
		page, from = fmt.Sprintf("[cordon: bytes %d to %d are no longer kept]\n", from, oldest), oldest
	}
	data := t.between(from, min(from+pageBytes, t.total))
	if from+pageBytes < t.total {
		data = wholeEnd(data)
	}
	return page + inert(data), from + int64(len(data)), t.total
}

func inert(data []byte) string { return text.EscapeLines(string(data)) }

// wholeEnd drops a character that a cut has left unfinished.
func wholeEnd(data []byte) []byte {
	for i := len(data) - 1; i >= 0 && i > len(data)-utf8.UTFMax; i-- {
		if utf8.RuneStart(data[i]) && !utf8.FullRune(data[i:]) {
			return data[:i]
		}
	}
	return data
}

// wholeStart drops the rest of a character that began before a cut.
func wholeStart(data []byte) []byte {
	for n := 1; n < utf8.UTFMax && len(data) > 0 && !utf8.RuneStart(data[0]); n++ {
		data = data[1:]
	}
	return data
}
