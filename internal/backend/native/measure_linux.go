package native

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/backend/native/clone"
	"cordon/internal/fault"
	"cordon/internal/wire"
)

// Measure asks the host's kernel about the guest's main thread, from which the
// command will be forked. Only Landlock, which the kernel does not report, is
// the guest's own finding, made before anything untrusted has run.
func (g *process) Measure(ready *wire.Ready) (backend.Layers, error) {
	proc := strconv.Itoa(g.child.PID)
	status, own := clone.ReadProc(proc+"/status"), g.ownStatus()
	found := map[string]bool{
		"no_new_privs":    field(status, "NoNewPrivs") == "1",
		"seccomp":         field(status, "Seccomp") == "2" && count(status, "Seccomp_filters") > count(own, "Seccomp_filters"),
		"no_capabilities": true,
	}
	for _, set := range []string{"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"} {
		if bits, err := strconv.ParseUint(field(status, set), 16, 64); err != nil || bits != 0 {
			found["no_capabilities"] = false
		}
	}
	maps.Copy(found, g.namespaces())

	layers := backend.Layers{"landlock": backend.Waived, "pids_limit": backend.Unavailable}
	if g.landlock {
		found["landlock"] = ready.LandlockABI > 0
	}
	g.limits.measure(g.child.PID, found)
	for layer, holds := range found {
		if !holds && !wire.LandlockOff && !wire.NetworkOff && !wire.PIDOff {
			return nil, fault.New("the box was built, but the kernel does not show its %s in force", strings.ReplaceAll(layer, "_", " ")).
				Hint("nothing was run; `cordon doctor` tries each layer")
		}
		layers[layer] = backend.Enforced
	}
	return layers, nil
}

// measureNamespaces reports, for each kind, whether a process has another than
// the supervisor's. They are fixed as it starts, so this need not wait for it.
func measureNamespaces(pid int) map[string]bool {
	found := map[string]bool{}
	for layer, name := range map[string]string{
		"user": "user", "mount": "mnt", "pid": "pid", "ipc": "ipc", "uts": "uts", "cgroup": "cgroup", "network": "net",
	} {
		inside, err := os.Readlink("/proc/" + strconv.Itoa(pid) + "/ns/" + name)
		outside, ownErr := os.Readlink("/proc/self/ns/" + name)
		found[layer+"_namespace"] = err == nil && ownErr == nil && inside != outside
	}
	return found
}

func (l *limits) measure(pid int, found map[string]bool) {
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

// field returns one value of a /proc/PID/status file.
func field(status, name string) string {
	_, rest, _ := strings.Cut(status, fmt.Sprintf("\n%s:\t", name))
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func count(status, name string) int {
	n, _ := strconv.Atoi(field(status, name))
	return n
}

// ownerOf returns the owner of a path, or -1.
func ownerOf(path string) int {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return -1
	}
	return int(st.Uid)
}
