package carry

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/link"
	"cordon/internal/text"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// greeting changes with the types below, and with the encoding of a node.
const greeting = "cordon carry 1\n"

// The channels of the link.
const (
	transferChannel = iota
	tunnelChannel
)

const (
	chunk    = 64 << 10
	maxWants = 8192
	// silence is how long either side waits for the other in mid-transfer.
	silence = 2 * time.Minute
	// labour is how long the far side may take to look through a tree or write one.
	labour = 30 * time.Minute
)

// The near side asks, and the far side answers with verbDone.
type verb int

const (
	verbDone     verb = iota
	verbWant          // either side, which then reads each content in chunks
	verbOpen          // Open -> Birth, Dir
	verbPush          // Push; the far side wants
	verbDescribe      // View -> Image, Notice
	verbLook          // Roots, as they were pushed -> Roots, Skipped; then the near side wants
	verbFetched       // the near side has all that it was shown
	verbAttest        // -> Data
	verbDrop          // Purge; remove the box
)

type message struct {
	Verb    verb
	Trouble *trouble

	Wants   []want
	Open    *opening
	Push    *push
	View    *view.Description
	Image   *view.Image
	Roots   []hash
	Birth   string
	Dir     string // of a box with a flat view
	Notice  string
	Skipped []skip
	Data    []byte
	Purge   bool
}

type opening struct {
	ID        string
	Throwaway bool
	// Existing says that the box is not to be made.
	Existing bool
}

type push struct {
	Project  string // tells one project's bases from another's
	Roots    []hash // of the layers
	Seed     hash   // is laid over the home
	SeedOnly bool
	Ignoring Ignoring
	Copy     bool // use no overlay
	Clean    bool // remove what is ignored
	Writable bool
}

// want asks for a content from an offset on, or with no size for a node.
type want struct {
	Hash         hash
	Size, Offset int64
}

type skip struct{ Path, Why string }

// trouble is an error of the far side.
type trouble struct {
	Text, Hint     string
	Lost, Mismatch bool
}

// ErrLost says that the far side no longer has a box, and never will again.
var ErrLost = errors.New("the far side no longer has the box")

var errOutOfTurn = errors.New("the other side of the transfer spoke out of turn")

func troubleOf(err error) *trouble {
	if err == nil {
		return nil
	}
	return &trouble{err.Error(), fault.HintOf(err), errors.Is(err, ErrLost), errors.Is(err, errMismatch)}
}

func (t *trouble) err() error {
	switch {
	case t == nil:
		return nil
	case t.Lost:
		return ErrLost
	case t.Mismatch:
		return errMismatch
	}
	return fault.New("the far side says: %s", printable(t.Text)).Hint("%s", printable(t.Hint))
}

func printable(s string) string {
	return text.EscapeLines(strings.ToValidUTF8(s[:min(len(s), 1024)], "?"))
}

// talk is the transfer channel. One goroutine uses it at a time.
type talk struct {
	conn     net.Conn
	in       *bufio.Reader
	out      *bufio.Writer
	messages *wire.Channel[message]
	patience time.Duration // for each read; zero is for ever
}

func newTalk(conn net.Conn) *talk {
	t := &talk{conn: conn}
	t.in, t.out = bufio.NewReader(timed{t}), bufio.NewWriter(timed{t})
	t.messages = wire.NewChannel[message](wire.Plain{ReadWriter: bufio.NewReadWriter(t.in, t.out)})
	return t
}

type timed struct{ *talk }

func (t timed) Read(p []byte) (int, error) {
	var deadline time.Time
	if t.patience != 0 {
		deadline = time.Now().Add(t.patience + link.LeaseOf(t.conn))
	}
	_ = t.conn.SetReadDeadline(deadline)
	n, err := t.conn.Read(p)
	return n, broken(err)
}

func (t timed) Write(p []byte) (int, error) {
	_ = t.conn.SetWriteDeadline(time.Now().Add(silence + link.LeaseOf(t.conn)))
	n, err := t.conn.Write(p)
	return n, broken(err)
}

// broken keeps the end of the link from passing for the end of a content.
func broken(err error) error {
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return mux.ErrEnded
}

func (t *talk) send(m message) error {
	if err := t.messages.Send(m); err != nil {
		return err
	}
	return t.out.Flush()
}

func (t *talk) receive(patience time.Duration) (message, error) {
	t.patience = patience
	m, _, err := t.messages.Receive()
	t.patience = silence
	return m, err
}

// give sends what is wanted of an offer, each thing once. What it cannot read it
// cuts short, which the other side takes for a mismatch.
func (t *talk) give(o *offer, wants []want, given map[want]bool) error {
	buffer := make([]byte, chunk)
	if o == nil || len(wants) == 0 {
		return errOutOfTurn
	}
	for _, w := range wants {
		once := want{Hash: w.Hash, Size: min(max(w.Size, 0), 1)}
		if given[once] || !w.Hash.valid() || w.Offset < 0 {
			return errOutOfTurn
		}
		given[once] = true
		content := o.open(w)
		if content == nil {
			return errOutOfTurn
		}
		from := io.NewSectionReader(content, w.Offset, max(content.Size-w.Offset, 0))
		for n := 1; n > 0; {
			n, _ = io.ReadFull(from, buffer)
			_, _ = t.out.Write(binary.AppendUvarint(t.out.AvailableBuffer(), uint64(n))) //nolint:gosec // never negative
			if _, err := t.out.Write(buffer[:n]); err != nil {
				content.Close()
				return err
			}
		}
		content.Close()
	}
	return t.out.Flush()
}

// open returns nil for what is not on offer.
func (o *offer) open(w want) (content *fsx.Content) {
	if w.Size == 0 {
		node, err := o.raw(w.Hash)
		if err != nil {
			return nil
		}
		return fsx.Bytes(node)
	}
	s, ok := o.files[w.Hash]
	switch {
	case !ok:
		return nil
	case s.tree == nil:
		return fsx.Bytes(s.data)
	}
	err := s.tree.At(s.path, func(dir *fsx.Dir, name string) (err error) {
		content, err = openLeaf(dir, name, s.own)
		return err
	})
	if err != nil {
		return fsx.Bytes(nil)
	}
	content.Size = s.size
	return content
}

// chunks reads one content, of a bounded size.
type chunks struct {
	in         *bufio.Reader
	room, left uint64
	err        error
}

var errTooLong = errors.New("the other side of the transfer sent more than it may")

func (c *chunks) Read(p []byte) (n int, err error) {
	if c.err == nil && c.left == 0 {
		switch c.left, c.err = binary.ReadUvarint(c.in); {
		case c.err != nil:
		case c.left == 0:
			c.err = io.EOF
		case c.left > c.room:
			c.err = errTooLong
		default:
			c.room -= c.left
		}
	}
	if c.err == nil {
		n, c.err = c.in.Read(p[:min(uint64(len(p)), c.left)])
		c.left -= uint64(n) //nolint:gosec // never negative
	}
	return n, c.err
}

// pull asks for things, and calls take for each. Unless the link is at fault, it
// reads all that it has asked for, so that the conversation can go on.
func (t *talk) pull(wants []want, take func(want, io.Reader) error) (failed error) {
	for batch := range slices.Chunk(wants, maxWants) {
		if err := t.send(message{Verb: verbWant, Wants: batch}); err != nil {
			return err
		}
		t.patience = silence
		for _, w := range batch {
			content := &chunks{in: t.in, room: uint64(cmp.Or(w.Size, maxNode) - w.Offset)} //nolint:gosec // never negative
			if failed == nil || errors.Is(failed, errMismatch) {
				failed = cmp.Or(take(w, content), failed)
			}
			if _, err := io.Copy(io.Discard, content); err != nil {
				_ = t.conn.Close()
				return err
			}
		}
		if failed != nil && !errors.Is(failed, errMismatch) {
			break
		}
	}
	return failed
}

func (t *talk) pullFiles(wants []want, into blobs) error {
	buffer := make([]byte, chunk)
	return t.pull(wants, func(w want, from io.Reader) error { return into.take(w, from, buffer) })
}

// pair is a folder of a tree that is known in full, and its counterpart in a new one.
type pair struct{ old, now hash }

// pullNodes gets, level by level, the nodes that n lacks of the new trees. keep
// is given each, and is to make n have it.
func (t *talk) pullNodes(n *nodes, level []pair, keep func(hash, []byte) error) error {
	seen, room := map[hash]bool{"": true}, int64(maxNodeBytes)
	for depth := 0; len(level) > 0; depth++ {
		var wants []want
		level = slices.DeleteFunc(level, func(p pair) bool {
			known := p.old == p.now || seen[p.now]
			seen[p.now] = true
			return known
		})
		for _, p := range level {
			if _, err := n.raw(p.now); err != nil {
				wants = append(wants, want{Hash: p.now})
			}
		}
		if depth > maxDepth && len(level) > 0 {
			return errTooDeep
		}
		err := t.pull(wants, func(w want, from io.Reader) error {
			var node bytes.Buffer
			size, err := node.ReadFrom(io.LimitReader(from, room))
			switch room -= size; {
			case err != nil:
				return err
			case room <= 0:
				return errTooMany
			case sum(node.Bytes()) != w.Hash:
				return errNode
			}
			if _, err := decode(node.Bytes()); err != nil {
				return err
			}
			return keep(w.Hash, bytes.Clone(node.Bytes()))
		})
		if err != nil {
			return err
		}
		if level, err = n.below(level, len(seen)); err != nil {
			return err
		}
	}
	return nil
}

// below returns the folders that differ within some pairs.
func (n *nodes) below(level []pair, sofar int) (next []pair, err error) {
	for _, p := range level {
		pairs, err := n.pairs(p.old, p.now)
		if err != nil {
			return nil, err
		}
		for was, is := range pairs {
			if is.below() != "" && is.below() != was.below() {
				next = append(next, pair{was.below(), is.hash})
			}
		}
		if sofar+len(next) > maxSteps {
			return nil, errTooMany
		}
	}
	return next, nil
}
