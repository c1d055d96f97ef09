package guest

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// mender helps along the system calls that would otherwise fail in a box:
// renaming a directory on an overlay, and connecting to the outside. Seccomp
// holds each such call until the mender has answered. It holds exec calls too,
// which the mender reports to the supervisor.
//
// It decides nothing. Its threads share the box's mounts and network, and act
// with no capabilities, so a caller that races it gains nothing that it could
// not do itself. One thread listens and answers what it can at once; the other
// does all that may take a while, so that no other process is held up.
type mender struct {
	conn      *wire.Conn
	listener  int
	listening <-chan struct{} // closed once the first thread is there
	started   chan struct{}
	worker    func() // starts the other, once
	slow      chan func()
	// rebuilding is held while a directory is in pieces.
	rebuilding sync.Mutex
	// knocking maps each call that waits for the supervisor to its knock.
	knocking  sync.Map
	execs     execs
	collector collector
	// warden is set in a walled box, where it takes all calls but exec.
	warden *warden
	// layered holds the devices of the mounts that are wire.Mount.Layered.
	layered []uint64
}

// notification and response are struct seccomp_notif and seccomp_notif_resp.
type notification struct {
	id         uint64
	pid, flags uint32
	call, arch uint32
	ip         uint64
	args       [6]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32 // negated
	flags uint32
}

func newMender(conn *wire.Conn) *mender {
	m := &mender{conn: conn, started: make(chan struct{}), slow: make(chan func(), 256)}
	m.worker = sync.OnceFunc(func() { <-onOwnThread(m.work) })
	m.listening = onOwnThread(m.listen)
	return m
}

// onOwnThread runs loop on a new thread with no capability in effect, and closes
// the channel once that thread is there.
func onOwnThread(loop func()) <-chan struct{} {
	there := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if keepOnlyTracing() != nil {
			unix.Exit(1) // which ends the box
		}
		close(there)
		loop()
	}()
	return there
}

// later gives the other thread a job.
func (m *mender) later(job func()) {
	m.worker()
	m.slow <- job
}

// start serves the notifications on listener.
func (m *mender) start(listener int) {
	// Hand the CPU straight over in both directions, where the kernel can.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	m.listener = listener
	close(m.started)
}

// finish waits until no directory is half rebuilt.
func (m *mender) finish() {
	m.rebuilding.Lock()
	defer m.rebuilding.Unlock()
}

func (m *mender) listen() {
	<-m.started
	for {
		var n notification
		switch errno := receive(m.listener, &n); {
		case errno == unix.EINTR || errno == unix.ENOENT: // the caller has gone
		case errno != 0:
			_ = unix.Close(m.listener) // the calls now fail instead of hanging
			return
		case slices.Contains(execCalls(), n.call):
			m.exec(&n)
		case m.warden != nil:
			m.warden.judge(&n)
		case slices.Contains(renameCalls(), n.call):
			m.rename(&n)
		default:
			m.connect(&n)
		}
	}
}

func (m *mender) work() {
	for job := range m.slow {
		job()
	}
}

// proceed lets the kernel carry out a call, with all its usual checks.
func (m *mender) proceed(id uint64) {
	answer := response{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	_ = m.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
}

// answer ends a call with the given result, in the kernel's place.
func (m *mender) answer(id uint64, err error) {
	errno, _ := errors.AsType[unix.Errno](err)
	answer := response{id: id, errno: -int32(errno)}
	_ = m.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
}

func (m *mender) stillWaiting(id uint64) bool {
	return m.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&id)) == nil
}

func (m *mender) ioctl(request uintptr, arg unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(m.listener), request, uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}

// memory reads up to size bytes of the caller's.
func (n *notification) memory(address uint64, size int) []byte {
	buf := make([]byte, size)
	got, _ := readMemory(int(n.pid), address, buf)
	return buf[:got]
}
