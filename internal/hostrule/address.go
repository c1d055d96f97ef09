package hostrule

import (
	"net/netip"
	"slices"
)

// guarded names the kind of an address that allowing a name must not reach.
// It returns "" for an ordinary address on the internet.
func guarded(addr netip.Addr, own []netip.Addr) string {
	in := func(blocks ...string) bool {
		return slices.ContainsFunc(blocks, func(b string) bool { return netip.MustParsePrefix(b).Contains(addr) })
	}
	switch {
	case addr.IsLoopback():
		return "a loopback address"
	case addr.IsUnspecified():
		return "the unspecified address"
	case addr.IsPrivate():
		return "a private address"
	case addr.IsMulticast():
		return "a multicast address"
	case addr.IsLinkLocalUnicast():
		return "a link-local address"
	case in("100.64.0.0/10"):
		return "a carrier-grade NAT address"
	case slices.Contains(own, addr):
		return "an address of this machine"
	}
	if inner, ok := embedded(addr); ok {
		if kind := guarded(inner, own); kind != "" {
			return kind + " inside an IPv6 address"
		}
		return ""
	}
	// Global IPv6 is all in 2000::/3. The rest holds site-local addresses,
	// local-use NAT64 and the old ways to embed IPv4.
	if !addr.Is4() && !in("2000::/3") || in(
		"0.0.0.0/8",        // "this network"
		"168.63.129.16/32", // Azure's host agent, which every machine there can reach
		"192.0.0.0/24",     // protocol assignments
		"198.18.0.0/15",    // benchmarking, often used inside networks
		"240.0.0.0/4",      // reserved, and broadcast
		"2001::/32",        // Teredo
	) {
		return "a reserved address"
	}
	return ""
}

// embedded returns the IPv4 address that a NAT64 or 6to4 address leads to.
func embedded(addr netip.Addr) (netip.Addr, bool) {
	if !addr.Is6() {
		return netip.Addr{}, false
	}
	b := addr.As16()
	switch {
	case [12]byte(b[:12]) == [12]byte{0x00, 0x64, 0xff, 0x9b}: // 64:ff9b::/96
		return netip.AddrFrom4([4]byte(b[12:])), true
	case b[0] == 0x20 && b[1] == 0x02: // 2002::/16
		return netip.AddrFrom4([4]byte(b[2:6])), true
	}
	return netip.Addr{}, false
}
