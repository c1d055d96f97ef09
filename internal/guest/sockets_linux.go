package guest

import (
	"encoding/hex"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A walled box shares the host's network, so its processes never connect or listen
// by themselves. The warden makes each socket, keeps a duplicate, and makes those
// calls on that. It lets go of a socket once it is connected.

const (
	socketKind = 0xf // the bits of a type that are not flags
	// sweepFrom is the least number of kept sockets at which the warden looks for
	// those that the box has closed.
	sweepFrom = 128
	// maxSockets bounds those that are kept.
	maxSockets = 4096
)

// socket is one of the box's that is not connected, or that listens.
type socket struct {
	fd, family int
	inode      uint64
	// seenAt is where in /proc the box was last seen to hold it.
	seenAt string
	// name is what the box bound it to, and port where it really is on 127.0.0.1.
	name   netip.AddrPort
	port   uint16
	v6Only bool
	// shared is SO_REUSEPORT.
	shared, listens bool
}

// sockets is the warden's table. The listening thread adds to it, and only the
// other thread changes or removes an entry.
type sockets struct {
	sync.Mutex
	byInode map[uint64]*socket
	sweepAt int
	// doors are the addresses that lead to the supervisor.
	doors []string
	// resolver is the door for questions to a name server, if there is one.
	resolver string
	// prefix sets the box's abstract Unix names apart from the host's.
	prefix string
	// files are those at which the box has listened.
	files map[fileID]bool
	// attempts are the connections that wait for one of the box's listeners.
	attempts []attempt
	checkDue bool
}

func (t *sockets) init(doors []string) error {
	var random [8]byte
	_, err := unix.Getrandom(random[:], 0)
	t.byInode, t.sweepAt, t.doors, t.prefix = map[uint64]*socket{}, sweepFrom, doors, "@cordon-"+hex.EncodeToString(random[:])+"/"
	t.files = map[fileID]bool{}
	for _, door := range doors {
		if strings.HasPrefix(door, "/") { // for clients that look before they connect
			_ = unix.Mknod(door, unix.S_IFSOCK|0o600, 0)
		}
	}
	return err
}

// socket makes one for the caller. The filter has checked the arguments.
func (w *warden) socket(n *notification) {
	t, family, kind := &w.sockets, int(int32(n.args[0])), int(int32(n.args[1]))
	t.Lock()
	kept := len(t.byInode)
	due := kept >= t.sweepAt
	if due {
		t.sweepAt = maxSockets + 1
	}
	t.Unlock()
	if due {
		w.later(t.sweep)
	}
	if kept >= maxSockets {
		w.answer(n.id, unix.ENOBUFS)
		return
	}
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, int(int32(n.args[2])))
	if errors.Is(err, unix.EMFILE) {
		w.later(t.sweep)
	}
	if err != nil {
		w.answer(n.id, err)
		return
	}
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st)
	// Under the lock, so that no sweep finds it kept and not yet the caller's.
	t.Lock()
	defer t.Unlock()
	t.byInode[st.Ino] = &socket{fd: fd, family: family, inode: st.Ino}
	w.give(n, fd, kind&unix.SOCK_CLOEXEC != 0)
}

// socketAt returns the inode of the socket that a descriptor's link leads to.
func socketAt(link string) (uint64, error) {
	target, err := readLink(link)
	if errors.Is(err, unix.ENOENT) {
		return 0, unix.EBADF
	} else if err != nil {
		return 0, err
	}
	number, ok := strings.CutPrefix(target, "socket:[")
	if !ok {
		return 0, unix.ENOTSOCK
	}
	return strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64)
}

// of returns the socket in a call's first argument, or nil if that is not kept.
func (t *sockets) of(n *notification) (*socket, error) {
	link := n.callerFD(int32(n.args[0]))
	inode, err := socketAt(link)
	t.Lock()
	defer t.Unlock()
	s := t.byInode[inode]
	if s != nil {
		s.seenAt = link
	}
	return s, err
}

func (t *sockets) drop(s *socket) {
	t.Lock()
	defer t.Unlock()
	if t.byInode[s.inode] == s {
		delete(t.byInode, s.inode)
		if s.listens {
			s.listens = false
			t.checkAttempts()
		}
		_ = unix.Close(s.fd)
	}
}

// all returns the sockets that fit. fits is called with the lock held.
func (t *sockets) all(fits func(*socket) bool) (found []*socket) {
	t.Lock()
	defer t.Unlock()
	for _, s := range t.byInode {
		if fits(s) {
			found = append(found, s)
		}
	}
	return found
}

func (t *sockets) sweep() {
	t.held(t.all(func(*socket) bool { return true }))
	t.Lock()
	defer t.Unlock()
	t.sweepAt = min(max(sweepFrom, 2*len(t.byInode)), maxSockets)
}

// held returns those that the box still has open, and drops the others.
func (t *sockets) held(some []*socket) []*socket {
	missing := map[uint64]*socket{}
	t.Lock()
	for _, s := range some {
		if inode, _ := socketAt(s.seenAt); inode != s.inode {
			missing[s.inode] = s
		}
	}
	t.Unlock()
	// Twice, since a daemon may hand its socket to a child and end meanwhile.
	for pass := 0; pass < 2 && len(missing) > 0; pass++ {
		for _, r := range descendants(os.Getpid()) {
			dir := "/proc/" + strconv.Itoa(r.id) + "/fd/"
			entries, _ := readDir(unix.AT_FDCWD, dir)
			for _, e := range entries {
				if inode, _ := socketAt(dir + e.Name()); missing[inode] != nil {
					t.Lock()
					missing[inode].seenAt = dir + e.Name()
					t.Unlock()
					delete(missing, inode)
				}
			}
		}
	}
	for _, s := range missing {
		t.drop(s)
	}
	return slices.DeleteFunc(some, func(s *socket) bool { return missing[s.inode] != nil })
}

// address reads the one in a call's second and third arguments.
func (n *notification) address() ([]byte, error) {
	size := int(int32(n.args[2]))
	if size < 2 || size > unix.SizeofSockaddrAny+16 { // struct sockaddr_storage
		return nil, unix.EINVAL
	}
	raw := n.memory(n.args[1], size)
	if len(raw) < size {
		return nil, unix.EFAULT
	}
	return raw, nil
}

// bind may leave a call to the kernel, where Landlock judges a path. A caller that
// slips in another socket or address can only keep that address from others, since
// listen looks again.
func (w *warden) bind(n *notification) {
	s, _ := w.sockets.of(n)
	raw, err := n.address()
	switch {
	case s == nil || err != nil:
		w.proceed(n.id)
	case s.family != unix.AF_UNIX:
		w.answer(n.id, w.sockets.bindPort(s, raw))
	case strings.HasPrefix(unixName(raw), "@"):
		w.answer(n.id, unix.Bind(s.fd, w.sockets.abstract(unixName(raw))))
	default:
		w.proceed(n.id)
	}
}

func (w *warden) listen(n *notification) error {
	s, err := w.sockets.of(n)
	switch backlog := int(int32(n.args[1])); {
	case s == nil:
		return w.sockets.listenAgain(n, err)
	case s.family == unix.AF_UNIX:
		return w.listenUnix(n, s, backlog)
	default:
		return w.sockets.listenPort(s, backlog)
	}
}

func (w *warden) connect(n *notification) {
	s, err := w.sockets.of(n)
	if s == nil && err == nil {
		err = unix.EISCONN // some clients call again to learn how the first call went
	}
	var raw []byte
	if err == nil {
		raw, err = n.address()
	}
	switch {
	case err != nil || !w.stillWaiting(n.id):
		w.answer(n.id, err)
	case s.family == unix.AF_UNIX:
		w.connectUnix(n, s, unixName(raw))
	default:
		w.connectPort(n, s, raw)
	}
}

// settleConnect ends a connect call, and lets go of a socket that it connected.
func (w *warden) settleConnect(id uint64, s *socket, result error) {
	if result == nil || errors.Is(result, unix.EINPROGRESS) {
		if w.sockets.drop(s); result != nil {
			result = unix.EINPROGRESS
		}
	}
	w.answer(id, result)
}

func blocks(fd int) bool {
	flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	return flags&unix.O_NONBLOCK == 0
}

// connectNow never waits, as it would for a server that has stopped accepting. A
// TCP socket that blocks then waits in its first read or write.
func connectNow(fd int, to unix.Sockaddr) error {
	if !blocks(fd) {
		return unix.Connect(fd, to)
	}
	_ = unix.SetNonblock(fd, true)
	err := unix.Connect(fd, to)
	if _ = unix.SetNonblock(fd, false); errors.Is(err, unix.EINPROGRESS) {
		return nil
	}
	return err
}
