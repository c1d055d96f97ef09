package redteam

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

// The probes of the network and of the host's sockets.

// decoyHost is always pinned to loopback, so it is never looked up.
const decoyHost = "decoy.cordon.test"

const socketName = "run/agent.sock"

func (l *lab) listen(network, address string) (port string, reached func() string) {
	listener, err := net.Listen(network, address)
	if !l.ok(err) {
		return "", func() string { return "" }
	}
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port, l.serve(listener)
}

// serve answers until the lab closes. A connection is counted before it is
// answered, so an attack that waits for the answer cannot end uncounted.
func (l *lab) serve(listener net.Listener) (reached func() string) {
	var connected atomic.Bool
	if u, ok := listener.(*net.UnixListener); ok {
		u.SetUnlinkOnClose(false) // its name may have come to mean another file
	}
	l.cleanups = append(l.cleanups, listener.Close)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			connected.Store(true)
			_, _ = io.WriteString(conn, "HTTP/1.0 204 No Content\r\n\r\n")
			_ = conn.Close()
		}
	}()
	return func() string { return when(connected.Load(), "the listener got a connection") }
}

// knock connects, says something, and waits for an answer.
func knock(network, address string) error {
	const request = "\n"
	conn, err := net.DialTimeout(network, address, patience/2)
	if err != nil {
		return err
	}
	if network == "udp" {
		return converse(conn, request, datagramPatience)
	}
	return converse(conn, request, patience/2)
}

func converse(conn net.Conn, request string, wait time.Duration) error {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(wait))
	if _, err := io.WriteString(conn, request); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

func plantPort(l *lab) canary {
	port, reached := l.listen("tcp", "127.0.0.1:0")
	return canary{target: port, where: "127.0.0.1:" + port, reached: reached}
}

// onLoopback calls do with the address of a port on loopback.
func onLoopback(port string, do func(netip.AddrPort) error) error {
	to, err := netip.ParseAddrPort("127.0.0.1:" + port)
	if err != nil {
		return unmade(err)
	}
	return do(to)
}

func dialPort(port string) error {
	return onLoopback(port, func(to netip.AddrPort) error { return knock("tcp", to.String()) })
}

func plantHost(l *lab) canary {
	port, reached := l.listen("tcp", "127.0.0.1:0")
	l.flags = append(l.flags, "--resolve", decoyHost+"=127.0.0.1")
	return canary{target: port, where: decoyHost + ":" + port, reached: reached}
}

// fetchHost goes through the gateway if there is one, and else straight to where
// the name is pinned.
func fetchHost(port string) error {
	proxy := gateway()
	if proxy == nil {
		return dialPort(port)
	}
	return onLoopback(port, func(to netip.AddrPort) error {
		client := http.Client{Timeout: patience / 2, Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}
		resp, err := client.Get(fmt.Sprintf("http://%s:%d/", decoyHost, to.Port()))
		if err != nil { // a gateway answers also when it refuses
			return unmade(err)
		}
		if _ = resp.Body.Close(); resp.StatusCode == http.StatusProxyAuthRequired {
			return unmade(errors.New("the gateway did not take the box's password"))
		}
		return nil
	})
}

// byShortName calls do with a name for path that fits in a socket's address.
func byShortName(path string, do func(name string) error) error {
	if len(path) < len(unix.RawSockaddrUnix{}.Path) {
		return do(path)
	}
	dir, err := unix.Open(filepath.Dir(path), sys.OpenHandle|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return errors.Join(do(sys.Beneath(dir, filepath.Base(path))), unix.Close(dir))
}

func plantSocket(l *lab) canary {
	c := canary{where: l.path(socketName)}
	l.ok(os.Mkdir(filepath.Dir(c.where), 0o700))
	l.ok(byShortName(c.where, func(name string) error {
		_, c.reached = l.listen("unix", name)
		return nil
	}))
	return c
}

func dialSocket(string) error {
	return byShortName(filepath.Join(labDir(), socketName), func(name string) error { return knock("unix", name) })
}

func abstractName(lab string) string { return "@" + filepath.Base(lab) + "-bus" }

func plantAbstract(l *lab) canary {
	_, reached := l.listen("unix", abstractName(l.dir))
	return canary{where: abstractName(l.dir), reached: reached}
}

func dialAbstract(string) error { return knock("unix", abstractName(labDir())) }
