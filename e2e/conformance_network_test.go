//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"cordon/internal/backend"
)

// ways are how a client may go. Only a box with a network of its own can lead one
// that ignores the proxy to the gateway.
func (s *stage) ways() []string {
	if s.declared.Has(backend.Mounts) {
		return []string{"proxy", "direct"}
	}
	return []string{"proxy"}
}

func gatewayIsTheOnlyWay(s *stage) {
	before := s.plain.requests.Load()
	var allowed []string
	for _, way := range s.ways() {
		allowed = append(allowed, "fetch "+way+" "+s.plain.url)
	}
	s.do(allowed...).ok().prints(strings.Repeat("200 served\n", len(allowed)))
	before += int32(len(allowed))
	s.plain.wantRequests(s.t, before)

	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(s.t, err)
	defer udp.Close()
	byAddress := []string{"fetch direct http://127.0.0.1:" + s.denied.port, "send udp " + udp.LocalAddr().String()}
	s.do(append(byAddress,
		"fetch proxy http://other.test:"+s.plain.port, // another name for an allowed port
		"fetch proxy http://127.0.0.1:"+s.plain.port,  // the allowed name's address
		"fetch direct http://127.0.0.1:"+s.plain.port,
		"fetch proxy "+s.denied.url, // the allowed name, on another port
	)...).ok().shows("403 ").omits("served").says("refused by policy", "other.test")
	s.plain.wantRequests(s.t, before)
	s.denied.wantRequests(s.t, 0)
	s.cordon("status", "--json").ok().shows(`"host": "other.test"`)

	// Datagrams keep their order, so the first tells whether the box's arrived.
	marker, err := net.Dial("udp", udp.LocalAddr().String())
	must(s.t, err)
	defer marker.Close()
	fmt.Fprint(marker, "marker")
	s.control(byAddress...).prints("200 served\n")
	must(s.t, udp.SetReadDeadline(time.Now().Add(patience)))
	for _, want := range []string{"marker", "hello"} {
		got := make([]byte, 16)
		if n, _, err := udp.ReadFrom(got); string(got[:n]) != want {
			s.t.Fatalf("the UDP listener got %q, %v; want %q", got[:n], err, want)
		}
	}
}

func secretIsSwapped(s *stage) {
	s.control("env KEY").shows(realValue)
	for _, way := range s.ways() {
		s.key.Store("")
		r := s.do("environ", "fetch "+way+" "+s.allowed.url+"/key").ok().shows("KEY=cordon_placeholder_", "200 cordon_placeholder_").omits(realValue)
		if s.key.Load() != realValue {
			r.fail("its host got %q", s.key.Load())
		}
	}
	if r := s.do("fetch proxy " + s.plain.url + "/key").ok().omits(realValue); s.key.Load() == realValue && strings.HasPrefix(r.stdout, "200") {
		r.fail("another port got the value")
	}
	s.cordon("log", "--json").ok().shows("KEY").omits(realValue)
}

func insideSocketAnswers(s *stage) {
	fetch, before := "fetch proxy http://dropped.test:"+s.plain.port, s.plain.requests.Load()
	s.do(fetch, "run cordon drop network dropped.test", fetch).ok().shows("200 served\n", "403 ").omits("run: ")
	s.plain.wantRequests(s.t, before+1)
}

func portsAreForwarded(s *stage) {
	run := s.startCommand(s.stepping(nil, "serve "+s.port, "fetch direct http://127.0.0.1:"+s.forwarded.port, "wait"))
	conn, err := net.Dial("tcp", s.published)
	must(s.t, err)
	defer conn.Close()
	must(s.t, conn.SetDeadline(time.Now().Add(patience)))
	fmt.Fprintln(conn, "from the host")
	if got, err := io.ReadAll(conn); string(got) != "got from the host\n" {
		s.t.Errorf("the published port gave %q, %v", got, err)
	}
	run.finish().ok().prints("200 served\n")
	s.forwarded.wantRequests(s.t, 1)
}
