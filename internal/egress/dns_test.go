package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func question(t testing.TB, name string, kind dnsmessage.Type) []byte {
	query, err := (&dnsmessage.Message{
		Header:    dnsmessage.Header{ID: 7},
		Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}},
	}).Pack()
	must(t, err)
	return query
}

// ask returns the address in the answer, or else its code.
func (r *rig) ask(name string, kind dnsmessage.Type) string {
	var m dnsmessage.Message
	must(r.t, m.Unpack(r.answer(question(r.t, name, kind))))
	if len(m.Answers) == 0 {
		return m.RCode.String()
	}
	return netip.AddrFrom4(m.Answers[0].Body.(*dnsmessage.AResource).A).String()
}

func TestNamesGetStandIns(t *testing.T) {
	r := newRig(t, "*.example:22 !no.example", "")
	for _, c := range []struct {
		name string
		kind dnsmessage.Type
		want string
	}{
		{"a.example.", dnsmessage.TypeA, "198.18.1.1"},
		{"b.example.", dnsmessage.TypeA, "198.18.1.2"},
		{"A.Example.", dnsmessage.TypeA, "198.18.1.1"},
		{"a.example.", dnsmessage.TypeAAAA, "RCodeSuccess"},
		{"a.example.", dnsmessage.TypeTXT, "RCodeSuccess"},
		{"app.localhost.", dnsmessage.TypeA, "127.0.0.1"},
		{"1.1.18.198.in-addr.arpa.", dnsmessage.TypePTR, "RCodeNameError"},
		{"no.example.", dnsmessage.TypeA, "RCodeNameError"},
		{"data.other.test.", dnsmessage.TypeTXT, "RCodeNameError"},
		{"\x1b[2J.example.", dnsmessage.TypeA, "RCodeNameError"},
	} {
		equal(t, c.name, r.ask(c.name, c.kind), c.want)
	}
	r.wantOutside("", "")
	equal(t, "refusals", r.Refused(), []Refusal{
		{"no.example", 0, 1, "denied by no.example:*", ""},
		{"data.other.test", 0, 1, "not on the allowlist", "--allow data.other.test"},
		{`"\x1b[2J.example"`, 0, 1, `not a valid host: a name cannot hold '\x1b'`, ""},
	})
	equal(t, "records", len(r.log()), 3)
}

func TestLiveAllow(t *testing.T) {
	r := newRig(t, "!no.example GET+b.example", serveTCP(t, echo))
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	served := make(chan error)
	go func() { served <- r.ServeDNS(socket) }()
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", socket.LocalAddr().String())
	}}

	_, err = resolver.LookupHost(t.Context(), "a.example.")
	contains(t, fmt.Sprint(err), "no such host")
	must(t, r.Allow("*.example"))
	found, err := resolver.LookupHost(t.Context(), "a.example.")
	must(t, err)
	wantNext(t, r.direct(found[0]+":443").send("ping").in, "ping")
	r.client().connect("no.example:443").want(403)

	must(t, r.Allow("POST b.example/x"))
	contains(t, fmt.Sprint(r.Allow("GET c.test")), "does not cover c.test")
	r.client().connect("c.test:443").want(403)
	must(t, r.Close())
	must(t, <-served)
}

func TestStandInsAreBounded(t *testing.T) {
	r, seen := newRig(t, "*", ""), map[string]bool{}
	for i := range maxStandIns {
		addr := r.ask(fmt.Sprintf("h%d.example.", i), dnsmessage.TypeA)
		seen[addr] = strings.HasPrefix(addr, "198.18.")
		equal(t, addr, seen[addr], true)
	}
	equal(t, "distinct addresses", len(seen), maxStandIns)
	equal(t, "one more", r.ask("more.example.", dnsmessage.TypeA), "RCodeNameError")
	equal(t, "an old one", r.ask("h0.example.", dnsmessage.TypeA), "198.18.1.1")
	contains(t, r.Refused()[0].Reason, "10000 distinct names")
}

// Only the allowed name gets a stand-in, and the log gets only printable ASCII.
func FuzzDNS(f *testing.F) {
	for _, name := range []string{"a.example.", "b.example.", ".", "\xff.example."} {
		f.Add(question(f, name, dnsmessage.TypeA))
	}
	f.Add([]byte("\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\xc0\x0c\x00\x01\x00\x01"))
	r := newRig(f, "a.example", "")
	f.Fuzz(func(t *testing.T, query []byte) {
		reply := r.answer(query)
		if reply == nil {
			return
		}
		var m dnsmessage.Message
		must(t, m.Unpack(reply))
		equal(t, "a reply to the reply", r.answer(reply), nil)
		for _, a := range m.Answers {
			if name := strings.ToLower(a.Header.Name.String()); name != "a.example." && a.Body.(*dnsmessage.AResource).A[0] != 127 {
				t.Errorf("%q got an address", name)
			}
		}
		for _, d := range r.log() {
			if strings.ContainsFunc(d.Host+d.Reason, func(c rune) bool { return c < ' ' || c > '~' }) {
				t.Errorf("recorded %q, %q", d.Host, d.Reason)
			}
		}
		r.locked(func() { r.decisions = nil })
	})
}
