//go:build unix

package tunnel

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/sys"
	"cordon/internal/wire"
)

// openPipes relays the pipes of a Spawn, and returns a channel's id for each.
// One pipe for both outputs stays one, which keeps their lines in order.
func (c *carrier) openPipes(run int64, s *wire.Spawn, pipes []*os.File) (ids []int64, err error) {
	var opened []io.Closer
	var relays []func()
	for i, pipe := range pipes {
		isInput := i == 0 && !s.OnTerminal[0]
		if i > 0 && (i > 1 || s.OnTerminal[0]) && sameFile(pipe, pipes[i-1]) {
			ids = append(ids, ids[i-1])
			continue
		}
		var channel *mux.Channel
		own, err := duplicate(pipe)
		if err == nil {
			opened = append(opened, own)
			channel, err = c.link.Open()
		}
		if err != nil {
			for _, o := range opened {
				_ = o.Close()
			}
			return nil, err
		}
		ids, opened = append(ids, channel.ID()), append(opened, channel)
		relays = append(relays, func() {
			done := c.outputs.add(run, channel)
			go func() {
				var to io.Writer = own
				if isInput {
					to = offerInput(channel, own)
				}
				_ = channel.PassOn(to)
				_, _ = own.Close(), channel.Close()
				done()
			}()
		})
	}
	for _, relay := range relays {
		relay()
	}
	return ids, nil
}

func sameFile(a, b *os.File) bool {
	first, err := a.Stat()
	second, otherErr := b.Stat()
	return err == nil && otherErr == nil && os.SameFile(first, second)
}

// control calls do with f's descriptor, and leaves its mode alone.
func control(f *os.File, do func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = do(int(fd)) }); closed != nil {
		return closed
	}
	return err
}

// duplicate returns a copy whose reads and writes end when it is closed.
func duplicate(f *os.File) (own *os.File, err error) {
	err = control(f, func(fd int) error {
		copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err == nil {
			own = pollable(copied)
		}
		return os.NewSyscallError("dup", err)
	})
	return own, err
}

func pollable(fd int) *os.File {
	_ = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "box")
}

// openTerminal returns what stands in for a terminal's master.
func (c *carrier) openTerminal(run, id int64) ([]*os.File, error) {
	channel, err := c.link.Claim(id)
	if err != nil {
		return nil, err
	}
	pair, err := sys.Socketpair()
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	// The console reads a bounded amount once the command has ended.
	_ = unix.SetsockoptInt(pair[0], unix.SOL_SOCKET, unix.SO_SNDBUF, 64<<10)
	own, done, shown := pollable(pair[0]), c.outputs.add(run, channel), make(chan struct{})
	go func() {
		_ = channel.PassOn(own)
		_ = control(own, func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) })
		_ = channel.CloseRead()
		done()
		close(shown)
	}()
	go func() {
		if errors.Is(sendFile(channel, own), syscall.EPIPE) {
			<-shown // the far side has gone, and its last output is still to be read
		}
		_, _ = channel.Close(), own.Close()
	}()
	return []*os.File{pollable(pair[1])}, nil
}

// sendFile copies a pipe or a terminal to a channel until either ends, and
// answers each Flush.
func sendFile(to *mux.Channel, from *os.File) error {
	to.OnFlush(func() { _ = from.SetReadDeadline(time.Now()) })
	buf := make([]byte, 64<<10)
	for {
		n, err := from.Read(buf)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			_ = from.SetReadDeadline(time.Time{})
			err = to.Flushing(func() error { return sendAtHand(to, from, buf) })
		} else if n > 0 {
			_, err = to.Write(buf[:n])
		}
		if err != nil {
			return err
		}
	}
}

// sendAtHand sends what can be read without waiting. Something may never stop
// writing, so it stops after as much as a pipe can hold.
func sendAtHand(to *mux.Channel, from *os.File, buf []byte) error {
	const largestPipe = 1 << 20
	for total := 0; total < largestPipe; {
		var n int
		err := control(from, func(fd int) (err error) { n, err = unix.Read(fd, buf); return err })
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.EAGAIN):
			return nil
		case err != nil || n == 0:
			return io.EOF // or a terminal's EIO
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return err
		}
		total += n
	}
	return nil
}

// sendRest sends a stdin at full speed. See offerInput.
func sendRest(to *mux.Channel, from *os.File) {
	if _, err := to.Write([]byte{0, 0}); err == nil {
		_, _ = io.Copy(to, from)
	}
	_ = to.CloseWrite()
}
