package container

import (
	"cmp"
	"runtime"
	"slices"
	"strings"

	"cordon/internal/backend"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// ownTasks are cordon's threads in the container, which come on top.
const ownTasks = wire.ContainerTasks

// limits are a container's. One is zero only if it is waived, or not in force.
type limits struct {
	Memory int64
	CPUs   float64
	Pids   int
}

func limitsOf(p *policy.Policy) limits {
	usual := policy.Container.DefaultLimits()
	l := limits{
		Memory: int64(cmp.Or(p.Limits.Memory, usual.Memory)),
		// Docker refuses more processors than there are, and more would limit nothing.
		CPUs: min(float64(cmp.Or(p.Limits.CPUs, usual.CPUs)), float64(runtime.NumCPU())),
		Pids: int(cmp.Or(p.Limits.Pids, policy.DefaultPids)) + ownTasks,
	}
	// A waiver gives up the default. A limit that someone has set stays, to be met or refused.
	waived := p.Config.Container.WithoutLimits
	if slices.Contains(waived, policy.MemoryLimit) && p.Limits.Memory == 0 {
		l.Memory = 0
	}
	if slices.Contains(waived, policy.CPULimit) && p.Limits.CPUs == 0 {
		l.CPUs = 0
	}
	if slices.Contains(waived, policy.PidsLimit) && p.Limits.Pids == 0 {
		l.Pids = 0
	}
	return l
}

// limit is one of them, as asked for and as found.
type limit struct {
	name         policy.LimitName
	layer        string
	asked, found float64
}

func (l limits) beside(found limits) []limit {
	const rounding = 1.001 // a quota is a whole number of microseconds
	return []limit{
		{policy.MemoryLimit, "memory_limit", float64(l.Memory), float64(found.Memory)},
		{policy.CPULimit, "cpu_limit", l.CPUs * rounding, found.CPUs},
		{policy.PidsLimit, "pids_limit", float64(l.Pids), float64(found.Pids)},
	}
}

func (l limit) holds() bool { return l.found > 0 && l.found <= l.asked }

// missing names the limits that were asked for and are not in force.
func (l limits) missing(found limits) (names []string) {
	for _, one := range l.beside(found) {
		if one.asked != 0 && !one.holds() {
			names = append(names, string(one.name))
		}
	}
	return names
}

// record adds the limits to the layers, once none is missing.
func (l limits) record(layers backend.Layers, held string) {
	for _, one := range l.beside(l) {
		if layers[one.layer] = held; one.asked == 0 {
			layers[one.layer] = backend.Waived
		}
	}
}

func (e engine) ignores(names []string) error {
	return fault.New("%s does not enforce the container's limit on %s here, so nothing was run", e.kind, strings.Join(names, ", nor on ")).Hint("%s", limitsHint(names...))
}

func limitsHint(names ...string) string {
	return "a rootless engine needs cgroup v2 (boot with systemd.unified_cgroup_hierarchy=1), and `Delegate=cpu memory pids` in\n" +
		"/etc/systemd/system/user@.service.d/delegate.conf; or set no such limit, and give up its default on the record:\n" +
		"  --without-limit " + strings.Join(names, " --without-limit ")
}
