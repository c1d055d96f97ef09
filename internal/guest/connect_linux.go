package guest

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// knock is a connect call that waits for the supervisor's word.
type knock struct {
	socket int // the caller's
	to     netip.AddrPort
}

// connect leads a TCP connection for any address but the box's own to the
// supervisor. Listening on each allowed address and port would do that too, but
// would take those ports from the box's own servers.
func (m *mender) connect(n *notification) {
	to, ok := parseSockaddr(n.memory(n.args[1], unix.SizeofSockaddrInet6))
	addr := to.Addr().Unmap()
	if !ok || addr.IsLoopback() || addr.IsUnspecified() || addr == wire.OwnAddress().Addr() {
		m.proceed(n.id)
		return
	}
	socket, err := n.descriptor(int(int32(n.args[0])))
	if err != nil {
		m.proceed(n.id)
		return
	}
	// Some clients call connect again to learn how the first call went. The
	// kernel then ignores the address, and has the answer.
	if info, err := unix.GetsockoptTCPInfo(socket, unix.IPPROTO_TCP, unix.TCP_INFO); err != nil || info.State != unix.BPF_TCP_CLOSE {
		_ = unix.Close(socket)
		m.proceed(n.id)
		return
	}
	m.knocking.Store(n.id, knock{socket, to})
	_ = m.conn.Send(wire.Message{Knock: &wire.Knock{ID: int64(n.id), Address: netip.AddrPortFrom(addr, to.Port()).String()}})
}

// parseSockaddr reads a struct sockaddr_in or sockaddr_in6.
func parseSockaddr(raw []byte) (netip.AddrPort, bool) {
	if len(raw) < 8 {
		return netip.AddrPort{}, false
	}
	switch family, port := binary.NativeEndian.Uint16(raw), binary.BigEndian.Uint16(raw[2:]); {
	case family == unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:8])), port), true
	case family == unix.AF_INET6 && len(raw) >= 24:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:24])), port), true
	}
	return netip.AddrPort{}, false
}

func sockaddr(at netip.AddrPort) (family int, address unix.Sockaddr) {
	if at.Addr().Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
}

// descriptor returns a duplicate of one of the caller's descriptors.
func (n *notification) descriptor(fd int) (int, error) {
	process, err := unix.PidfdOpen(int(n.pid), 0)
	if err != nil { // the caller is a thread
		if process, err = unix.PidfdOpen(processOf(int(n.pid)), 0); err != nil {
			return -1, err
		}
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, fd, 0)
}

// admit finishes a call that has knocked.
func (m *mender) admit(a *wire.Admit) {
	value, _ := m.knocking.LoadAndDelete(uint64(a.ID))
	if k, ok := value.(wardedKnock); ok {
		m.later(func() { m.warden.admit(uint64(a.ID), k, a.Allowed) })
	}
	k, ok := value.(knock)
	if !ok {
		return
	}
	m.later(func() {
		var result error = unix.EACCES
		if a.Allowed {
			result = m.lead(k)
		}
		_ = unix.Close(k.socket)
		m.answer(uint64(a.ID), result)
	})
}

// lead connects the caller's socket to a listener made for it alone, and gives
// the other end to the supervisor. It returns what connect did.
func (m *mender) lead(k knock) error {
	// A stand-in address is local, so the caller sees the peer that it expects.
	meant := k.to.Addr().Unmap()
	via := netip.IPv6Loopback()
	if wire.OwnAddress().Contains(meant) && !contained { // which lacks the right to make it so
		via = meant
	} else if meant.Is4() {
		via = localhost()
	}
	family, address := sockaddr(netip.AddrPortFrom(via, 0))
	listener, err := bind(family, unix.SOCK_STREAM, address)
	if err != nil {
		return err
	}
	defer unix.Close(listener)
	address, err = unix.Getsockname(listener)
	if in4, ok := address.(*unix.SockaddrInet4); ok && k.to.Addr().Is4In6() {
		address = &unix.SockaddrInet6{Addr: via.As16(), Port: in4.Port}
	}
	if err := errors.Join(err, unix.SetsockoptTimeval(listener, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 1})); err != nil {
		return err
	}
	result := unix.Connect(k.socket, address)
	if result != nil && !errors.Is(result, unix.EINPROGRESS) {
		return result
	}
	fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
	if err != nil {
		return unix.ECONNREFUSED
	}
	end := os.NewFile(uintptr(fd), "connection")
	defer end.Close()
	_ = m.conn.Send(wire.Message{Connection: &wire.Connection{Address: netip.AddrPortFrom(meant, k.to.Port()).String()}}, end)
	return result
}

// dial connects to a server on the box's loopback for the supervisor.
func (m *mender) dial(d *wire.Dial) {
	m.later(func() {
		answer := wire.Message{Dialed: &wire.Dialed{ID: d.ID}}
		port := uint16(d.Port)
		places := []netip.AddrPort{netip.AddrPortFrom(localhost(), port), netip.AddrPortFrom(netip.IPv6Loopback(), port)}
		if m.warden != nil {
			places = m.warden.serverAt(port)
		}
		for _, at := range places {
			family, address := sockaddr(at)
			fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			if err != nil {
				continue
			}
			file := os.NewFile(uintptr(fd), "connection")
			// Only a server that has stopped accepting makes this wait.
			_ = unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Usec: 50_000})
			if err = unix.Connect(fd, address); err == nil || errors.Is(err, unix.EINPROGRESS) {
				_ = m.conn.Send(answer, file)
				_ = file.Close()
				return
			}
			_ = file.Close()
		}
		_ = m.conn.Send(answer)
	})
}
