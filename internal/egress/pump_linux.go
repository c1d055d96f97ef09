package egress

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// pump copies src to dst until EOF, by splice(2) when both are sockets.
//
// A plain io.Copy splices too, but holds a 1 MiB pipe while it waits. A few
// dozen idle tunnels would use up the user's pipe-user-pages-soft, and shrink
// every pipe that their other programs then make. So pump waits with empty
// hands, and borrows a pipe only for the bytes that have arrived.
func pump(dst, src net.Conn) error {
	socket, ok := src.(syscall.Conn)
	if !ok {
		_, err := io.Copy(dst, src)
		return err
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	for {
		n, err := awaitBytes(raw)
		if n == 0 || err != nil {
			return err
		}
		if _, err := io.CopyN(dst, src, int64(n)); err != nil {
			return err
		}
	}
}

// awaitBytes waits until the socket can be read, and returns how many bytes
// can be read without blocking: 0 at EOF.
func awaitBytes(raw syscall.RawConn) (n int, err error) {
	waitErr := raw.Read(func(fd uintptr) bool {
		if n, err = unix.IoctlGetInt(int(fd), unix.SIOCINQ); n > 0 || err != nil {
			return true
		}
		// An empty queue may also mean EOF or a reset.
		var b [1]byte
		n, _, err = unix.Recvfrom(int(fd), b[:], unix.MSG_PEEK|unix.MSG_DONTWAIT)
		return !errors.Is(err, unix.EAGAIN)
	})
	if waitErr != nil {
		return 0, waitErr
	}
	return n, err
}

// unpace takes BBR, which many hosts use by default, off a connection within
// this machine. There is no link to congest, and its pacing timers cost a
// tunnel nearly half of its throughput. Any user may choose Reno.
func unpace(c net.Conn) {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return
	}
	near, _ := tcp.LocalAddr().(*net.TCPAddr)
	far, _ := tcp.RemoteAddr().(*net.TCPAddr)
	if near == nil || far == nil {
		return
	}
	if !far.IP.IsLoopback() && !netip.MustParsePrefix(standInRange).Contains(near.AddrPort().Addr().Unmap()) {
		return
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") })
	}
}
