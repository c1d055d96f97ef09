package tunnel

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/tunnel/mux"
)

// The console takes from the user's stdin only what has left a pipe of one page.
// So while the pipe is that small, the near side only peeks at it. It sends each
// piece after a 2-byte length, and the far side sends back a byte for each that
// the command has read, which is then taken. After a length of 0 the rest follows
// as it is.
const onePage = 4096

// offer is the near side of a stdin.
type offer struct {
	from    *os.File
	pending atomic.Int64
	taken   chan struct{}
}

// offerInput starts to send a stdin, and returns the writer of its receipts.
func offerInput(to *mux.Channel, from *os.File) (receipts io.Writer) {
	o := &offer{from: from, taken: make(chan struct{}, 1)}
	go func() {
		o.sendExactly(to)
		sendRest(to, from) // which sends nothing once the channel has ended
	}()
	return o
}

func (o *offer) sendExactly(to *mux.Channel) {
	raw, err := o.from.SyscallConn()
	var scratch [2]int
	if err != nil || unix.Pipe2(scratch[:], unix.O_CLOEXEC) != nil {
		return
	}
	defer unix.Close(scratch[0])
	defer unix.Close(scratch[1])
	buf := make([]byte, 2+onePage)
	for {
		var peeked int64
		var size int
		_ = raw.Read(func(fd uintptr) bool {
			peeked, err = unix.Tee(int(fd), scratch[1], onePage, unix.SPLICE_F_NONBLOCK)
			size, _ = unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0)
			return !errors.Is(err, unix.EAGAIN)
		})
		if peeked <= 0 || size != os.Getpagesize() {
			return
		}
		n, err := unix.Read(scratch[0], buf[2:])
		if err != nil {
			return
		}
		o.pending.Store(int64(n))
		binary.LittleEndian.PutUint16(buf, uint16(n))
		_, _ = to.Write(buf[:2+n])
		select {
		case <-o.taken:
		case <-to.Ended():
			return
		}
	}
}

// Write takes as many bytes from the pipe as there are receipts.
func (o *offer) Write(receipts []byte) (int, error) {
	left := o.pending.Add(-int64(len(receipts)))
	if left < 0 {
		return 0, errOutOfTurn
	}
	n, err := io.ReadFull(o.from, make([]byte, len(receipts)))
	if left == 0 {
		nudge(o.taken)
	}
	return n, err
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// feed is the far side of a stdin.
type feed struct {
	channel *mux.Channel
	pipe    *os.File

	mu      sync.Mutex
	pending int // bytes in the pipe that have had no receipt
}

func feedInput(from *mux.Channel, pipe *os.File) {
	defer from.Close()
	defer pipe.Close()
	f, asked := &feed{channel: from, pipe: pipe}, make(chan struct{}, 1)
	from.OnFlush(func() { nudge(asked) })
	go func() {
		for {
			select {
			case <-asked:
				_ = from.Flushing(f.sendReceipts)
			case <-from.Ended():
				_ = pipe.Close()
				return
			}
		}
	}()
	if f.feedExactly() == nil {
		f.resize(16 * onePage)
		_, _ = io.Copy(pipe, from)
	}
}

func (f *feed) resize(size int) {
	_ = control(f.pipe, func(fd int) error { _, err := unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size); return err })
}

// feedExactly returns nil when the rest is to follow.
func (f *feed) feedExactly() error {
	raw, err := f.pipe.SyscallConn()
	if err != nil {
		return err
	}
	f.resize(onePage) // such a pipe is writable only when empty
	buf := make([]byte, onePage)
	for {
		if _, err := io.ReadFull(f.channel, buf[:2]); err != nil {
			return err
		}
		piece := buf[:min(onePage, binary.LittleEndian.Uint16(buf))]
		if _, err := io.ReadFull(f.channel, piece); err != nil || len(piece) == 0 {
			return err
		}
		f.mu.Lock()
		f.pending, err = f.pipe.Write(piece)
		f.mu.Unlock()
		ready := []unix.PollFd{{Events: unix.POLLOUT}}
		if err == nil {
			err = raw.Write(func(fd uintptr) bool {
				ready[0].Fd = int32(fd)
				for {
					if n, err := unix.Poll(ready, 0); !errors.Is(err, unix.EINTR) {
						return n != 0
					}
				}
			})
		}
		if err == nil && ready[0].Revents == unix.POLLOUT {
			err = f.receipts(0) // whatever size the command has given the pipe
		} else {
			err = errors.Join(unix.EPIPE, f.sendReceipts())
		}
		if err != nil {
			return err
		}
	}
}

// sendReceipts answers for what the command has read so far.
func (f *feed) sendReceipts() error { return f.receipts(-1) }

// receipts answers for all but unread bytes, or with -1 all but those in the pipe.
func (f *feed) receipts(unread int) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if unread < 0 {
		err = control(f.pipe, func(fd int) (err error) { unread, err = unix.IoctlGetInt(fd, unix.TIOCINQ); return err })
	}
	if read := f.pending - unread; err == nil && read > 0 {
		f.pending = unread
		_, err = f.channel.Write(make([]byte, read))
	}
	return err
}
