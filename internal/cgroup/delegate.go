package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// leaf is where the caller waits while its own cgroup hands out controllers.
const leaf = "supervisor"

// stepped is where the caller has stepped down from, for all of its groups.
var stepped struct {
	sync.Mutex
	from       string // its own cgroup, or ""
	membership string // as it was there
}

// ownMembership is /proc/self/cgroup, as if the caller had not stepped down.
func ownMembership() string {
	stepped.Lock()
	defer stepped.Unlock()
	if stepped.from != "" {
		return stepped.membership
	}
	return read("/proc/self/cgroup")
}

// delegate hands a controller to dir's children. Except at the root, version 2
// allows that only in a cgroup with no processes, so a caller that is alone
// there steps down into a child first. stepped is locked.
func (g *Group) delegate(dir, controller string) error {
	if isRoot := read(dir+"/cgroup.type") == ""; !isRoot && stepped.from == "" {
		self := strconv.Itoa(os.Getpid())
		if read(dir+"/cgroup.procs") != self {
			return fmt.Errorf("cordon shares its cgroup, %s, with other processes", dir)
		}
		below := filepath.Join(dir, leaf)
		if err := os.Mkdir(below, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
		stepped.from, stepped.membership = dir, g.membership
		if err := write(below+"/cgroup.procs", self); err != nil {
			return err
		}
	}
	return write(dir+"/cgroup.subtree_control", "+"+controller)
}

// stepUp undoes delegate once the last group has gone. A cgroup that hands out controllers takes no process,
// and a later run from the leaf would find only this run's controllers there.
// If a step fails, later limits are refused, so the run itself need not fail.
func stepUp() {
	stepped.Lock()
	defer stepped.Unlock()
	dir := stepped.from
	if dir == "" {
		return
	}
	// Taking the controllers back would lift the limits of any other child.
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.IsDir() && e.Name() != leaf {
			return
		}
	}
	stepped.from = ""
	for controller := range strings.FieldsSeq(read(dir + "/cgroup.subtree_control")) {
		_ = write(dir+"/cgroup.subtree_control", "-"+controller)
	}
	// The caller may have started helpers meanwhile.
	for pid := range strings.FieldsSeq(read(filepath.Join(dir, leaf, "cgroup.procs"))) {
		_ = write(dir+"/cgroup.procs", pid)
	}
	_ = os.Remove(filepath.Join(dir, leaf))
}
