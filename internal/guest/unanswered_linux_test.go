package guest

import (
	"net/netip"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// deafSocket drops whatever comes back, a refusal too.
func deafSocket(t *testing.T) *socket {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil || unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_MINTTL, 255) != nil {
		t.Fatal("no socket", err)
	}
	t.Cleanup(func() { _ = unix.Close(fd) })
	return &socket{fd: fd, family: unix.AF_INET}
}

func TestNoAttemptToConnectOutlastsItsListener(t *testing.T) {
	// outlasts does what the warden's second thread would, for a box that connects
	// to its own server and then ends that.
	outlasts := func(connect func(w *warden, s, l *socket) error, end func(w *warden, l *socket)) bool {
		w := &warden{mender: &mender{worker: func() {}, slow: make(chan func(), 1)}}
		fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		s, l := deafSocket(t), &socket{fd: fd, family: unix.AF_INET}
		w.sockets.byInode = map[uint64]*socket{0: l}
		defer w.sockets.drop(l)
		if w.sockets.bindAs(l, netip.AddrPortFrom(localhost(), 0)) != nil || w.sockets.listenPort(l, 1) != nil || connect(w, s, l) != nil {
			t.Fatal("cannot connect")
		}
		if w.sockets.checkAttempts(); !unanswered(s.fd) {
			t.Fatal("it does not wait for a server that listens")
		}
		end(w, l)
		return unanswered(s.fd)
	}
	closed := func(w *warden, l *socket) { w.sockets.drop(l) }
	shutDown := func(w *warden, l *socket) {
		_ = unix.Shutdown(l.fd, unix.SHUT_RDWR)
		select {
		case check := <-w.slow:
			check()
		case <-time.After(time.Minute):
		}
	}
	if !outlasts(func(_ *warden, s, l *socket) error { return connectNow(s.fd, s.onLocalhost(l.port)) }, closed) {
		t.Error("the control ended by itself")
	}
	if outlasts((*warden).connectOwn, closed) {
		t.Error("it outlasted a listener that was closed")
	}
	if outlasts((*warden).connectOwn, shutDown) {
		t.Error("it outlasted a listener that was shut down")
	}
}

func TestNoAttemptToConnectOutlastsTheGatewaysListener(t *testing.T) {
	s := deafSocket(t)
	if err := new(warden).leadPort(s, ""); err == nil || unanswered(s.fd) {
		t.Errorf("it still tries, after %v", err)
	}
}
