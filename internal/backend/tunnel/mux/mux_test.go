package mux

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/net/nettest"
	"pgregory.net/rapid"

	"cordon/internal/testenv"
)

func init() { testenv.Seed(30) }

const hello = "hello\n"

func linked() (near, far *Link) {
	a, b := net.Pipe()
	return New(a, Near, hello), New(b, Far, hello)
}

// opened returns both ends of a new channel.
func opened(t interface{ Fatal(...any) }, from, to *Link) (ours, theirs *Channel) {
	ours, err := from.Open()
	if err != nil {
		t.Fatal(err)
	}
	inStep(from, to)
	if theirs, err = to.Claim(ours.ID()); err != nil {
		t.Fatal(err)
	}
	return ours, theirs
}

// inStep returns when one end has handled all that the other has sent.
func inStep(from, to *Link) {
	_, _ = from.Fixed(0).Write([]byte{0})
	_, _ = to.Fixed(0).Read(make([]byte, 1))
}

func TestAChannelIsAConn(t *testing.T) {
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		near, far := linked()
		a, b := opened(t, near, far)
		return a, b, func() { near.Fail(ErrEnded) }, nil
	})
}

// Any number of channels, written in any pieces beside some that nobody reads,
// deliver their own bytes and then EOF, and leave nothing behind.
func TestChannelsDeliverTheirOwnBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		near, far := linked()
		defer near.Fail(ErrEnded)
		var busy, stuck sync.WaitGroup
		var all []*Channel
		for i := range rapid.IntRange(1, 12).Draw(t, "channels") {
			from, to := near, far
			if rapid.Bool().Draw(t, "far opens") {
				from, to = far, near
			}
			a, b := opened(t, from, to)
			if all = append(all, a, b); rapid.IntRange(0, 3).Draw(t, "stalled") == 0 {
				stuck.Go(func() {
					if n, err := a.Write(make([]byte, 2*minWindow)); n > minWindow || err == nil {
						t.Errorf("a channel that nobody read took %d bytes: %v", n, err)
					}
				})
				continue
			}
			for way, ends := range [][2]*Channel{{a, b}, {b, a}} {
				data := make([]byte, rapid.SampledFrom([]int{0, 1, minWindow, minWindow + 1, maxData + 1, 300_000, 3 * maxWindow}).Draw(t, "size"))
				_, _ = rand.NewChaCha8([32]byte{byte(i), byte(way)}).Read(data)
				piece, room := rapid.IntRange(500, 200_000).Draw(t, "piece"), rapid.IntRange(500, 200_000).Draw(t, "room")
				busy.Go(func() {
					_, _ = io.CopyBuffer(ends[0], struct{ io.Reader }{bytes.NewReader(data)}, make([]byte, piece))
					_ = ends[0].CloseWrite()
				})
				busy.Go(func() {
					var got bytes.Buffer
					if _, err := io.CopyBuffer(struct{ io.Writer }{&got}, ends[1], make([]byte, room)); err != nil || !bytes.Equal(got.Bytes(), data) {
						t.Errorf("%d bytes came of %d: %v", got.Len(), len(data), err)
					}
				})
			}
		}
		busy.Wait()
		for _, c := range rapid.Permutation(all).Draw(t, "closing") {
			_ = c.Close()
		}
		stuck.Wait()
		inStep(near, far)
		inStep(far, near)
		for _, l := range []*Link{near, far} {
			l.mu.Lock()
			if len(l.channels) != Fixed || l.spare != spareWindow || l.err != nil {
				t.Errorf("%d channels and %d bytes of window are left: %v", len(l.channels), spareWindow-l.spare, l.err)
			}
			l.mu.Unlock()
		}
	})
}

func TestEachWayOfEnding(t *testing.T) {
	near, far := linked()
	for _, c := range []struct {
		name  string
		end   func(*Channel)
		read  error
		write error
	}{
		{"half", func(c *Channel) { _ = c.CloseWrite() }, nil, nil},
		{"both halves", func(c *Channel) { _, _ = c.CloseRead(), c.CloseWrite() }, nil, syscall.EPIPE},
		{"close", func(c *Channel) { _ = c.Close() }, nil, syscall.EPIPE},
		{"reset", func(c *Channel) { _, _ = c.SetLinger(0), c.Close() }, syscall.ECONNRESET, syscall.EPIPE},
		{"cut", func(*Channel) { near.Drain(); near.Fail(ErrEnded) }, ErrEnded, syscall.EPIPE},
	} {
		a, b := opened(t, near, far)
		_, _ = a.Write([]byte("last"))
		c.end(a)
		got, err := io.ReadAll(b)
		if _, writeErr := b.Write(got); string(got) != "last" || !errors.Is(err, c.read) || !errors.Is(writeErr, c.write) {
			t.Errorf("%s: read %q and %v, and a write gave %v", c.name, got, err, writeErr)
		}
	}
}

func TestAPlaceIsFreeOnceBothEndsHaveClosed(t *testing.T) {
	near, far := linked()
	defer near.Fail(ErrEnded)
	a, b := opened(t, far, near)
	for far.open[Far] < MaxChannels {
		_, _ = far.Open()
	}
	_ = a.Close()
	if _, err := far.Open(); !errors.Is(err, ErrFull) {
		t.Fatal(err)
	}
	opened(t, near, far) // the other end has its own places
	_ = b.Close()
	inStep(near, far)
	opened(t, far, near)
}

func TestFlushWaitsForWhatWasAtHand(t *testing.T) {
	near, far := linked()
	defer near.Fail(ErrEnded)
	a, b := opened(t, near, far)
	var got bytes.Buffer
	go a.PassOn(&got) //nolint:errcheck // it ends with the link
	asked := make(chan struct{}, 2)
	b.OnFlush(func() { asked <- struct{}{} })
	<-asked
	go func() {
		<-asked
		_ = b.Flushing(func() error { _, err := b.Write(make([]byte, 3*maxWindow)); return err })
	}()
	a.Flush(context.Background())
	if got.Len() < 3*maxWindow {
		t.Errorf("%d bytes had been passed on", got.Len())
	}
}

type pipes struct {
	io.ReadCloser
	io.Writer
}

func BenchmarkOverAPipe(b *testing.B) {
	nearIn, farOut, _ := os.Pipe()
	farIn, nearOut, _ := os.Pipe()
	near, far := New(pipes{nearIn, nearOut}, Near, hello), New(pipes{farIn, farOut}, Far, hello)
	defer near.Fail(ErrEnded)
	defer far.Fail(ErrEnded)
	to, from := opened(b, far, near)
	go from.PassOn(io.Discard) //nolint:errcheck // it ends with the link
	block := make([]byte, 64<<10)
	b.SetBytes(int64(len(block)))
	for b.Loop() {
		if _, err := to.Write(block); err != nil {
			b.Fatal(err)
		}
	}
}
