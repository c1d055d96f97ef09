package cgroup

import (
	"path/filepath"
	"strconv"
	"strings"

	"cordon/internal/mountinfo"
)

// Limits are those of a cgroup that another program made. Zero is for none.
type Limits struct {
	Memory int64
	CPUs   float64
	Pids   int
}

// Of returns the cgroups of a process, given its /proc/PID/cgroup, to be read.
func Of(membership string, mounts mountinfo.Table) *Group {
	g := &Group{membership: membership, mounts: mounts}
	g.memory, _ = find("memory", membership, mounts)
	return g
}

// InForce reads the limits that are set on the very cgroups that Of found.
func (g *Group) InForce() (l Limits) {
	l.Memory = int64(g.numbers("memory", "memory.max", "memory.limit_in_bytes")[0])
	l.Pids = int(g.numbers("pids", "pids.max", "pids.max")[0])
	if cpu := g.numbers("cpu", "cpu.max", "cpu.cfs_quota_us cpu.cfs_period_us"); cpu[1] > 0 {
		l.CPUs = cpu[0] / cpu[1]
	}
	return l
}

// numbers reads the first two words in a controller's files, which each version
// names its own way. Each way of spelling "no limit" gives zero.
func (g *Group) numbers(controller, unified, legacy string) (numbers [2]float64) {
	at, ok := find(controller, g.membership, g.mounts)
	if !ok {
		return numbers
	}
	files, content := legacy, ""
	if at.unified {
		files = unified
	}
	for name := range strings.FieldsSeq(files) {
		content += read(filepath.Join(at.dir, name)) + " "
	}
	for i, word := range strings.Fields(content) {
		if n, err := strconv.ParseInt(word, 10, 64); err == nil && i < len(numbers) && n > 0 && n < 1<<62 {
			numbers[i] = float64(n)
		}
	}
	return numbers
}
