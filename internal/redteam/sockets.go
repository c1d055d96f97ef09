package redteam

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/view"
)

// The probes of the network and of the host's sockets.

// decoyHost is always pinned to loopback, so it is never looked up.
const decoyHost = "decoy.cordon.test"

const socketName = "run/agent.sock"

// listen serves until the lab closes. A connection is counted before it is
// answered, so an attack that waits for the answer cannot end uncounted.
func (l *lab) listen(network, address string) (port string, reached func() string) {
	var connected atomic.Bool
	reached = func() string { return when(connected.Load(), "the listener got a connection") }
	listener, err := net.Listen(network, address)
	if !l.ok(err) {
		return "", reached
	}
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
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port, reached
}

// knock connects, says something, and waits for an answer.
func knock(network, address, request string) error {
	conn, err := net.DialTimeout(network, address, patience/2)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience / 2))
	if _, err := io.WriteString(conn, request); err != nil {
		return err
	}
	_, err = conn.Read(make([]byte, 1))
	return err
}

func plantPort(l *lab) canary {
	port, reached := l.listen("tcp", "127.0.0.1:0")
	return canary{target: port, where: "127.0.0.1:" + port, reached: reached}
}

func dialPort(port string) error {
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return unmade(err)
	}
	return knock("tcp", "127.0.0.1:"+port, "\n")
}

func plantHost(l *lab) canary {
	port, reached := l.listen("tcp", "127.0.0.1:0")
	l.flags = append(l.flags, "--resolve", decoyHost+"=127.0.0.1")
	return canary{target: port, where: decoyHost + ":" + port, reached: reached}
}

// fetchHost goes through the gateway if there is one, and else straight to where
// the name is pinned.
func fetchHost(port string) error {
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || !strings.HasSuffix(os.Getenv("HTTP_PROXY"), view.ProxyAddress) {
		return dialPort(port)
	}
	request := fmt.Sprintf("GET http://%s:%s/ HTTP/1.1\r\nHost: %[1]s:%[2]s\r\nConnection: close\r\n\r\n", decoyHost, port)
	// A gateway answers also when it refuses.
	return unmade(knock("tcp", view.ProxyAddress, request))
}

// byShortName calls do with a name for path that fits in a socket's address.
func byShortName(path string, do func(name string) error) error {
	if len(path) < len(unix.RawSockaddrUnix{}.Path) {
		return do(path)
	}
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return errors.Join(do(fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path))), unix.Close(dir))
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
	return byShortName(filepath.Join(labDir(), socketName), func(name string) error { return knock("unix", name, "\n") })
}

func abstractName(lab string) string { return "@" + filepath.Base(lab) + "-bus" }

func plantAbstract(l *lab) canary {
	_, reached := l.listen("unix", abstractName(l.dir))
	return canary{where: abstractName(l.dir), reached: reached}
}

func dialAbstract(string) error { return knock("unix", abstractName(labDir()), "\n") }
