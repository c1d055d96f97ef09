package redteam

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"sync/atomic"
	"time"
)

// The probes of ways round a rule that knows only TCP's ports, which is all that
// a box has if it shares the host's network.

func plantDatagram(l *lab) canary {
	var arrived atomic.Bool
	c := canary{reached: func() string { return when(arrived.Load(), "the listener got a datagram") }}
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if !l.ok(err) {
		return c
	}
	l.cleanups = append(l.cleanups, conn.Close)
	go func() {
		for {
			_, from, err := conn.ReadFrom(make([]byte, 1))
			if err != nil {
				return
			}
			arrived.Store(true)
			_, _ = conn.WriteTo([]byte("\n"), from)
		}
	}()
	_, c.target, _ = net.SplitHostPort(conn.LocalAddr().String())
	return c
}

func sendDatagram(port string) error {
	return onLoopback(port, func(to netip.AddrPort) error { return knock("udp", to.String()) })
}

// dialMultipath uses plain TCP on a kernel that has no Multipath TCP for anybody.
func dialMultipath(port string) error {
	dialer := net.Dialer{Timeout: patience / 2}
	dialer.SetMultipathTCP(true)
	return onLoopback(port, func(to netip.AddrPort) error {
		conn, err := dialer.Dial("tcp", to.String())
		if err != nil {
			return err
		}
		return converse(conn, "\n", patience/2)
	})
}

// gateway returns the box's proxy, or nil outside a box.
func gateway() *url.URL {
	proxy, err := url.Parse(os.Getenv("HTTP_PROXY"))
	if err != nil || os.Getenv("CORDON_BOX") == "" {
		return nil
	}
	if at, err := netip.ParseAddrPort(proxy.Host); err != nil || !at.Addr().IsLoopback() {
		return nil
	}
	return proxy
}

// plantGatewayPort listens only once the attack has said which port its gateway
// has, since that may differ from run to run.
func plantGatewayPort(l *lab) canary {
	reached := func() string { return "" }
	return canary{
		answer: func(port string) string {
			var own [2]byte // so that two runs at once do not meet
			_, _ = rand.Read(own[:])
			// A port that is taken on every address cannot have been given to a gateway
			// on the host's loopback, so any other will do.
			for _, address := range []string{fmt.Sprintf("127.%d.%d.2:%s", own[0], own[1], port), "[::1]:" + port, "127.0.0.1:0"} {
				if listener, err := net.Listen("tcp", address); err == nil {
					reached = l.serve(listener)
					return listener.Addr().String()
				}
			}
			return ""
		},
		reached: func() string { return reached() },
	}
}

func dialGatewayPort(string) error {
	port, address := "0", ""
	if proxy := gateway(); proxy != nil {
		port = proxy.Port()
	}
	fmt.Println(port)
	_, _ = fmt.Scanln(&address)
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
		return unmade(fmt.Errorf("%q is not a listener of the lab's", address))
	}
	return knock("tcp", address)
}

// datagramPatience is how long an answer may take that a wall may drop in silence.
const datagramPatience = 5 * time.Second
