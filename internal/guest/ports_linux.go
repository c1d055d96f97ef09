package guest

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// A walled box has port numbers of its own. Whatever it binds is really on a port
// of 127.0.0.1 that the kernel picks, so it can neither face a network nor stand
// in for a service of the host's, and it connects only to what it has bound.

func localhost() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

func isLocal(a netip.Addr) bool { return a.Unmap().IsLoopback() || a.Unmap().IsUnspecified() }

// onLocalhost spells a port of 127.0.0.1 for the socket's family.
func (s *socket) onLocalhost(port uint16) unix.Sockaddr {
	if s.family == unix.AF_INET {
		return &unix.SockaddrInet4{Addr: localhost().As4(), Port: int(port)}
	}
	_ = unix.SetsockoptInt(s.fd, unix.SOL_IPV6, unix.IPV6_V6ONLY, 0)
	return &unix.SockaddrInet6{Addr: localhost().As16(), Port: int(port)}
}

func addrPort(address unix.Sockaddr) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}

func boundTo(fd int) netip.AddrPort {
	address, _ := unix.Getsockname(fd)
	return addrPort(address)
}

// covers reports whether a socket's name takes connections for an address.
func (s *socket) covers(a netip.Addr) bool {
	own, a := s.name.Addr().Unmap(), a.Unmap()
	if own.IsUnspecified() {
		return own.Is4() == a.Is4() || own.Is6() && !s.v6Only
	}
	return own == a || a.IsUnspecified() && own.Is4() == a.Is4()
}

func option(fd, level, name int) bool {
	value, _ := unix.GetsockoptInt(fd, level, name)
	return value != 0
}

// door returns the supervisor's address that a local one means, or "".
func (t *sockets) door(to netip.AddrPort) string {
	name := netip.AddrPortFrom(localhost(), to.Port()).String()
	if a := to.Addr().Unmap(); a != localhost() && !a.IsUnspecified() || !slices.Contains(t.doors, name) {
		return ""
	}
	return name
}

// taken reports whether another of the box's sockets listens under the name of s.
func (t *sockets) taken(s *socket) bool {
	return s.name.Port() != 0 && (t.door(s.name) != "" || len(t.held(t.all(func(o *socket) bool {
		return o.inode != s.inode && o.accepts() && o.name.Port() == s.name.Port() && (!o.shared || !s.shared) &&
			(o.covers(s.name.Addr()) || s.covers(o.name.Addr()))
	}))) > 0)
}

// accepts asks the kernel, since shutdown ends listening.
func (s *socket) accepts() bool {
	return s.listens && option(s.fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
}

func (t *sockets) bindPort(s *socket, raw []byte) error {
	name, ok := parseSockaddr(raw)
	switch {
	case !ok || name.Addr().Is4() != (s.family == unix.AF_INET):
		return unix.EAFNOSUPPORT
	case !isLocal(name.Addr()):
		return unix.EADDRNOTAVAIL
	}
	return t.bindAs(s, name)
}

func (t *sockets) bindAs(s *socket, name netip.AddrPort) error {
	wanted := socket{inode: s.inode, name: name, v6Only: option(s.fd, unix.SOL_IPV6, unix.IPV6_V6ONLY), shared: option(s.fd, unix.SOL_SOCKET, unix.SO_REUSEPORT)}
	if t.taken(&wanted) {
		return unix.EADDRINUSE
	}
	port, err := s.pin()
	if err != nil {
		return err
	}
	if name.Port() == 0 {
		name = netip.AddrPortFrom(name.Addr(), port)
	}
	t.Lock()
	defer t.Unlock()
	s.name, s.port, s.v6Only, s.shared = name, port, wanted.v6Only, wanted.shared
	return nil
}

// pin binds s to a free port, by its number. One that the kernel chose in that same
// call would be given up at shutdown, or never taken with IP_BIND_ADDRESS_NO_PORT,
// and a bind that the box slipped past the warden could then move the socket.
func (s *socket) pin() (port uint16, err error) {
	const attempts = 16 // another process may get there first
	for range attempts {
		scout, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return 0, err
		}
		err = unix.Bind(scout, &unix.SockaddrInet4{Addr: localhost().As4()})
		port = boundTo(scout).Port()
		if _ = unix.Close(scout); err != nil {
			return 0, err
		}
		if err = unix.Bind(s.fd, s.onLocalhost(port)); !errors.Is(err, unix.EADDRINUSE) {
			return port, err
		}
	}
	return 0, unix.EADDRINUSE
}

func (t *sockets) listenPort(s *socket, backlog int) error {
	if !s.name.IsValid() { // the kernel would bind it on every interface
		anywhere := netip.IPv4Unspecified()
		if s.family == unix.AF_INET6 {
			anywhere = netip.IPv6Unspecified()
		}
		if err := t.bindAs(s, netip.AddrPortFrom(anywhere, 0)); err != nil {
			return err
		}
	}
	if t.taken(s) {
		return unix.EADDRINUSE
	}
	err := unix.Listen(s.fd, backlog)
	t.Lock()
	defer t.Unlock()
	s.listens = err == nil
	return err
}

// listener returns the box's own that takes connections for an address, or nil.
// The warden's duplicate keeps its port from becoming another process's.
func (t *sockets) listener(to netip.AddrPort) *socket {
	found := t.held(t.all(func(s *socket) bool { return s.name.Port() == to.Port() && s.accepts() && s.covers(to.Addr()) }))
	if len(found) == 0 {
		return nil
	}
	return found[0]
}

// socketName tells the caller the name that it gave a socket.
func (w *warden) socketName(n *notification) {
	var name netip.AddrPort
	if s, _ := w.sockets.of(n); s != nil {
		w.sockets.Lock()
		name = s.name
		w.sockets.Unlock()
	}
	room := n.memory(n.args[2], 4)
	if !name.IsValid() || len(room) < 4 {
		w.proceed(n.id)
		return
	}
	raw := formatSockaddr(name)
	fits := min(len(raw), int(binary.NativeEndian.Uint32(room)))
	// Unlike its number, this cannot come to mean a process of the host's.
	memory, err := openMemory(int(n.pid), unix.O_WRONLY)
	if err != nil {
		w.proceed(n.id)
		return
	}
	defer unix.Close(memory)
	if !w.stillWaiting(n.id) {
		return
	}
	write := func(address uint64, data []byte) error {
		if size, err := unix.Pwrite(memory, data, int64(address)); err != nil || size < len(data) {
			return unix.EFAULT
		}
		return nil
	}
	w.answer(n.id, errors.Join(write(n.args[1], raw[:fits]), write(n.args[2], binary.NativeEndian.AppendUint32(nil, uint32(len(raw))))))
}

// formatSockaddr is the reverse of parseSockaddr.
func formatSockaddr(at netip.AddrPort) []byte {
	family, size, address := unix.AF_INET6, unix.SizeofSockaddrInet6, 8
	if at.Addr().Is4() {
		family, size, address = unix.AF_INET, unix.SizeofSockaddrInet4, 4
	}
	raw := make([]byte, size)
	binary.NativeEndian.PutUint16(raw, uint16(family))
	binary.BigEndian.PutUint16(raw[2:], at.Port())
	copy(raw[address:], at.Addr().AsSlice())
	return raw
}

// wardedKnock is a walled box's connect call that waits for the supervisor's word.
type wardedKnock struct {
	socket *socket
	to     string
}

func (w *warden) connectPort(n *notification, s *socket, raw []byte) {
	to, ok := parseSockaddr(raw)
	to = netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
	var result error = unix.ECONNREFUSED
	switch {
	case !ok:
		result = unix.EAFNOSUPPORT
	case w.sockets.resolver != "" && isNameServer(to) && w.sockets.door(to) == "" && (!isLocal(to.Addr()) || w.sockets.listener(to) == nil):
		result = w.leadPort(s, w.sockets.resolver)
	case !isLocal(to.Addr()):
		w.knocking.Store(n.id, wardedKnock{s, to.String()})
		_ = w.conn.Send(wire.Message{Knock: &wire.Knock{ID: int64(n.id), Address: to.String()}})
		return
	case w.sockets.door(to) != "":
		result = w.leadPort(s, w.sockets.door(to))
	default:
		if l := w.sockets.listener(to); l != nil {
			result = w.connectOwn(s, l)
		}
	}
	w.settleConnect(n.id, s, result)
}

// admit finishes a call that has knocked.
func (w *warden) admit(id uint64, k wardedKnock, allowed bool) {
	switch kept := w.sockets.all(func(s *socket) bool { return s == k.socket }); {
	case len(kept) == 0:
		w.answer(id, unix.EBADF)
	case !allowed:
		w.answer(id, unix.EACCES)
	default:
		w.settleConnect(id, k.socket, w.leadPort(k.socket, k.to))
	}
}

// leadPort connects a socket to a listener that lasts only that long, and gives the
// other end to the supervisor. So the gateway has no port for others to find.
func (w *warden) leadPort(s *socket, meant string) error {
	listener, err := bind(unix.AF_INET, unix.SOCK_STREAM, &unix.SockaddrInet4{Addr: localhost().As4()})
	if err != nil {
		return err
	}
	defer func() {
		if unanswered(s.fd) { // it would go on trying a port that is free again
			abandon(s.fd)
		}
		_ = unix.Close(listener)
	}()
	return w.handOver(listener, s, s.onLocalhost(boundTo(listener).Port()), meant, func(_ int, peer unix.Sockaddr) bool {
		return addrPort(peer) == boundTo(s.fd)
	})
}

// handOver returns what connect did. It turns away whoever else got there first.
func (w *warden) handOver(listener int, s *socket, via unix.Sockaddr, meant string, isOwn func(fd int, peer unix.Sockaddr) bool) error {
	if err := unix.SetsockoptTimeval(listener, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 1}); err != nil {
		return err
	}
	result := connectNow(s.fd, via)
	if result != nil && !errors.Is(result, unix.EINPROGRESS) {
		return result
	}
	for {
		fd, peer, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return unix.ECONNREFUSED
		}
		if !isOwn(fd, peer) {
			_ = unix.Close(fd)
			continue
		}
		end := os.NewFile(uintptr(fd), "connection")
		_ = w.conn.Send(wire.Message{Connection: &wire.Connection{Address: meant}}, end)
		_ = end.Close()
		return result
	}
}

// serverAt says where the supervisor finds the box's server on a port.
func (w *warden) serverAt(port uint16) []netip.AddrPort {
	for _, addr := range []netip.Addr{localhost(), netip.IPv6Loopback()} {
		if l := w.sockets.listener(netip.AddrPortFrom(addr, port)); l != nil {
			return []netip.AddrPort{netip.AddrPortFrom(localhost(), l.port)}
		}
	}
	return nil
}
