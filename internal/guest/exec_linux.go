package guest

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/guard"
	"cordon/internal/wire"
)

func execCalls() []uint32 { return []uint32{unix.SYS_EXECVE, unix.SYS_EXECVEAT} }

// A batch goes to the supervisor when it is this old or this large.
const (
	batchAge   = 500 * time.Millisecond
	batchBytes = 64 << 10
)

// execs is what the mender keeps in order to report programs.
type execs struct {
	lineage
	reader reader // the listening thread's

	sending sync.Mutex // keeps batches in order

	mu       sync.Mutex
	watched  []string
	watchAll bool
	batch    []wire.Exec
	size     int
	held     map[int]*heldCall // by thread
	lastID   int64
	refused  []*heldCall // the latest
}

// exec reports a program, and holds its caller only if a rule could match.
func (m *mender) exec(n *notification) {
	x := &m.execs
	if x.adopt(n) {
		m.proceed(n.id)
		return
	}
	e, err := x.reader.exec(n)
	if err != nil {
		// The kernel would say the same, unless the file appeared meanwhile,
		// and then it would start unseen.
		m.answer(n.id, err)
		return
	}
	if !m.stillWaiting(n.id) {
		return // what was read may be another process's
	}
	e.Run = runOf(int(n.pid))
	if x.watches(e) {
		m.hold(n, e)
		return
	}
	first, full := x.add(e)
	m.proceed(n.id)
	if full {
		m.flushExecs()
	} else if first {
		time.AfterFunc(batchAge, func() { m.later(m.flushExecs) })
	}
}

func (x *execs) watch(w *wire.Watch) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.watched, x.watchAll = append(x.watched, w.Programs...), x.watchAll || w.All
}

func (x *execs) watches(e wire.Exec) bool {
	x.mu.Lock()
	watched, all := x.watched, x.watchAll
	x.mu.Unlock()
	if all || e.Unread {
		return true
	}
	for _, command := range guard.Program(e.Program).Commands(e.Argv) {
		if overlap(guard.Programs(command), watched) {
			return true
		}
	}
	return false
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(s string) bool { return slices.Contains(b, s) })
}

// add puts e in the batch, and reports whether it began or filled it.
func (x *execs) add(e wire.Exec) (first, full bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.batch = append(x.batch, e)
	x.size += len(e.Program.Path) + len(e.Program.File) + len(e.Caller) + 1
	for _, arg := range e.Argv {
		x.size += len(arg) + 1
	}
	return len(x.batch) == 1, x.size >= batchBytes
}

// flushExecs sends on the programs that have started so far.
func (m *mender) flushExecs() {
	x := &m.execs
	x.sending.Lock()
	defer x.sending.Unlock()
	x.mu.Lock()
	batch := x.batch
	x.batch, x.size = nil, 0
	x.mu.Unlock()
	if len(batch) > 0 {
		_ = m.conn.Send(wire.Message{Execs: batch})
	}
}
