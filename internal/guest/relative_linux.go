package guest

import (
	"iter"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/clone"
)

// relative is a process or a thread, with its place in the tree.
type relative struct {
	id, parent int
	group      int
	terminal   uint64 // a device number
	started    uint64 // tells it from a later one with its id
	ended      bool
}

// findRelative knows only the id of one that has gone.
func findRelative(id int) (relative, bool) {
	stat := clone.ReadProc(strconv.Itoa(id) + "/stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	const state, parent, group, terminal, threads, started = 0, 1, 2, 4, 17, 19
	if len(fields) <= started {
		return relative{id: id}, false
	}
	// A process whose first thread has ended shows as a zombie, and may run on.
	r := relative{id: id, ended: fields[state] == "Z" && fields[threads] == "1"}
	r.parent, _ = strconv.Atoi(fields[parent])
	r.group, _ = strconv.Atoi(fields[group])
	r.terminal, _ = strconv.ParseUint(fields[terminal], 10, 64)
	r.started, _ = strconv.ParseUint(fields[started], 10, 64)
	return r, true
}

// processOf returns the process that a thread belongs to.
func processOf(thread int) int {
	pid, _ := strconv.Atoi(clone.Field(clone.ReadProc(strconv.Itoa(thread)+"/status"), "Tgid"))
	return pid
}

func (r relative) is(other relative) bool { return r.id == other.id && r.started == other.started }

func (r relative) lives() bool {
	now, ok := findRelative(r.id)
	return ok && !now.ended && now.is(r)
}

// ancestry yields r and its ancestors below the guest, up to a limit.
func (r relative) ancestry() iter.Seq[relative] {
	const maxDepth = 64
	return func(yield func(relative) bool) {
		for range maxDepth {
			if !yield(r) || r.parent <= 1 {
				return
			}
			r, _ = findRelative(r.parent)
		}
	}
}

// signal takes hold of the process before it checks that the number still means
// the same one.
func (r relative) signal(sig unix.Signal) bool {
	fd, err := unix.PidfdOpen(r.id, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	now, ok := findRelative(r.id)
	return ok && now.is(r) && unix.PidfdSendSignal(fd, sig, nil, 0) == nil
}
