package link

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"
)

// Redial makes one more connection to the same far side. It should give up on one
// attempt after some seconds. The context ends with the link.
type Redial func(context.Context) (io.ReadWriteCloser, error)

type final struct{ error }

func (f final) Unwrap() error { return f.error }

// Final marks an error of a Redial as one that trying again would not cure. It
// ends the link at once.
func Final(err error) error { return final{err} }

// Dial returns the near side of a link. It begins on first or, if that is nil, on
// what redial returns. A connection's Close must end its Read and its Write.
func Dial(first io.ReadWriteCloser, redial Redial, lease time.Duration) *Link {
	l := New(lease)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-l.done
		cancel()
	}()
	go l.keepDialing(ctx, first, redial)
	return l
}

func (l *Link) keepDialing(ctx context.Context, stream io.ReadWriteCloser, redial Redial) {
	const shortest, longest = 20 * time.Millisecond, 2 * time.Second
	for pause := time.Duration(0); ctx.Err() == nil; stream = nil {
		var err error
		began, met := time.Now(), false
		if stream == nil {
			stream, err = redial(ctx)
		}
		if err == nil {
			met, err = l.call(stream)
		}
		if f, ok := errors.AsType[final](err); ok {
			l.Abort(f.error)
			return
		}
		l.mu.Lock()
		l.trouble = err
		pause = min(max(2*pause, shortest), longest, l.beat())
		l.mu.Unlock()
		if met && time.Since(began) > pause {
			pause = shortest
		}
		select { // with jitter, since all of a machine's links break at once
		case <-time.After(pause/2 + rand.N(pause/2)): //nolint:gosec // no secret
		case <-ctx.Done():
		}
	}
}

// patience closes a stream whose hello does not come.
func (l *Link) patience(stream io.Closer) *time.Timer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.AfterFunc(2*l.silence(), func() { _ = stream.Close() })
}

// call uses one connection of the near side until it ends.
func (l *Link) call(stream io.ReadWriteCloser) (met bool, err error) {
	timer := l.patience(stream)
	l.mu.Lock()
	h := l.hello()
	l.mu.Unlock()
	if err = h.write(stream); err == nil {
		h, err = readHello(stream)
	}
	timer.Stop()
	var c *connection
	if err == nil {
		if c, _, err = l.adopt(stream, h); err != nil {
			err = Final(err)
		}
	}
	if err != nil {
		_ = stream.Close()
		return false, err
	}
	return true, l.use(c)
}

// Attach gives the far side a connection, in place of any that it has. It returns
// when that connection has ended, and says why. The link may well go on: see Done.
func (l *Link) Attach(stream io.ReadWriteCloser) error {
	timer := l.patience(stream)
	defer timer.Stop()
	theirs, err := readHello(stream)
	if err != nil {
		_ = stream.Close()
		return err
	}
	c, ours, err := l.adopt(stream, theirs)
	if err != nil {
		if errors.Is(err, errStranger) || string(theirs.Magic[:]) != magic {
			_ = ours.write(stream) // from which the caller learns the same
		}
		_ = stream.Close()
		return err
	}
	if err := ours.write(stream); err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.drop(c, err)
		return err
	}
	timer.Stop()
	return l.use(c)
}

// adopt makes stream the current connection. From then on no earlier one delivers
// a byte, so the count in the hello that it returns stays true.
func (l *Link) adopt(stream io.ReadWriteCloser, theirs hello) (*connection, hello, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return nil, l.hello(), l.err
	}
	if err := l.check(theirs); err != nil {
		return nil, l.hello(), err
	}
	if l.current != nil {
		l.drop(l.current, errors.New("a newer connection took its place"))
	}
	l.peer, l.heard, l.trouble, l.lease = theirs.From, time.Now(), nil, min(l.lease, theirs.Lease)
	l.clock.Reset(l.beat())
	l.current = &connection{stream: stream, sent: theirs.Arrived, ackDue: true, gone: make(chan struct{})}
	return l.current, l.hello(), nil
}
