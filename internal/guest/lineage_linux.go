package guest

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/guard"
	"cordon/internal/wire"
)

// lineage knows the commands that the guest starts, and what a person has allowed
// a process and its descendants.
type lineage struct {
	birth      atomic.Pointer[birth]
	firstRight uint64 // the main thread's

	mu        sync.Mutex
	approvals []approval
}

// birth is a command that the guest is starting.
type birth struct {
	spawn *wire.Spawn
	// mark can be read from the child, which shares the guest's memory.
	mark [16]byte
	// right is its birthright, for where that cannot be read.
	right uint64
}

// approval is a person's leave for one process to run one command.
type approval struct {
	relative
	forms []string
}

// forkFor returns the way to start the command of s, which the supervisor has
// already judged.
func (m *mender) forkFor(s *wire.Spawn) forkExec {
	return func(path string, argv []string, attr *syscall.ProcAttr) (int, error) {
		b := &birth{spawn: s}
		if _, err := unix.Getrandom(b.mark[:], 0); err != nil {
			return 0, errors.New("starting the command: " + err.Error())
		}
		l := &m.execs.lineage
		if vmReadDenied() {
			var err error
			if b.right, err = l.nextBirthright(); err != nil {
				return 0, err
			}
		}
		defer m.warden.expendable()()
		m.collector.hold()
		defer m.collector.release()
		l.birth.Store(b)
		defer l.birth.Store(nil)
		return syscall.ForkExec(path, argv, attr)
	}
}

// adopt reports whether a call is that of the guest's own child, and notes it if so.
func (l *lineage) adopt(n *notification) bool {
	b := l.birth.Load()
	if b == nil || !b.made(n) {
		return false
	}
	if s := b.spawn; s.Approved {
		p, _ := inspect(n.resolve(s.Path), s.Path)
		l.approve(int(n.pid), p, s.Argv)
	}
	return true
}

// made reports whether a call is that of the child that is being born.
func (b *birth) made(n *notification) bool {
	if vmReadDenied() {
		return takeBirthright(int(n.pid), b.right)
	}
	return bytes.Equal(n.memory(uint64(uintptr(unsafe.Pointer(&b.mark))), len(b.mark)), b.mark[:])
}

func forms(p wire.Program, argv []string) (all []string) {
	for _, command := range guard.Program(p).Commands(argv) {
		all = append(all, guard.Forms(command)...)
	}
	return all
}

func (l *lineage) approve(thread int, p wire.Program, argv []string) {
	// A thread that execs takes the place of its process.
	owner, ok := findRelative(processOf(thread))
	if !ok {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.approvals = slices.DeleteFunc(l.approvals, func(a approval) bool { return !a.lives() })
	l.approvals = append(l.approvals, approval{owner, forms(p, argv)})
}

// approved reports whether e only carries on with an approved command.
func (l *lineage) approved(caller relative, e wire.Exec) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	var own []string
	for _, a := range l.approvals {
		if own == nil {
			own = forms(e.Program, e.Argv)
			caller, _ = findRelative(processOf(caller.id))
		}
		if !overlap(a.forms, own) {
			continue
		}
		for p := range caller.ancestry() {
			if p.is(a.relative) {
				return true
			}
		}
	}
	return false
}
