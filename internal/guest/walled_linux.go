package guest

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// WalledName is the only argument of a process that is to become a guest with no
// namespaces. It is bare, and confines its commands by Landlock and seccomp.
const WalledName = "cordon-landlock"

// walled is set, along with bare, in such a guest.
var walled bool

// The versions of Landlock from which seccomp need not stand in for a right.
const (
	truncateABI = 3
	portsABI    = 4
	// ScopeABI keeps signals within a box.
	ScopeABI = 6
)

// warden answers the calls that Landlock cannot judge. Unlike the mender it does
// decide, so it never lets a call go on because of what it read in the caller's
// memory: it makes the call itself, from its own copy and on its own descriptor.
type warden struct {
	*mender
	writable  writable
	sockets   sockets
	terminals terminals
	// oomScore is the guest's oom_score_adj, if it can be changed.
	oomScore *os.File
}

// disarm takes every capability and extra group from all the guest's threads, so
// that a call made for a command can do no more than the command's user.
func disarm() error {
	// Only root may do these two. With no_new_privs neither gives anything back.
	for capability := uintptr(0); unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) == nil; {
		capability++
	}
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_SETGROUPS, 0, 0, 0)
	header, none := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0); errno == unix.ENOTSUP {
		return errors.New("this cordon was built with cgo, whose threads Go cannot reach; build it with CGO_ENABLED=0")
	} else if errno != 0 {
		return errno
	}
	return nil
}

// setUpWalled confines the main thread.
func (g *guest) setUpWalled(s *wire.Setup) error {
	w := &warden{mender: g.mender}
	w.oomScore, _ = os.OpenFile("/proc/self/oom_score_adj", os.O_RDWR, 0) // while it is dumpable
	if err := errors.Join(disarm(), adoptOrphans(), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)); err != nil {
		return step("dropping privileges", err)
	}
	if err := w.sockets.init(s.Listen); err != nil {
		return step("preparing the box's network", err)
	}
	w.sockets.resolver = s.Resolver
	rules, err := newRuleset(true)
	if err != nil {
		return step("starting Landlock", err)
	}
	if w.writable, err = rules.grant(s.Mounts); err != nil {
		return err
	}
	if err := errors.Join(rules.grantKernelFiles(), w.terminals.reserve(rules)); err != nil {
		return err
	}
	// A command can give the terminal to the guest's group. The runtime resets
	// these in a child, since it has handlers for them.
	ignore(unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)
	go g.outlastSupervisor()
	g.reserveThreads()
	startThreads(spareThreads + 2) // for the above, and for aside
	if err := g.joinCgroups(); err != nil {
		return step("joining the cgroup", err)
	}
	abi, err := rules.enforce()
	if err != nil {
		return step("enforcing Landlock", err)
	}
	if _, err := seccomp(filter(nil), 0); err != nil {
		return step("installing the seccomp filter", err)
	}
	listener, err := listenTo(wardenFilter(abi, uint32(os.Getpid())))
	if err != nil {
		return step("installing the seccomp listener", err)
	}
	g.mender.warden = w
	g.mender.execs.watch(&s.Watch)
	g.mender.start(listener)
	g.ready = true
	return g.conn.Send(wire.Message{Ready: &wire.Ready{LandlockABI: abi, Knocks: true, Doorless: true}})
}

// outlastSupervisor ends the box when the stream closes, whatever the main thread
// is waiting for. No parent-death signal may: it would leave the orphans running.
func (g *guest) outlastSupervisor() {
	hangup := []unix.PollFd{{Fd: controlFD, Events: unix.POLLRDHUP}}
	for hangup[0].Revents == 0 {
		_, _ = unix.Poll(hangup, -1)
	}
	g.killAll()
	unix.Exit(0)
}

// expendable has the processes that are forked meanwhile be the first to die when
// memory runs out. Many small ones could else have the guest killed, and outlive it.
func (w *warden) expendable() (done func()) {
	if w == nil || w.oomScore == nil {
		return func() {}
	}
	own := make([]byte, len("-1000\n"))
	size, _ := w.oomScore.ReadAt(own, 0)
	_, _ = w.oomScore.WriteAt([]byte("1000"), 0)
	return func() { _, _ = w.oomScore.WriteAt(own[:size], 0) }
}

// aside keeps a walled guest's main thread from calls that wait for the warden.
// Some cannot be preempted, so a garbage collection would then wait for ever.
func aside(do func()) {
	if !walled {
		do()
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		do()
	}()
	<-done
}

// judge answers a call that is not an exec.
func (w *warden) judge(n *notification) {
	switch n.call {
	case unix.SYS_SOCKET:
		w.socket(n)
	case unix.SYS_BIND:
		w.later(func() { w.bind(n) })
	case unix.SYS_LISTEN:
		w.later(func() { w.answer(n.id, w.listen(n)) })
	case unix.SYS_CONNECT:
		w.later(func() { w.connect(n) })
	case unix.SYS_GETSOCKNAME:
		w.socketName(n)
	case unix.SYS_IOCTL:
		w.terminalPeer(n)
	default:
		if c, ok := metadataCall(n); ok {
			w.answer(n.id, w.change(n, c))
		} else if err := checkKin(n); err != nil {
			w.answer(n.id, err)
		} else {
			w.proceed(n.id) // judged by its registers, which cannot change
		}
	}
}

// give ends a call with a new descriptor of the caller's, a duplicate of fd.
func (w *warden) give(n *notification, fd int, closeOnExec bool) {
	add := struct { // struct seccomp_notif_addfd
		id                            uint64
		flags, source, at, afterwards uint32
	}{id: n.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, source: uint32(fd)}
	if closeOnExec {
		add.afterwards = unix.O_CLOEXEC
	}
	// A signal to this thread would count the call as answered, with no descriptor.
	all := unix.Sigset_t{Val: [16]uint64{^uint64(0)}}
	var old unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &all, &old)
	err := w.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
	if err != nil {
		w.answer(n.id, err)
	}
}
