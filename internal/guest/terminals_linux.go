package guest

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/clone"
)

// A walled box shares /dev/pts with the user's other terminals, so it has no
// right to that directory.

// namedTerminals is how many of its runs get a terminal that opens by name, as
// /dev/stderr needs. Each takes a rule, and no rule can be added later.
const namedTerminals = 8

// terminals holds those that no run has taken yet. It is the main thread's.
type terminals []struct{ master, peer *os.File }

// reserve makes the rules. One ends with its terminal, whoever gets the name next.
func (ts *terminals) reserve(rules *ruleset) error {
	for range namedTerminals {
		master, peer, err := newTerminal()
		if err != nil {
			return nil //nolint:nilerr // a run that needs one will say why there is none
		}
		*ts = append(*ts, terminals{{master, peer}}...)
		if err := rules.allow(int(peer.Fd()), mayDrive); err != nil {
			return err
		}
	}
	return nil
}

// terminal returns one for a run.
func (g *guest) terminal() (master, peer *os.File, err error) {
	if w := g.mender.warden; w != nil && len(w.terminals) > 0 {
		next := w.terminals[0]
		w.terminals = w.terminals[1:]
		return next.master, next.peer, nil
	}
	aside(func() { master, peer, err = newTerminal() })
	return master, peer, err
}

// terminalPeer opens the other side of a terminal that the caller made, which is
// how openpty gets it.
func (w *warden) terminalPeer(n *notification) {
	index := func() string {
		return clone.Field(clone.ReadProc(strconv.Itoa(int(n.pid))+"/fdinfo/"+strconv.Itoa(int(int32(n.args[0])))), "tty-index")
	}
	number := index()
	if number == "" {
		w.answer(n.id, unix.ENOTTY)
		return
	}
	fd, err := unix.Open("/dev/pts/"+number, int(n.args[2])&(unix.O_ACCMODE|unix.O_NONBLOCK)|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		w.answer(n.id, err)
		return
	}
	defer unix.Close(fd)
	// While this side is open, no other terminal can get its number.
	if index() != number {
		w.answer(n.id, unix.EIO)
		return
	}
	w.give(n, fd, n.args[2]&unix.O_CLOEXEC != 0)
}

// reopenStderr is for where pidfd_getfd is denied. It opens only a pipe or the
// caller's own terminal: a handle on any other file may not be one for writing.
func (n *notification) reopenStderr() (int, error) {
	handle, err := n.handle(int32(unix.Stderr))
	if err != nil {
		return -1, err
	}
	defer unix.Close(handle)
	var st unix.Stat_t
	caller, _ := findRelative(int(n.pid))
	at, _ := pathOf(handle)
	ownTerminal := unix.Fstat(handle, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFCHR && st.Rdev == caller.terminal
	if !ownTerminal && !strings.HasPrefix(at, "pipe:") {
		return -1, unix.EACCES
	}
	return unix.Open(ownFD(handle), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
}
