// Package limits meets the limits of a policy with what this machine offers.
package limits

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/clone"
	"cordon/internal/cgroup"
	"cordon/internal/fault"
	"cordon/internal/mountinfo"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// Set is how a policy's limits are met on this machine.
type Set struct {
	asked policy.Limits
	group *cgroup.Group
	// The ways in: see cgroup.Group.Open.
	Unified *os.File
	Tasks   []*os.File
	// The limit on processes, under the means that enforces it, if any does.
	byCgroup, byRlimit int
}

// New makes the cgroups. ownUsers says that the box has a user namespace.
func New(asked policy.Limits, ownUsers bool) (*Set, error) {
	l := &Set{asked: asked, group: new(cgroup.Group)}
	err := l.arrange(ownUsers && rlimitCountsPerBox())
	if err == nil {
		l.Unified, l.Tasks, err = l.group.Open()
	}
	if err != nil {
		return nil, errors.Join(err, l.Release())
	}
	return l, nil
}

func (l *Set) arrange(byRlimit bool) error {
	if l.asked.Memory != 0 || l.asked.CPUs != 0 || !byRlimit { // else the empty group will do
		mounts, err := mountinfo.Read()
		if err != nil {
			return err
		}
		l.group = cgroup.New(mounts)
	}
	if l.asked.Memory != 0 {
		if err := l.group.LimitMemory(int64(l.asked.Memory)); err != nil {
			return unenforceable("--memory", err)
		}
	}
	if l.asked.CPUs != 0 {
		if err := l.group.LimitCPU(float64(l.asked.CPUs)); err != nil {
			return unenforceable("--cpus", err)
		}
	}
	pids := int(cmp.Or(l.asked.Pids, policy.DefaultPids))
	if byRlimit {
		l.byRlimit = pids
		return nil
	}
	err := l.group.CountPids(l.asked.Pids != 0)
	if err == nil {
		l.byCgroup = pids
	} else if l.asked.Pids != 0 {
		return unenforceable("--pids", err)
	}
	return nil
}

// rlimitCountsPerBox reports whether RLIMIT_NPROC can stand in for a cgroup.
// The kernel counts it per user namespace from 5.14 on, and exempts root,
// whatever id root may have in a namespace. /proc belongs to that real root.
func rlimitCountsPerBox() bool {
	var major, minor int
	_, _ = fmt.Sscanf(clone.ReadProc("sys/kernel/osrelease"), "%d.%d", &major, &minor)
	return (major > 5 || major == 5 && minor >= 14) && os.Getuid() != 0 && ownerOf("/proc") != os.Getuid()
}

func unenforceable(flag string, cause error) error {
	user := " --user"
	if os.Geteuid() == 0 {
		user = ""
	}
	return fault.New("%s cannot be enforced here: %w", flag, cause).
		Hint("leave the limit out, or give cordon a cgroup of its own:\n  systemd-run%s --scope -p Delegate=yes cordon run ...", user)
}

// Prepare is the limits' part of backend.Guest's.
func (l *Set) Prepare(s *wire.Setup) []*os.File {
	s.Processes, s.FewProcesses = l.byRlimit, l.asked.Pids != 0
	return l.Tasks
}

// MemoryKills implements backend.Guest.
func (l *Set) MemoryKills() int { return l.group.MemoryKills() }

// Release removes the cgroups, which fails while a process is in them.
func (l *Set) Release() error {
	wire.CloseAll(append(l.Tasks, l.Unified))
	l.Tasks, l.Unified = nil, nil
	return l.group.Remove()
}

// Measure notes whether each limit holds for the guest that has this pid.
func (l *Set) Measure(pid int, found map[string]bool) {
	held := l.group.Holds(pid)
	if l.asked.Memory != 0 {
		found["memory_limit"] = held
	}
	if l.asked.CPUs != 0 {
		found["cpu_limit"] = held
	}
	// The guest's own threads do not count, so the limit is set only now.
	if l.byCgroup != 0 {
		found["pids_limit"] = held && l.group.LimitPids(l.byCgroup) == nil
	}
	if l.byRlimit != 0 {
		const guestThreads = 64 // far more than it has
		var limit unix.Rlimit
		err := unix.Prlimit(pid, unix.RLIMIT_NPROC, nil, &limit)
		found["pids_limit"] = err == nil && limit.Max <= uint64(l.byRlimit+guestThreads)
	}
}

// ownerOf returns the owner of a path, or -1.
func ownerOf(path string) int {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return -1
	}
	return int(st.Uid)
}
