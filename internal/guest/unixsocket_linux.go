package guest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/clone"
)

// unixName reads a struct sockaddr_un. An abstract name begins with "@", and no
// path does. It returns "" for anything else.
func unixName(raw []byte) string {
	if len(raw) <= 2 || len(raw) > unix.SizeofSockaddrUnix || binary.NativeEndian.Uint16(raw) != unix.AF_UNIX {
		return ""
	}
	if raw[2] == 0 {
		return "@" + string(bytes.TrimRight(raw[3:], "\x00"))
	}
	name, _, _ := bytes.Cut(raw[2:], []byte{0})
	if name[0] == '@' {
		return "./" + string(name)
	}
	return string(name)
}

// abstract places one of the box's abstract names beneath its prefix, unless it
// came from getsockname and is there already.
func (t *sockets) abstract(name string) unix.Sockaddr {
	if !strings.HasPrefix(name, t.prefix) {
		name = t.prefix + name[1:]
	}
	return &unix.SockaddrUnix{Name: name}
}

// listenUnix lets go of the socket, which is found by its name from then on.
func (w *warden) listenUnix(n *notification, s *socket, backlog int) error {
	t := &w.sockets
	address, err := unix.Getsockname(s.fd)
	if err != nil {
		return err
	}
	// The host's programs look for their servers under some abstract names.
	switch a, ok := address.(*unix.SockaddrUnix); {
	case ok && !strings.HasPrefix(a.Name, "@"):
		w.noteFile(n, s, a.Name)
	case !ok || !strings.HasPrefix(a.Name, t.prefix):
		return unix.EINVAL
	}
	if err = unix.Listen(s.fd, backlog); err == nil {
		t.drop(s)
	}
	return err
}

// fileID tells a file from a later one that gets its inode.
type fileID struct {
	major, minor uint32
	inode        uint64
	born         unix.StatxTimestamp
}

func idOf(fd int) fileID {
	var st unix.Statx_t
	_ = unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &st)
	return fileID{st.Dev_major, st.Dev_minor, st.Ino, st.Btime}
}

// maxSocketFiles bounds those that are remembered.
const maxSocketFiles = 1 << 16

// noteFile comes just before s listens. If something listens at its name already,
// the box has moved a socket of the host's there.
func (w *warden) noteFile(n *notification, s *socket, name string) {
	file, err := n.lookUp(unix.AT_FDCWD, name, false)
	if err != nil {
		return
	}
	defer unix.Close(file)
	kind, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_TYPE)
	probe, err := unix.Socket(unix.AF_UNIX, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(probe)
	if !w.writable.holds(file) || !errors.Is(unix.Connect(probe, &unix.SockaddrUnix{Name: ownFD(file)}), unix.ECONNREFUSED) {
		return
	}
	for other := range w.sockets.files {
		if len(w.sockets.files) < maxSocketFiles {
			break
		}
		delete(w.sockets.files, other)
	}
	w.sockets.files[idOf(file)] = true
}

// listenAgain answers for a socket that is not kept: it is connected, or it is a
// Unix socket that listens already and keeps its backlog.
func (t *sockets) listenAgain(n *notification, err error) error {
	if err != nil {
		return err
	}
	inode, _ := socketAt(n.callerFD(int32(n.args[0])))
	for line := range strings.Lines(clone.ReadProc("net/unix")) {
		const flags, number, accepting = 3, 6, "00010000"
		if f := strings.Fields(line); len(f) > number && f[flags] == accepting && f[number] == strconv.FormatUint(inode, 10) {
			return nil
		}
	}
	return unix.EINVAL
}

func (w *warden) connectUnix(n *notification, s *socket, name string) {
	var result error
	switch {
	case name == "":
		result = unix.EINVAL
	case slices.Contains(w.sockets.doors, name):
		result = w.leadUnix(s, name)
	case name[0] == '@':
		result = connectNow(s.fd, w.sockets.abstract(name))
	default:
		result = w.connectFile(n, s, name)
	}
	if errors.Is(result, unix.EAGAIN) && blocks(s.fd) { // the server's queue is full
		time.AfterFunc(10*time.Millisecond, func() { w.later(func() { w.connect(n) }) })
		return
	}
	w.settleConnect(n.id, s, result)
}

// connectFile reaches a socket only if the box made it.
func (w *warden) connectFile(n *notification, s *socket, name string) error {
	fd, err := n.lookUp(unix.AT_FDCWD, name, true)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if !w.writable.holds(fd) {
		return unix.EACCES
	}
	if !w.sockets.files[idOf(fd)] {
		return unix.ECONNREFUSED // as for one that an earlier run left
	}
	return connectNow(s.fd, &unix.SockaddrUnix{Name: ownFD(fd)})
}

// leadUnix is leadPort for a Unix socket. The kernel picks the listener's name.
func (w *warden) leadUnix(s *socket, meant string) error {
	listener, err := bind(unix.AF_UNIX, unix.SOCK_STREAM, &unix.SockaddrUnix{})
	if err != nil {
		return err
	}
	defer unix.Close(listener)
	via, err := unix.Getsockname(listener)
	if err != nil {
		return err
	}
	return w.handOver(listener, s, via, meant, func(fd int, _ unix.Sockaddr) bool {
		peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		return err == nil && int(peer.Pid) == os.Getpid()
	})
}
