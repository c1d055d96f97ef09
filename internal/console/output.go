package console

import (
	"errors"
	"io"
	"os"
	"time"

	"cordon/internal/sys/unix"
)

// output relays what the box writes to one pipe or terminal.
type output struct {
	from *os.File // non-blocking
	to   io.Writer
	done chan error
	// unfinished says that the relay stopped while there were still writers.
	unfinished bool
}

func newOutput(from *os.File, to io.Writer) *output {
	o := &output{from: from, to: to, done: make(chan error, 1)}
	go func() { o.done <- o.relay() }()
	return o
}

func (o *output) relay() error {
	buf := make([]byte, 32<<10)
	read := o.from.Read
	for {
		n, err := read(buf)
		if n > 0 {
			if _, err := o.to.Write(buf[:n]); err != nil {
				// The command gets SIGPIPE or SIGHUP, as it would have.
				_ = o.from.Close()
				if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.EIO) {
					return nil
				}
				return err
			}
		}
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			read = o.rest()
		case errors.Is(err, unix.EAGAIN):
			o.unfinished = true
			return nil
		case err != nil || n == 0:
			return nil //nolint:nilerr // EOF, or a terminal's EIO
		}
	}
}

// rest reads what is there and no more. The command has ended, but something
// that it started may hold the stream open, and may never stop writing.
func (o *output) rest() func([]byte) (int, error) {
	const inTerminal = 256 << 10 // more than its buffers hold
	fd := fdOf(o.from)
	left, err := capacity(fd)
	if err != nil {
		left = inTerminal
	}
	return func(p []byte) (int, error) {
		if left < 0 {
			return 0, unix.EAGAIN
		}
		n, err := unix.Read(fd, p)
		left -= n
		return n, err
	}
}

// drain waits until all that the box wrote has been passed on, or until giveUp
// is closed: whoever should read it may never do so.
// It returns the stream if that may have more.
func (o *output) drain(giveUp <-chan struct{}) (unfinished *os.File, err error) {
	_ = o.from.SetReadDeadline(time.Now())
	select {
	case err = <-o.done:
		if o.unfinished {
			return o.from, err
		}
		_ = o.from.Close()
	case <-giveUp:
	}
	return nil, err
}
