package guest

import (
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// loopbackUp starts the box's only interface. Its second address makes the
// whole range of stand-ins local, and tells getaddrinfo that there is IPv4.
func loopbackUp() error {
	if wire.NetworkOff {
		return nil
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	own := wire.OwnAddress()
	mask, _ := netip.AddrFrom4([4]byte{255, 255, 255, 255}).Prefix(own.Bits())
	for _, s := range []struct {
		request uint
		value   netip.Addr
	}{{unix.SIOCSIFADDR, own.Addr()}, {unix.SIOCSIFNETMASK, mask.Addr()}} {
		alias, _ := unix.NewIfreq("lo:1")
		_ = alias.SetInet4Addr(s.value.AsSlice())
		if err := unix.IoctlIfreq(fd, s.request, alias); err != nil {
			return err
		}
	}
	flags, _ := unix.NewIfreq("lo")
	flags.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, flags)
}

// openSockets opens what the supervisor will serve on: the resolver's socket,
// then the listeners.
func openSockets(s *wire.Setup) (sockets []*os.File, err error) {
	kind := unix.SOCK_DGRAM
	for _, name := range append([]string{s.Resolver}, s.Listen...) {
		family, address := unix.AF_UNIX, unix.Sockaddr(&unix.SockaddrUnix{Name: name})
		if at, err := netip.ParseAddrPort(name); err == nil {
			family, address = sockaddr(at)
		}
		fd, err := bind(family, kind, address)
		if err != nil {
			return sockets, step("listening on "+name, err)
		}
		sockets, kind = append(sockets, os.NewFile(uintptr(fd), name)), unix.SOCK_STREAM
	}
	return sockets, nil
}

// bind makes a socket at an address, and has a stream socket listen.
func bind(family, kind int, address unix.Sockaddr) (int, error) {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if err = unix.Bind(fd, address); err == nil && kind == unix.SOCK_STREAM {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}
