package console

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// onePage is a pipe's least capacity. Such a pipe is writable only when empty.
const onePage = 4096

func (in *input) chooseWay(f *os.File) {
	info, err := f.Stat()
	if err != nil {
		return
	}
	source, pipe, buf := fdOf(f), fdOf(in.ours), make([]byte, onePage)
	switch info.Mode().Type() {
	case 0:
		in.peek = func() (int, error) {
			at, _ := unix.Seek(source, 0, io.SeekCurrent)
			n, err := unix.Pread(source, buf, at)
			if n <= 0 {
				return 0, err
			}
			return unix.Write(pipe, buf[:n])
		}
		in.take = func(n int) { _, _ = unix.Seek(source, int64(n), io.SeekCurrent) }
	case os.ModeNamedPipe:
		in.peek = func() (int, error) {
			if !in.stop.await(source, unix.POLLIN) {
				return 0, nil
			}
			n, err := unix.Tee(source, pipe, onePage, unix.SPLICE_F_NONBLOCK)
			return int(n), err
		}
		in.take = func(n int) { _, _ = unix.Read(source, buf[:n]) }
	}
}

// exactFor is how much is relayed a page at a time. A command that has read so
// much is reading it all, and gets the rest at full speed.
const exactFor = 1 << 20

// relayExactly reports whether there is more to relay.
func (in *input) relayExactly() bool {
	in.offering.Lock()
	defer in.offering.Unlock()
	pipe := fdOf(in.ours)
	if in.stop.stopped() {
		return false
	}
	_, _ = unix.FcntlInt(uintptr(pipe), unix.F_SETPIPE_SZ, onePage)
	for total := 0; total < exactFor; {
		n, err := in.peek()
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
			if in.stop.await(pipe, unix.POLLOUT) {
				continue
			}
		}
		if n <= 0 {
			return false
		}
		drained := in.stop.await(pipe, unix.POLLOUT)
		unread, _ := unix.IoctlGetInt(pipe, unix.TIOCINQ)
		if !drained {
			n -= min(n, unread)
		}
		in.take(n)
		if total += n; !drained {
			return false
		}
	}
	_, _ = unix.FcntlInt(uintptr(pipe), unix.F_SETPIPE_SZ, 16*onePage)
	return true
}
