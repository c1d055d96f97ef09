package landlock

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"cordon/internal/backend"
	"cordon/internal/backend/native/clone"
	"cordon/internal/fault"
	"cordon/internal/wire"
)

// Measure asks the kernel about the guest. Only Landlock, which the kernel does not
// report, is the guest's own finding, made before anything untrusted has run.
func (g *process) Measure(ready *wire.Ready) (backend.Layers, error) {
	proc := strconv.Itoa(g.Child.PID)
	status, own := clone.ReadProc(proc+"/status"), clone.ReadProc("thread-self/status")
	filters := func(status string) int {
		n, _ := strconv.Atoi(clone.Field(status, "Seccomp_filters"))
		return n
	}
	found := map[string]bool{
		"no_new_privs":    clone.Field(status, "NoNewPrivs") == "1",
		"seccomp":         filters(status) >= filters(own)+2, // any box's, and that which stands in for namespaces
		"no_capabilities": powerless(proc),
		"landlock":        ready.LandlockABI > 0,
	}
	g.limits.Measure(g.Child.PID, found)
	layers := backend.Layers{"pids_limit": backend.Unavailable}
	for layer, holds := range found {
		if !holds {
			return nil, fault.New("the box was built, but the kernel does not show its %s in force", strings.ReplaceAll(layer, "_", " ")).
				Hint("nothing was run; `cordon doctor` tries each layer")
		}
		layers[layer] = backend.Enforced
	}
	return layers, nil
}

// powerless looks at every thread, since the others make calls for the commands.
// With no_new_privs the bounding set, which only root can empty, gives nothing.
func powerless(proc string) bool {
	threads, _ := os.ReadDir("/proc/" + proc + "/task")
	for _, thread := range threads {
		status := clone.ReadProc(filepath.Join(proc, "task", thread.Name(), "status"))
		for _, set := range []string{"CapInh", "CapPrm", "CapEff", "CapAmb"} {
			if bits, err := strconv.ParseUint(clone.Field(status, set), 16, 64); err != nil || bits != 0 {
				return false
			}
		}
	}
	return len(threads) > 0
}
