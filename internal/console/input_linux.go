package console

import (
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// input relays a stdin that is not a terminal. From a file or a pipe it takes
// only what the command has read, so that the rest is still there for the next
// program, as in `while read f; do cordon run ...; done < list`.
type input struct {
	from   io.Reader
	boxEnd *os.File
	ours   *os.File
	stop   *stopper

	// peek offers the box the next bytes without taking them from the source,
	// and take then takes n of them.
	peek func() (int, error)
	take func(n int)

	offering sync.Mutex // held while bytes are offered and not yet taken
}

// onePage is a pipe's least capacity. Such a pipe is writable only when empty.
const onePage = 4096

func newInput(from io.Reader) (*input, error) {
	boxEnd, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	stop, err := newStopper()
	if err != nil {
		return nil, err
	}
	in := &input{from: from, boxEnd: boxEnd, ours: ours, stop: stop}
	if f, ok := from.(*os.File); ok {
		in.chooseWay(f)
	}
	return in, nil
}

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

func (in *input) relay() {
	defer in.ours.Close()
	if in.from == nil {
		return
	}
	if in.peek != nil && !in.relayExactly() {
		return
	}
	_, _ = io.Copy(in.ours, in.from)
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

func (in *input) close() {
	in.stop.stop()
	in.offering.Lock()
	defer in.offering.Unlock()
	_ = in.ours.Close()
	in.stop.close()
}
