package landlock

import (
	"os"
	"path/filepath"
	"strconv"

	"cordon/internal/backend"
	"cordon/internal/backend/native"
	"cordon/internal/backend/native/clone"
	"cordon/internal/wire"
)

// Measure asks the kernel about the guest. Only Landlock, which the kernel does not
// report, is the guest's own finding, made before anything untrusted has run.
func (g *process) Measure(ready *wire.Ready) (backend.Layers, error) {
	proc := strconv.Itoa(g.Child.PID)
	status, own := clone.ReadProc(proc+"/status"), clone.ReadProc("thread-self/status")
	found := map[string]bool{
		"no_new_privs":    clone.Field(status, "NoNewPrivs") == "1",
		"seccomp":         clone.Filters(status) >= clone.Filters(own)+2, // any box's, and that which stands in for namespaces
		"no_capabilities": powerless(proc),
		"landlock":        ready.LandlockABI > 0,
	}
	g.limits.Measure(g.Child.PID, found)
	return native.Enforced(backend.Layers{"pids_limit": backend.Unavailable}, found)
}

// powerless looks at every thread, since the others make calls for the commands.
// With no_new_privs the bounding set, which only root can empty, gives nothing.
func powerless(proc string) bool {
	threads, _ := os.ReadDir("/proc/" + proc + "/task")
	for _, thread := range threads {
		if !clone.Powerless(clone.ReadProc(filepath.Join(proc, "task", thread.Name(), "status"))) {
			return false
		}
	}
	return len(threads) > 0
}
