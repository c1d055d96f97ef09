package link

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// frail is a connection that ends after so many bytes, in either direction, and
// loses the rest of what it was given.
type frail struct {
	net.Conn
	left *atomic.Int64
	mute bool // it then hangs, as a partition does
}

func (f frail) Write(p []byte) (int, error) {
	left := f.left.Add(-int64(len(p)))
	if left >= 0 {
		return f.Conn.Write(p)
	}
	if part := int64(len(p)) + left; part > 0 {
		_, _ = f.Conn.Write(p[:part])
	}
	if !f.mute {
		_ = f.Close()
	}
	return len(p), nil
}

func pipeTo(far *Link) net.Conn {
	a, b := net.Pipe()
	go func() { _ = far.Attach(b) }()
	return a
}

func TestEveryByteArrivesOnceThroughRandomCuts(t *testing.T) {
	for seed := range byte(24) {
		synctest.Test(t, func(t *testing.T) {
			source := rand.NewChaCha8([32]byte{seed})
			random := rand.New(source)
			size := []int{300, 100_000, 2*window + 1}[seed%3]
			up, down := make([]byte, size), make([]byte, size)
			_, _ = source.Read(up)
			_, _ = source.Read(down)
			far, cuts := New(time.Hour), atomic.Int64{}
			near := Dial(nil, func(context.Context) (io.ReadWriteCloser, error) {
				if random.IntN(5) == 0 {
					return nil, errors.New("no route")
				}
				cuts.Add(1)
				a, b := net.Pipe()
				left, mute := new(atomic.Int64), random.IntN(3) == 0
				left.Store(random.Int64N(int64(size/4 + 150)))
				go func() { _ = far.Attach(frail{b, left, mute}) }()
				return frail{a, left, mute}, nil
			}, time.Hour)
			var sides sync.WaitGroup
			sides.Go(func() { _, _ = far.Write(down) })
			sides.Go(func() {
				if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, append(up[:size:size], "end"...)) {
					t.Errorf("seed %d: the far side read %d bytes of %d: %v", seed, len(got), size+3, err)
				}
			})
			written := make(chan struct{})
			go func() { _, _ = near.Write(up); close(written) }()
			got := make([]byte, size)
			if _, err := io.ReadFull(near, got); err != nil || !bytes.Equal(got, down) {
				t.Errorf("seed %d: the near side read other bytes: %v", seed, err)
			}
			<-written
			_, _ = near.Write([]byte("end"))
			_ = near.Close()
			sides.Wait()
			if cuts.Load() < 3 {
				t.Errorf("seed %d: only %d connections", seed, cuts.Load())
			}
			near.Abort(io.EOF)
			far.Abort(io.EOF)
			time.Sleep(time.Minute)
		})
	}
}

func TestAStalledReaderStopsTheWriterAndKeepsTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		far := New(0)
		near := Dial(pipeTo(far), nil, 0) // which fails the test if it redials
		var wrote atomic.Int64
		go func() {
			for n, err := 0, error(nil); err == nil; wrote.Add(int64(n)) {
				n, err = near.Write(make([]byte, 1024))
			}
		}()
		time.Sleep(10 * DefaultLease)
		if wrote.Load() != window || near.Err() != nil || far.Err() != nil {
			t.Errorf("%d bytes were taken: %v, %v", wrote.Load(), near.Err(), far.Err())
		}
		_ = far.Close()
		<-near.Done()
		if _, err := near.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || near.Err() != nil || far.Err() != nil {
			t.Errorf("after a close: %v, %v, %v", err, near.Err(), far.Err())
		}
	})
}

func TestBothSidesGiveUpAfterTheShorterLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		far := New(time.Hour)
		first := pipeTo(far)
		near := Dial(first, func(context.Context) (io.ReadWriteCloser, error) { return nil, io.EOF }, time.Minute)
		synctest.Wait()
		_ = first.Close()
		began := time.Now()
		for _, side := range []*Link{near, far} {
			_, err := side.Read(make([]byte, 1))
			if !errors.Is(err, ErrLease) || errors.Is(err, io.EOF) || time.Since(began) != time.Minute {
				t.Errorf("after %s: %v", time.Since(began), err)
			}
		}
	})
}

func TestAFarSideThatIsGoneEndsTheLinkAtOnce(t *testing.T) {
	refused := errors.New("no such box")
	for want, redial := range map[error]Redial{
		refused:     func(context.Context) (io.ReadWriteCloser, error) { return nil, Final(refused) },
		errStranger: func(context.Context) (io.ReadWriteCloser, error) { return pipeTo(New(0)), nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			first := pipeTo(New(0))
			near := Dial(first, redial, 0)
			synctest.Wait()
			_ = first.Close()
			if _, err := near.Read(make([]byte, 1)); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}

func frame(kind byte, n uint64) []byte { return binary.BigEndian.AppendUint64([]byte{kind}, n) }

// hear has a far side, which has written two bytes, take frames after a good hello.
func hear(frames []byte) *Link {
	far := New(0)
	_, _ = far.Write([]byte("hi"))
	a := pipeTo(far)
	_ = hello{Magic: [len(magic)]byte([]byte(magic)), From: identity{1}, Lease: time.Hour}.write(a)
	go func() { _, _ = io.Copy(io.Discard, a) }()
	_, _ = a.Write(frames)
	<-far.Done()
	return far
}

func TestALyingSideEndsTheLink(t *testing.T) {
	for name, frames := range map[string][]byte{
		"an unknown frame":        frame('?', 0),
		"a huge frame":            frame(dataFrame, 1<<40),
		"an ack of what was not":  frame(ackFrame, 3),
		"a close that lost bytes": frame(closeFrame, 1),
		"an unasked bye":          frame(byeFrame, 0),
		"more than the window":    bytes.Repeat(append(frame(dataFrame, maxData), make([]byte, maxData)...), window/maxData+1),
	} {
		synctest.Test(t, func(t *testing.T) {
			if err := hear(frames).Err(); !errors.Is(err, ErrProtocol) {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(append(append(frame(dataFrame, 2), "ab"...), frame(closeFrame, 2)...))
	f.Add(append(frame(ackFrame, 2), frame(ackFrame, 1)...))
	f.Fuzz(func(t *testing.T, frames []byte) {
		synctest.Test(t, func(t *testing.T) {
			if got, _ := io.ReadAll(hear(frames)); len(got) > len(frames) {
				t.Errorf("%d bytes came of %d", len(got), len(frames))
			}
		})
	})
}
