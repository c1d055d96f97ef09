// Package cgroup limits a run through control groups, version 1 or 2. It makes
// groups only beneath the caller's own, so the caller's limits still hold.
package cgroup

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/mountinfo"
)

const prefix = "cordon-"

// Group is one run's cgroups: at most one in each hierarchy.
type Group struct {
	name       string
	membership string
	mounts     mountinfo.Table
	made       []place
	claims     []*os.File // one for each of made
	pids       string     // the directories that have these controllers
	memory     place
}

// New returns a group that limits nothing yet, and has made nothing.
func New(mounts mountinfo.Table) *Group {
	return &Group{name: prefix + strings.ToLower(rand.Text()[:12]), membership: ownMembership(), mounts: mounts}
}

// use makes the group in the hierarchy that has a controller. With insist, it
// may rearrange the caller's own version 2 cgroup to get there.
func (g *Group) use(controller string, insist bool) (place, error) {
	stepped.Lock()
	defer stepped.Unlock()
	own, ok := find(controller, g.membership, g.mounts)
	if !ok {
		return place{}, fmt.Errorf("this session has no %s controller", controller)
	}
	if own.unified && !lists(own.dir+"/cgroup.subtree_control", controller) {
		if !insist {
			return place{}, fmt.Errorf("the %s controller is not delegated", controller)
		}
		if err := g.delegate(own.dir, controller); err != nil {
			return place{}, err
		}
	}
	at := place{filepath.Join(own.dir, g.name), own.unified}
	if slices.Contains(g.made, at) {
		return at, nil
	}
	claim, err := makeClaimed(at.dir)
	if err != nil {
		return place{}, err
	}
	g.made, g.claims = append(g.made, at), append(g.claims, claim)
	return at, nil
}

// LimitMemory limits memory and swap together.
func (g *Group) LimitMemory(bytes int64) error {
	at, err := g.use("memory", true)
	if err != nil {
		return err
	}
	g.memory = at
	value := strconv.FormatInt(bytes, 10)
	limit, swap, swapValue := "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", value
	if at.unified {
		limit, swap, swapValue = "memory.max", "memory.swap.max", "0"
	}
	if err := write(filepath.Join(at.dir, limit), value); err != nil {
		return err
	}
	err = write(filepath.Join(at.dir, swap), swapValue)
	if errors.Is(err, os.ErrNotExist) && !strings.Contains(read("/proc/swaps"), "\n") {
		return nil // swap is not accounted, and there is none
	}
	return err
}

// LimitCPU limits processor time to that of so many cores.
func (g *Group) LimitCPU(cpus float64) error {
	const period = 100_000 // microseconds, the default of both versions
	at, err := g.use("cpu", true)
	if err != nil {
		return err
	}
	quota := strconv.Itoa(int(cpus * period))
	if at.unified {
		return write(at.dir+"/cpu.max", quota+" "+strconv.Itoa(period))
	}
	return write(at.dir+"/cpu.cfs_quota_us", quota)
}

// CountPids prepares for LimitPids. Without insist, it takes only what is there
// for the asking.
func (g *Group) CountPids(insist bool) error {
	at, err := g.use("pids", insist)
	g.pids = at.dir
	return err
}

// LimitPids allows n more processes and threads than the group holds now.
func (g *Group) LimitPids(n int) error {
	now, err := strconv.Atoi(read(g.pids + "/pids.current"))
	if err != nil {
		return err
	}
	return write(g.pids+"/pids.max", strconv.Itoa(now+n))
}

// Open returns the ways into the group. A process is started in the version 2
// directory, if there is one. For each version 1 hierarchy there is a pair of
// task lists, the group's and its parent's.
func (g *Group) Open() (unified *os.File, tasks []*os.File, err error) {
	for _, at := range g.made {
		if at.unified {
			if unified, err = os.Open(at.dir); err != nil {
				return nil, tasks, err
			}
			continue
		}
		for _, dir := range []string{at.dir, filepath.Dir(at.dir)} {
			f, err := os.OpenFile(dir+"/tasks", os.O_WRONLY, 0)
			if err != nil {
				return unified, tasks, err
			}
			tasks = append(tasks, f)
		}
	}
	return unified, tasks, nil
}

// Holds reports whether the kernel shows pid in every cgroup that was made.
func (g *Group) Holds(pid int) bool {
	return len(g.made) == 0 || strings.Count(read(fmt.Sprintf("/proc/%d/cgroup", pid)), "/"+g.name) == len(g.made)
}

// MemoryKills counts the processes that the memory limit has killed.
func (g *Group) MemoryKills() (kills int) {
	if g.memory.dir == "" {
		return 0
	}
	events := "memory.oom_control"
	if g.memory.unified {
		events = "memory.events"
	}
	_, count, _ := strings.Cut(read(filepath.Join(g.memory.dir, events)), "\noom_kill ")
	_, _ = fmt.Sscan(count, &kills)
	return kills
}

// Remove deletes the cgroups, which fails while a process is in them, and puts
// the caller back where it was.
func (g *Group) Remove() error {
	for len(g.made) > 0 {
		dir := g.made[0].dir
		if err := os.Remove(dir); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		sweep(filepath.Dir(dir))
		_ = g.claims[0].Close()
		g.made, g.claims = g.made[1:], g.claims[1:]
	}
	stepUp()
	return nil
}
