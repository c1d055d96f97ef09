package keeper

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

const (
	socketName = "keeper.sock"
	magic      = "cordon"

	opTalk, opDown, opYield, opRefused = 't', 'd', 'y', 'x'

	maxFiles = 8
)

// Conn is one end of a conversation.
type Conn struct {
	*wire.Channel[Message]
	*net.UnixConn
}

func newConn(socket *net.UnixConn) *Conn {
	return &Conn{wire.NewChannel[Message](&transport{socket: socket}), socket}
}

func (c *Conn) greet(op byte) error {
	_, err := c.Write(append([]byte(magic), op, Version))
	return err
}

func (c *Conn) greeting() (op, version byte, err error) {
	var b [len(magic) + 2]byte
	if _, err = io.ReadFull(c, b[:]); err == nil && string(b[:len(magic)]) != magic {
		err = errors.New("the other end is not cordon")
	}
	return b[len(magic)], b[len(magic)+1], err
}

// socketIn names the socket briefly, since an address holds only 107 bytes.
func socketIn(dir int) *net.UnixAddr {
	return &net.UnixAddr{Name: sys.Beneath(dir, socketName)}
}

func openDir(path string) (int, error) {
	return unix.Open(path, sys.OpenHandle|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}

// transport is wire.Unix for a socket that waits without taking a thread.
type transport struct {
	socket   *net.UnixConn
	received []*os.File
}

func (t *transport) Read(p []byte) (int, error) {
	control := make([]byte, unix.CmsgSpace(4*maxFiles))
	n, controlLen, _, _, err := t.socket.ReadMsgUnix(p, control)
	if err != nil {
		return 0, err
	}
	messages, _ := unix.ParseSocketControlMessage(control[:controlLen]) // the frame says how many are due
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			t.received = append(t.received, os.NewFile(uintptr(fd), "stream"))
		}
	}
	return n, nil
}

func (t *transport) Received() []*os.File {
	files := t.received
	t.received = nil
	return files
}

func (t *transport) Send(b []byte, files []*os.File) error {
	defer runtime.KeepAlive(files)
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = int(f.Fd())
		}
		n, _, err := t.socket.WriteMsgUnix(b, unix.UnixRights(fds...), nil)
		if err != nil || n == len(b) {
			return err
		}
		b = b[n:]
	}
	_, err := t.socket.Write(b)
	return err
}
