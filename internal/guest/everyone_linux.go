package guest

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/clone"
)

// signalEveryone signals all that the guest has started, and reports whether there
// was any. It holds the only kill(-1), which in any process but the first of a PID
// namespace would reach all that the user has.
func signalEveryone(sig unix.Signal) bool {
	switch {
	case bare:
		if !hasChildren() {
			return false
		}
		SignalDescendants(os.Getpid(), sig)
		return true
	case os.Getpid() == 1:
		return unix.Kill(-1, sig) == nil
	}
	return false
}

// OwnProc reports whether the numbers in /proc mean the processes that they mean
// to this one.
func OwnProc() bool {
	// NSpid has a number for each namespace from that of /proc down.
	return strings.Contains(clone.ReadProc("self/status"), "\nNSpid:\t"+strconv.Itoa(os.Getpid())+"\n")
}

// SignalDescendants signals every process below root, which must be the caller or
// a child that it has not reaped. It reports whether any had not yet ended.
func SignalDescendants(root int, sig unix.Signal) bool {
	found := sig == unix.SIGKILL && killChildren(root)
	return signalAll(descendants(root), sig) || found
}

// killChildren is quick enough to catch a process that keeps forking and ending,
// whose number is stale before a walk of /proc gets to it. It reports whether the
// guest at root had any child left to reap.
func killChildren(root int) bool {
	if root <= 1 || !OwnProc() {
		return false
	}
	children := strings.Fields(clone.ReadProc(strconv.Itoa(root) + "/task/" + strconv.Itoa(root) + "/children"))
	for _, child := range slices.Backward(children) {
		pid, _ := strconv.Atoi(child)
		fd, err := unix.PidfdOpen(pid, 0)
		if err != nil {
			continue
		}
		if r, ok := findRelative(pid); ok && r.parent == root {
			_ = unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0)
			// A group dies at once, however it forks. A walled box's has no stranger in it.
			if walled && r.group > 1 && r.group != root {
				_ = unix.Kill(-r.group, unix.SIGKILL)
			}
		}
		_ = unix.Close(fd)
	}
	return len(children) > 0
}

func signalAll(some []relative, sig unix.Signal) (found bool) {
	for _, r := range some {
		found = r.signal(sig) && !r.ended || found
	}
	return found
}

// Descendants lists the processes below root.
func Descendants(root int) (pids []int) {
	for _, r := range descendants(root) {
		pids = append(pids, r.id)
	}
	return pids
}

func descendants(root int) (all []relative) {
	if root <= 1 || !OwnProc() {
		return nil
	}
	children := map[int][]relative{}
	for _, pid := range processes() {
		if r, ok := findRelative(pid); ok {
			children[r.parent] = append(children[r.parent], r)
		}
	}
	top, found := findRelative(root)
	for queue := []relative{top}; len(queue) > 0 && found; queue = queue[1:] {
		above := queue[0]
		for _, r := range children[above.id] {
			// An older one had another parent, whose number has since been reused.
			if r.started >= above.started {
				all, queue = append(all, r), append(queue, r)
			}
		}
		delete(children, above.id)
	}
	return all
}
