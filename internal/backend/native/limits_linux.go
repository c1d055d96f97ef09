package native

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"cordon/internal/backend/native/clone"
	"cordon/internal/cgroup"
	"cordon/internal/fault"
	"cordon/internal/mountinfo"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// limits is how a policy's limits are met on this machine.
type limits struct {
	asked   policy.Limits
	group   *cgroup.Group
	unified *os.File
	tasks   []*os.File
	// The limit on processes, under the means that enforces it, if any does.
	byCgroup, byRlimit int
}

func newLimits(asked policy.Limits) (*limits, error) {
	l := &limits{asked: asked, group: new(cgroup.Group)}
	err := l.arrange()
	if err == nil {
		l.unified, l.tasks, err = l.group.Open()
	}
	if err != nil {
		return nil, errors.Join(err, l.release())
	}
	return l, nil
}

func (l *limits) arrange() error {
	byRlimit := rlimitCountsPerBox()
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

func (l *limits) release() error {
	wire.CloseAll(append(l.tasks, l.unified))
	l.tasks, l.unified = nil, nil
	return l.group.Remove()
}
