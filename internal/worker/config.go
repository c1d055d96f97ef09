package worker

import (
	"cmp"
	"net/netip"
	"time"

	"cordon/internal/backend"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// Config is what a worker's operator decides.
type Config struct {
	Host      view.Host
	Address   netip.AddrPort
	PlainHTTP bool
	// Policy names the backend. Its limits are the cap on each box's, and its
	// timeout the cap on a box's life.
	Policy *policy.Policy
	Walls  backend.Backend

	// MaxBoxes is for all clients together, and MaxBoxesPerClient for each.
	MaxBoxes, MaxBoxesPerClient int
	// Quota is the disk for each client, and MaxProject the size of one project.
	Quota, MaxProject int64
	// Lease caps a client's. Keep is for carry.Store.Sweep.
	Lease, Keep time.Duration
	// Log takes a line for the operator.
	Log func(format string, args ...any)
}

// capped returns the tighter of each limit that a client asks for and the worker's.
func capped(asked, most policy.Limits) policy.Limits {
	most.Memory, most.CPUs, most.Tmp = tighter(asked.Memory, most.Memory), tighter(asked.CPUs, most.CPUs), tighter(asked.Tmp, most.Tmp)
	if asked.Pids != 0 {
		most.Pids = min(asked.Pids, cmp.Or(most.Pids, policy.DefaultPids))
	}
	return most
}

// tighter takes zero for no limit.
func tighter[N ~int64 | ~float64](a, b N) N { return min(cmp.Or(a, b), cmp.Or(b, a)) }
