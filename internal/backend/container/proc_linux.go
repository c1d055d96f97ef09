package container

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/backend/native/clone"
	"cordon/internal/cgroup"
	"cordon/internal/mountinfo"
)

// Both sides read the kernel with these. A process is named as under /proc.

func factsOf(proc string) facts {
	f := facts{Mounts: clone.ReadProc(proc + "/mountinfo"), Limits: limits(cgroupOf(proc).InForce()), Namespaces: namespaces(proc)}
	// The first has a line of headings, and the second ends each line with a device.
	routes := clone.ReadProc(proc + "/net/route")
	f.Routed = routes == "" || strings.Contains(routes, "\n")
	for line := range strings.SplitSeq(clone.ReadProc(proc+"/net/ipv6_route"), "\n") {
		f.Routed = f.Routed || line != "" && !strings.HasSuffix(line, " lo")
	}
	return f
}

func cgroupOf(proc string) *cgroup.Group {
	mounts, _ := mountinfo.Read() // with none, no limit is found
	return cgroup.Of(clone.ReadProc(proc+"/cgroup"), mounts)
}

func namespaces(proc string) map[string]string {
	links := map[string]string{}
	for _, name := range []string{"user", "mnt", "pid", "ipc", "uts", "cgroup", "net"} {
		if link, err := os.Readlink("/proc/" + proc + "/ns/" + name); err == nil {
			links[name] = link
		}
	}
	return links
}

// confinement describes the main thread, from which commands are forked. If tasks is
// not zero, RLIMIT_NPROC must hold them to that.
func confinement(proc string, tasks int) map[string]bool {
	status := clone.ReadProc(proc + "/status")
	found := map[string]bool{
		"no_new_privs":    clone.Field(status, "NoNewPrivs") == "1",
		"seccomp":         clone.Field(status, "Seccomp") == "2",
		"no_capabilities": clone.Powerless(status, "CapBnd"),
	}
	if tasks != 0 {
		const slack = 16 // the runtime may have started more threads than were asked of it
		var soft, hard int
		_, line, _ := strings.Cut(clone.ReadProc(proc+"/limits"), "Max processes")
		_, err := fmt.Sscan(line, &soft, &hard)
		found["pids_limit"] = err == nil && hard <= tasks+slack
	}
	return found
}

// processes lists those in /proc, the latest first.
func processes() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.SortFunc(pids, func(a, b int) int { return b - a })
	return pids
}
