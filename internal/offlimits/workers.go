package offlimits

import (
	"net/netip"
	"slices"
	"sync"
	"time"
)

// workers are listeners on other machines, where no mark can be looked for.
var workers struct {
	sync.Mutex
	list         func() []netip.AddrPort
	listed, seen []netip.AddrPort
	read         time.Time
}

// ShunListed puts off limits the addresses that list returns. It is not called
// before a box connects, and then at most once a second.
func ShunListed(list func() []netip.AddrPort) {
	workers.Lock()
	defer workers.Unlock()
	workers.list, workers.read = list, time.Time{}
}

// Shun puts an address off limits for the life of this process.
func Shun(at netip.AddrPort) {
	workers.Lock()
	defer workers.Unlock()
	if at = bare(at); !slices.Contains(workers.seen, at) {
		workers.seen = append(workers.seen, at)
	}
}

func bare(at netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(at.Addr().Unmap().WithZone(""), at.Port())
}

func shunned(at netip.AddrPort) bool {
	workers.Lock()
	defer workers.Unlock()
	if workers.list != nil && time.Since(workers.read) > time.Second {
		workers.listed, workers.read = workers.list(), time.Now()
	}
	at = bare(at)
	return slices.Contains(workers.seen, at) || slices.ContainsFunc(workers.listed, func(w netip.AddrPort) bool { return bare(w) == at })
}
