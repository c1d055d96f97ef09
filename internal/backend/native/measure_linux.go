package native

import (
	"maps"
	"os"
	"strconv"
	"strings"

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
		"no_new_privs":    clone.Field(status, "NoNewPrivs") == "1",
		"seccomp":         clone.Field(status, "Seccomp") == "2" && clone.Filters(status) > clone.Filters(own),
		"no_capabilities": clone.Powerless(status, "CapBnd"),
	}
	maps.Copy(found, g.namespaces())

	layers := backend.Layers{"landlock": backend.Waived, "pids_limit": backend.Unavailable}
	if g.landlock {
		found["landlock"] = ready.LandlockABI > 0
	}
	g.limits.Measure(g.child.PID, found)
	return Enforced(layers, found)
}

// Enforced adds to layers what was read back from the kernel, and fails if any of
// that does not hold.
func Enforced(layers backend.Layers, found map[string]bool) (backend.Layers, error) {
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
