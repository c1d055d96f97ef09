package guest

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// With no PID namespace, a number may name any process of the user's. The first
// argument of each of these calls is one.

func signalCalls() []uint32 {
	return []uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO}
}

func tuningCalls() []uint32 {
	return []uint32{unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETATTR}
}

// checkKin fails unless a call is aimed at the box's own processes.
func checkKin(n *notification) error {
	target := int(int32(n.args[0]))
	switch n.call {
	case unix.SYS_FCNTL:
		target = int(int32(n.args[2]))
	case unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET:
		kind := target
		if n.call == unix.SYS_IOPRIO_SET {
			kind-- // it counts the same three from 1
		}
		switch target = int(int32(n.args[1])); {
		case kind == unix.PRIO_PGRP && target >= 0:
			target = -target
		case kind != unix.PRIO_PROCESS:
			return unix.EPERM
		}
	}
	switch {
	case target == 0:
		return nil
	case target > 0:
		return checkProcess(target)
	}
	// A group lies within a session, and the box's sessions hold no stranger.
	if checkProcess(-target) == nil || slices.ContainsFunc(descendants(os.Getpid()), func(r relative) bool { return r.group == -target }) {
		return nil
	}
	return unix.ESRCH
}

// checkProcess fails unless a process or thread descends from the guest. Any other
// is said not to exist, as it would be in a namespace.
func checkProcess(id int) error {
	// An ancestor that ends meanwhile breaks the chain, which is then whole again.
	for range 3 {
		r, ok := findRelative(id)
		for ok && r.parent > 1 && r.parent != os.Getpid() {
			r, ok = findRelative(r.parent)
		}
		if ok && r.parent == os.Getpid() {
			return nil
		} else if ok {
			break
		}
	}
	return unix.ESRCH
}
