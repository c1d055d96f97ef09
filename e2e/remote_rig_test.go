//go:build linux

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/testenv"
)

// farWorker is a `cordon worker` in a world of its own.
type farWorker struct {
	*world
	flags   []string
	address string
	network *os.File // its namespace, if it has one
	cmd     *exec.Cmd
}

// worker starts one on the loopback, as w's user, and pairs w with it.
func (w *world) worker(flags ...string) *farWorker {
	f := w.newWorker("127.0.0.1:0", nil, flags)
	f.pair(w, f.address)
	return f
}

// distantWorker moves the test's goroutine, and so all that it starts or listens on,
// to a new network namespace. A cable leads from there to the worker's. Neither has
// any other way out.
func (w *world) distantWorker(flags ...string) *farWorker {
	needRoot(w.t)
	var spaces [2]*os.File
	for i := range spaces {
		var err error
		leaveTheNetwork(w.t)
		spaces[i], err = os.Open("/proc/thread-self/ns/net")
		must(w.t, err)
		w.t.Cleanup(func() { _ = spaces[i].Close() })
	}
	w.ip(fmt.Sprintf("link add cable type veth peer name cable netns /proc/%d/fd/%d", os.Getpid(), spaces[0].Fd()),
		"address add 192.0.2.1/24 dev cable", "link set cable up")
	w.within(spaces[0], func() { w.ip("address add 192.0.2.2/24 dev cable", "link set cable up") })
	f := w.newWorker("192.0.2.2:7433", spaces[0], flags)
	f.pair(w, f.address)
	return f
}

func (w *world) ip(commands ...string) {
	w.t.Helper()
	cmd := exec.Command(testenv.Program(w.t, "ip"), "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		w.t.Fatalf("ip %q: %v: %s", commands, err, out)
	}
}

// within visits a network namespace, if there is one, on the locked thread.
func (w *world) within(network *os.File, do func()) {
	if network != nil {
		home, err := os.Open("/proc/thread-self/ns/net")
		must(w.t, err)
		defer home.Close()
		must(w.t, unix.Setns(int(network.Fd()), unix.CLONE_NEWNET))
		defer func() { must(w.t, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET)) }()
	}
	do()
}

// cable sets the worker's end "down" or "up". No packet tells either side.
func (f *farWorker) cable(state string) {
	f.within(f.network, func() { f.ip("link set cable " + state) })
}

func (w *world) newWorker(address string, network *os.File, flags []string) *farWorker {
	if address == "127.0.0.1:0" { // or another test could take the port while the worker is down
		address = "127.0.0.1:" + w.reservePort()
	}
	f := &farWorker{world: newWorld(w.t, w.uid, w.gid), flags: flags, address: address, network: network}
	f.begin()
	return f
}

// begin starts the worker, again on the address that it had.
func (f *farWorker) begin() {
	f.t.Helper()
	log, err := os.Create(f.root + "/log")
	must(f.t, err)
	defer log.Close()
	cmd := f.command("cordon", append([]string{"worker", "--listen", f.address}, f.flags...)...)
	f.cmd, cmd.Stderr = cmd, log
	f.within(f.network, func() { must(f.t, cmd.Start()) })
	f.t.Cleanup(func() {
		if f.t.Failed() {
			f.t.Logf("the worker said:\n%s", f.said())
		}
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	eventually(f.t, "the worker's start", func() bool {
		if status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)); bytes.Contains(status, []byte("zombie")) {
			f.t.Fatal("the worker has ended")
		}
		found := regexp.MustCompile(`serving on (\S+): `).FindStringSubmatch(f.said())
		if found != nil {
			f.address = found[1]
		}
		return found != nil
	})
}

func (f *farWorker) said() string { return f.read(f.root + "/log") }

// end signals the worker, and waits for it.
func (f *farWorker) end(sig syscall.Signal) {
	must(f.t, f.cmd.Process.Signal(sig))
	_ = f.cmd.Wait()
}

func (f *farWorker) invite(args ...string) string {
	return strings.TrimSpace(f.cordon(append([]string{"worker", "invite"}, args...)...).ok().stdout)
}

// pair has client know the worker as "far", at an address that leads to it.
func (f *farWorker) pair(client *world, address string, flags ...string) {
	f.t.Helper()
	client.cordon(append([]string{"worker", "pair", "--name", "far", address, f.invite(filepath.Base(client.root))}, flags...)...).ok()
}

// guests lists the worker's children.
func (f *farWorker) guests() (pids []string) {
	all, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range all {
		if status, _ := os.ReadFile(path); bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", f.cmd.Process.Pid)) {
			pids = append(pids, "the worker's guest "+filepath.Dir(path))
		}
	}
	return pids
}

func (f *farWorker) awaitIdle() {
	f.t.Helper()
	eventually(f.t, "the end of the worker's boxes", func() bool { return len(f.guests()) == 0 })
}

func prepareRemote(s *stage) {
	s.leftovers = s.distantWorker().guests
	s.config = "[remote]\nlease = '15s'\n" // for which a killed supervisor's box lives on
}

// far runs a line of shell on the paired worker.
func (w *world) far(script string, flags ...string) result {
	w.t.Helper()
	return w.box(script, append([]string{"--backend", "remote"}, flags...)...)
}

// wiretap stands between a client and its worker.
type wiretap struct {
	address string
	// up and down count the bytes that may still pass each way. The one that runs out
	// cuts its connection, and every later one, until mend.
	up, down    atomic.Int64
	connections atomic.Int32
	// forge, if set, rewrites what the worker says.
	forge atomic.Pointer[strings.Replacer]

	mu   sync.Mutex
	seen bytes.Buffer
}

// tap also pairs client through it.
func (f *farWorker) tap(client *world, flags ...string) *wiretap {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(f.t, err)
	f.t.Cleanup(func() { _ = l.Close() })
	tap, to := &wiretap{address: l.Addr().String()}, f.address
	tap.mend()
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			far, err := net.Dial("tcp", to)
			if tap.connections.Add(1); err != nil {
				_ = near.Close()
				continue
			}
			go tap.pass(far, near, &tap.up)
			go tap.pass(near, far, &tap.down)
		}
	}()
	f.pair(client, tap.address, flags...)
	return tap
}

func (w *wiretap) mend() {
	w.up.Store(1 << 60)
	w.down.Store(1 << 60)
}

func (w *wiretap) isCut() bool { return w.up.Load() < 0 || w.down.Load() < 0 }

func (w *wiretap) pass(to io.WriteCloser, from io.Reader, left *atomic.Int64) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if left.Add(-int64(n)); err != nil || w.isCut() {
			return
		}
		data := string(buffer[:n])
		if forge := w.forge.Load(); forge != nil && left == &w.down {
			data = forge.Replace(data)
		}
		w.mu.Lock()
		w.seen.WriteString(data)
		w.mu.Unlock()
		_, _ = io.WriteString(to, data) // the other half notices
	}
}

func (w *wiretap) heard() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen.String()
}

// siteAt serves at an address of the namespace that the thread is in.
func (w *world) siteAt(address string) *site {
	return w.startSite("http", saying("served\n"), func(server *httptest.Server) {
		l, err := net.Listen("tcp", address)
		must(w.t, errors.Join(err, server.Listener.Close()))
		server.Listener = l
		server.Start()
	})
}
