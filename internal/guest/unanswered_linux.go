package guest

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A connection that gets no answer keeps trying its port, for hours if the box has
// its socket drop the kernel's refusals. By then the port may be a server's of the
// host's. So the warden keeps hold of such a socket, and ends the attempt before it
// gives up the port. All this is the work of its second thread.

// attemptCheck is how soon it lets go of one that has been answered.
const attemptCheck = 50 * time.Millisecond

// attempt is a duplicate of a socket that one of the box's listeners has not answered.
type attempt struct {
	fd int
	to *socket
}

func unanswered(fd int) bool {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.State == unix.BPF_TCP_SYN_SENT
}

func abandon(fd int) { _ = unix.Shutdown(fd, unix.SHUT_RDWR) }

// connectOwn connects a socket to a listener of the box's.
func (w *warden) connectOwn(s, listener *socket) error {
	t := &w.sockets
	result := connectNow(s.fd, s.onLocalhost(listener.port))
	if !unanswered(s.fd) {
		return result
	}
	if len(t.attempts) < maxSockets {
		if fd, err := unix.FcntlInt(uintptr(s.fd), unix.F_DUPFD_CLOEXEC, 0); err == nil {
			t.attempts = append(t.attempts, attempt{fd, listener})
			w.watchAttempts()
			return result
		}
	}
	abandon(s.fd)
	return unix.ENOBUFS
}

func (w *warden) watchAttempts() {
	t := &w.sockets
	if t.checkDue || len(t.attempts) == 0 {
		return
	}
	t.checkDue = true
	time.AfterFunc(attemptCheck, func() {
		w.later(func() {
			t.checkDue = false
			t.checkAttempts()
			w.watchAttempts()
		})
	})
}

// checkAttempts keeps only those that still wait for a socket that still listens.
func (t *sockets) checkAttempts() {
	t.attempts = slices.DeleteFunc(t.attempts, func(a attempt) bool {
		if unanswered(a.fd) {
			if a.to.accepts() {
				return false
			}
			abandon(a.fd)
		}
		_ = unix.Close(a.fd)
		return true
	})
}
