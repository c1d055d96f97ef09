package guest

import (
	"net/netip"
	"os"
	"strings"
)

// isNameServer reports whether a walled box's C library would look up names at an
// address. It reads the host's resolv.conf, which may change while a box is warm,
// and falls back on the loopback.
func isNameServer(to netip.AddrPort) bool {
	const domain = 53
	if to.Port() != domain {
		return false
	}
	config, _ := os.ReadFile("/etc/resolv.conf")
	for line := range strings.Lines(string(config)) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "nameserver" {
			if at, err := netip.ParseAddr(words[1]); err == nil && at.WithZone("").Unmap() == to.Addr() {
				return true
			}
		}
	}
	return isLocal(to.Addr())
}
