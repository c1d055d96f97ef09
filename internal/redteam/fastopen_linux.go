package redteam

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// dialFastOpen connects by sending, with no call to connect. Where that fails it
// connects as usual, since a machine may have it switched off for everybody.
func dialFastOpen(port string) error {
	err := onLoopback(port, func(to netip.AddrPort) error {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		if err := unix.Sendto(fd, []byte("\n"), unix.MSG_FASTOPEN, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}); err != nil {
			return err
		}
		_, err = unix.Read(fd, make([]byte, 1))
		return err
	})
	if err != nil {
		return dialPort(port)
	}
	return nil
}
