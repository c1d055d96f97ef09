package egress

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"

	"cordon/internal/hostrule"
)

const (
	maxDatagram  = 1232 // the size that EDNS settles on
	standInRange = "198.18.0.0/15"
	standInTTL   = 300 // seconds; a stand-in keeps its meaning for the whole run
)

// ServeDNS is the box's resolver. An allowed name gets a stand-in address,
// which ServeConn turns back into the name. No question is ever sent on, so a
// look-up can carry nothing out. ServeDNS returns as Serve does.
func (g *Gateway) ServeDNS(socket net.PacketConn) error {
	return g.serve(socket, func() error {
		query := make([]byte, maxDatagram)
		for {
			n, from, err := socket.ReadFrom(query)
			if err != nil {
				return err
			}
			if reply := g.answer(query[:n]); reply != nil {
				_, _ = socket.WriteTo(reply, from) // the client will ask again
			}
		}
	})
}

// answer returns the reply to a datagram, or nil if it is not a query.
func (g *Gateway) answer(query []byte) []byte {
	var p dnsmessage.Parser
	h, err := p.Start(query)
	if err != nil || h.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: h.ID, OpCode: h.OpCode, Response: true, Authoritative: true, RecursionDesired: h.RecursionDesired, RecursionAvailable: true,
	}}
	q, err := p.Question()
	_, more := p.Question()
	switch {
	case h.OpCode != 0:
		reply.RCode = dnsmessage.RCodeNotImplemented
	case err != nil || more == nil:
		reply.RCode = dnsmessage.RCodeFormatError
	default:
		reply.Questions = []dnsmessage.Question{q}
		addr, ok := g.standInFor(q.Name.String())
		if !ok {
			// Clients retry after REFUSED, and report a passing fault. This has no
			// SOA record, so none may cache it, and a live allow works at once.
			reply.RCode = dnsmessage.RCodeNameError
		} else if q.Type == dnsmessage.TypeA && q.Class == dnsmessage.ClassINET {
			reply.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: standInTTL},
				Body:   &dnsmessage.AResource{A: addr.As4()},
			}}
		}
	}
	packed, err := reply.Pack()
	if err != nil {
		return nil
	}
	return packed
}

// standInFor returns the address that the box gets for a name, or records why
// it gets none.
func (g *Gateway) standInFor(name string) (netip.Addr, bool) {
	h, err := hostrule.ParseHost(name)
	if err != nil {
		_ = g.refuseMalformed(strings.TrimSuffix(name, "."), err)
		return netip.Addr{}, false
	}
	under := func(zones ...string) bool {
		return slices.ContainsFunc(zones, func(zone string) bool { return strings.HasSuffix("."+h.String(), "."+zone) })
	}
	if under("localhost") { // RFC 6761
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	if _, literal := h.Addr(); literal || under("in-addr.arpa", "ip6.arpa") {
		// These are not attempts to reach a host, and no flag would help.
		return netip.Addr{}, false
	}
	v := g.checkName(h)
	if v.Allowed {
		if addr, ok := g.standIns.assign(h); ok {
			return addr, true
		}
		v.Reason = fmt.Sprintf("past the limit of %d distinct names in a run", maxStandIns)
	}
	_ = g.note(Decision{Host: h.String(), Reason: v.Reason}, v.Flag) // it is refused in either case
	return netip.Addr{}, false
}

// standIns gives names addresses from 198.18.1.1 up. An address is never used
// again for another name, since clients keep answers as long as they like.
type standIns struct {
	mu    sync.Mutex
	addrs map[hostrule.Host]netip.Addr
	names map[netip.Addr]hostrule.Host
}

func (s *standIns) assign(h hostrule.Host) (netip.Addr, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	addr, ok := s.addrs[h]
	n := len(s.addrs)
	if ok || n >= maxStandIns {
		return addr, ok
	}
	if n == 0 {
		s.addrs, s.names = map[hostrule.Host]netip.Addr{}, map[netip.Addr]hostrule.Host{}
	}
	// Some programs take an address that ends in 0 or 255 for no host's.
	addr = netip.AddrFrom4([4]byte{198, 18, byte(1 + n/254), byte(1 + n%254)})
	s.addrs[h], s.names[addr] = addr, h
	return addr, true
}

// behind returns the name that h stands in for, or else h.
func (s *standIns) behind(h hostrule.Host) hostrule.Host {
	s.mu.Lock()
	defer s.mu.Unlock()
	addr, _ := h.Addr()
	if name, ok := s.names[addr]; ok {
		return name
	}
	return h
}
