package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// leaf is where the caller waits while its own cgroup hands out controllers.
const leaf = "supervisor"

// delegate hands a controller to dir's children. Except at the root, version 2
// allows that only in a cgroup with no processes, so a caller that is alone
// there steps down into a child first.
func (g *Group) delegate(dir, controller string) error {
	if isRoot := read(dir+"/cgroup.type") == ""; !isRoot && g.vacated == "" {
		self := strconv.Itoa(os.Getpid())
		if read(dir+"/cgroup.procs") != self {
			return fmt.Errorf("cordon shares its cgroup, %s, with other processes", dir)
		}
		below := filepath.Join(dir, leaf)
		if err := os.Mkdir(below, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
		g.vacated = dir
		if err := write(below+"/cgroup.procs", self); err != nil {
			return err
		}
	}
	return write(dir+"/cgroup.subtree_control", "+"+controller)
}

// stepUp undoes delegate. A cgroup that hands out controllers takes no process,
// and a later run from the leaf would find only this run's controllers there.
// If a step fails, later limits are refused, so the run itself need not fail.
func (g *Group) stepUp() {
	dir := g.vacated
	if dir == "" {
		return
	}
	g.vacated = ""
	// Taking the controllers back would lift the limits of any other child.
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.IsDir() && e.Name() != leaf {
			return
		}
	}
	for controller := range strings.FieldsSeq(read(dir + "/cgroup.subtree_control")) {
		_ = write(dir+"/cgroup.subtree_control", "-"+controller)
	}
	// The caller may have started helpers meanwhile.
	for pid := range strings.FieldsSeq(read(filepath.Join(dir, leaf, "cgroup.procs"))) {
		_ = write(dir+"/cgroup.procs", pid)
	}
	_ = os.Remove(filepath.Join(dir, leaf))
}
