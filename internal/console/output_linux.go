package console

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// output relays what the box writes to one pipe or terminal.
type output struct {
	from *os.File // non-blocking
	to   io.Writer
	done chan error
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
		if errors.Is(err, os.ErrDeadlineExceeded) {
			// The writers are dead, but may have left their end in a socket,
			// where it would keep the pipe open. Take what is there and stop.
			read = func(p []byte) (int, error) { return unix.Read(fdOf(o.from), p) }
		} else if err != nil || n == 0 {
			return nil //nolint:nilerr // EOF, or a terminal's EIO, or nothing left
		}
	}
}

// drain waits until all that the box wrote has been passed on, or until giveUp
// is closed: whoever should read it may never do so.
func (o *output) drain(giveUp <-chan struct{}) (err error) {
	_ = o.from.SetReadDeadline(time.Now())
	select {
	case err = <-o.done:
		_ = o.from.Close()
	case <-giveUp:
	}
	return err
}
