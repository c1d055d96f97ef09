// Package offlimits makes listeners that no box can reach, whatever its policy.
//
// A box's connections are made by its supervisor, which the listener cannot tell
// from any other process of the user's. So the supervisor refuses: it calls
// [Dial], which looks at the far end of each connection before a byte has passed.
//
// A TCP listener is marked by an abstract Unix socket that is named after its
// address. The mark has the scope of the address, one network namespace, and
// needs no shared directory. It is there before the first connection can be made,
// and goes with its process. A Unix listener is known by the name it was bound to,
// which the kernel reports through any link or mount.
//
// macOS has no abstract sockets, so there the mark is a socket in /tmp.
package offlimits

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

// SocketName is the last element of the path of a Unix socket that is off limits.
const SocketName = "cordon-serve.sock"

// ErrRefused is the answer to a connection that would reach such a listener.
var ErrRefused = errors.New("no box may reach `cordon serve` or `cordon worker`")

// Dial connects on behalf of a box. own has the addresses of this machine's
// interfaces, and may be left out for the loopback and for a Unix socket.
func Dial(ctx context.Context, network, address string, own ...netip.Addr) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if err := check(conn.LocalAddr(), conn.RemoteAddr(), own); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// check looks for no mark for a connection that leaves this machine.
func check(near, far net.Addr, own []netip.Addr) (err error) {
	var refused bool
	switch far := far.(type) {
	case *net.UnixAddr:
		refused = filepath.Base(far.Name) == SocketName
	case *net.TCPAddr:
		if shunned(far.AddrPort()) {
			return ErrRefused
		}
		// The kernel connects to an address of its own from that same address, which
		// covers one that is newer than the list. A subnet's second address is the exception.
		at := far.AddrPort()
		from, known := near.(*net.TCPAddr)
		if known && !from.IP.Equal(far.IP) && !far.IP.IsLoopback() && !slices.Contains(own, at.Addr().Unmap().WithZone("")) {
			return nil
		}
		if refused, err = marked(at); err == nil && !refused {
			refused, err = marked(netip.AddrPortFrom(netip.IPv4Unspecified(), at.Port()))
		}
	}
	if refused {
		return ErrRefused
	}
	return err
}

// markOf gives the wildcards of both families one name.
func markOf(at netip.AddrPort) *net.UnixAddr {
	host := at.Addr().Unmap().WithZone("").String()
	if at.Addr().IsUnspecified() {
		host = "*"
	}
	return &net.UnixAddr{Net: "unixgram", Name: fmt.Sprintf(markName, host, at.Port())}
}

func marked(at netip.AddrPort) (bool, error) {
	conn, err := net.DialUnix("unixgram", nil, markOf(at))
	if errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.ENOENT) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, conn.Close()
}

type listener struct {
	net.Listener
	mark io.Closer
}

func (l listener) Close() error { return errors.Join(l.Listener.Close(), l.mark.Close()) }

// Listen listens on a TCP address, whose port may be 0.
func Listen(at netip.AddrPort) (net.Listener, error) {
	ip := at.Addr().Unmap()
	family, address := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: ip.As16(), Port: int(at.Port())})
	if ip.Is4() {
		family, address = unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: int(at.Port())}
	}
	// Package net would listen before the port is known and can be marked.
	fd, err := sys.Socket(family)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "listener")
	defer file.Close()
	if err := errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, address)); err != nil {
		return nil, err
	}
	if address, err = unix.Getsockname(fd); err != nil {
		return nil, err
	}
	switch bound := address.(type) {
	case *unix.SockaddrInet4:
		at = netip.AddrPortFrom(ip, uint16(bound.Port))
	case *unix.SockaddrInet6:
		at = netip.AddrPortFrom(ip, uint16(bound.Port))
	}
	var l listener
	if l.mark, err = setMark(markOf(at)); err != nil {
		return nil, fmt.Errorf("cannot close it to boxes: %w", err)
	}
	if err = unix.Listen(fd, unix.SOMAXCONN); err == nil {
		l.Listener, err = net.FileListener(file)
	}
	if err != nil {
		return nil, errors.Join(err, l.mark.Close())
	}
	return l, nil
}
