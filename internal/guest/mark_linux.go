package guest

import (
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// Each process bears its run's number in its soft RLIMIT_LOCKS, which Linux has
// not enforced since 2.4. Unlike a session or a parent, that outlasts setsid and
// a double fork, and unlike a cgroup, anyone can have it. It is no wall between
// runs, which share a user anyway: a process may take on another's mark.

// marksFrom is what the numbers are counted down from, so that the limit stays
// a high one.
func marksFrom(l unix.Rlimit) int64 { return int64(min(l.Max, 1<<40)) }

// markChildren marks the guest, for the processes that it starts from now on.
func markChildren(id int64) error {
	var l unix.Rlimit
	if err := unix.Prlimit(0, unix.RLIMIT_LOCKS, nil, &l); err != nil {
		return step("marking the run", err)
	}
	l.Cur = uint64(max(marksFrom(l)-id, 0))
	return step("marking the run", unix.Prlimit(0, unix.RLIMIT_LOCKS, &l, nil))
}

// runOf returns the number of the run that a process came from, or 0.
func runOf(pid int) int64 {
	var l unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &l) != nil || l.Cur > uint64(marksFrom(l)) {
		return 0
	}
	return marksFrom(l) - int64(l.Cur)
}

// signalOffspring signals the processes of a run, or of all if id is zero, and
// reports whether there were any. One that has shed its mark counts for each run.
func (g *guest) signalOffspring(id int64, sig unix.Signal) (found bool) {
	if wire.PIDOff && !bare {
		return false
	}
	g.runs.Lock()
	highest, only := g.runs.highest, g.runs.spawned == 1 && g.runs.highest == id
	g.runs.Unlock()
	ofOther := func(pid int) bool {
		of := runOf(pid)
		return of != id && of != 0 && of <= highest
	}
	if walled && id != 0 && !only {
		return signalAll(slices.DeleteFunc(descendants(os.Getpid()), func(r relative) bool { return ofOther(r.id) }), sig)
	}
	// Only in a PID namespace of its own is every process that it sees a run's.
	if id == 0 || only || bare || os.Getpid() != 1 {
		return signalEveryone(sig)
	}
	for _, pid := range processes() {
		if !ofOther(pid) {
			found = unix.Kill(pid, sig) == nil || found
		}
	}
	return found
}

// processes lists all in the box but the guest, the older ones first.
func processes() (pids []int) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(-1)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && pid > 1 {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}
