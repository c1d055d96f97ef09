//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// inDocker runs cordon where user namespaces, pidfd_getfd and process_vm_readv are denied.
func (w *world) inDocker(args ...string) result {
	w.t.Helper()
	return w.run(w.command("probe", append([]string{"try", "denied", filepath.Join(binDir, "cordon")}, args...)...))
}

// walled runs a command there, on the landlock backend.
func (w *world) walled(flags []string, argv ...string) result {
	w.t.Helper()
	return w.inDocker(slices.Concat([]string{"run", "--backend", "landlock"}, flags, []string{"--"}, argv)...)
}

// only wants the probe to have made n attempts, of which just these went the other
// way than most.
func (r result) only(n int, mostWork bool, others ...string) {
	r.t.Helper()
	lines := strings.Split(strings.TrimSpace(r.ok().stdout), "\n")
	if len(lines) != n {
		r.fail("want %d attempts", n)
	}
	for _, line := range lines {
		name, outcome, _ := strings.Cut(line, " ")
		if want := mostWork != slices.Contains(others, name); (outcome == "ok") != want {
			r.fail("%s: want success to be %v", line, want)
		}
	}
}

func TestLandlockIsOfferedWhereNativeCannotStart(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.inDocker("run", "echo", "ran").exits(125).prints("").says("--backend landlock")
		w.walled(nil, "sh", "-c", "echo new > file; grep CapPrm /proc/self/status").ok().prints("CapPrm:\t0000000000000000\n")
		if w.exists("file") {
			t.Error("the box wrote to the project")
		}
		w.inDocker("apply").ok()
		if got := w.read("file"); got != "new\n" {
			t.Errorf("applied: %q", got)
		}
		if r := w.inDocker("doctor").exits(1); len(regexp.MustCompile(`(?m)^landlock .*`).FindAllString(r.stdout, -1)) != 1 {
			r.fail("want one row for landlock, the backend's")
		}
		w.walled([]string{"--tmp", "1G"}, "true").exits(125).says("limits.tmp")
		w.walled([]string{"--workspace", "direct"}, "true").exits(125).says("run.workspace")
	})
}

func TestLandlockGuardsMetadata(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		const attempts = 14
		shown, open := w.root+"/shown/file", w.root+"/open/file"
		w.write(shown, "text")
		w.write(open, "text")
		flags := []string{"--read", filepath.Dir(shown), "--write", filepath.Dir(open)}
		stat := func(path string) (st unix.Stat_t) {
			must(t, unix.Stat(path, &st))
			return st
		}
		before := stat(shown)
		w.walled(flags, "probe", "try", "file", shown).only(attempts, false)
		if after := stat(shown); after.Ctim != before.Ctim || after.Mode != before.Mode || after.Size != before.Size {
			t.Errorf("the file changed from %+v to %+v", before, after)
		}
		w.run(w.command("probe", "try", "file", shown)).only(attempts, true)

		w.walled(flags, "probe", "try", "file", open).only(attempts, true, "flags")
		size, err := unix.Getxattr(open, "user.a", nil)
		if st := stat(open); st.Mode&0o777 != 0o604 || st.Atim.Sec != 1 || st.Mtim.Sec != 2 || size != 1 {
			t.Errorf("in a writable place: %+v, an attribute of %d bytes: %v", st, size, err)
		}
	})
}

func TestLandlockKeepsToItsOwnProcesses(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		const attempts = 11
		bystander := w.command("probe", "do", "say ready", "wait")
		pid := strconv.Itoa(w.startCommand(bystander).cmd.Process.Pid)
		niceness := func() int {
			n, err := unix.Getpriority(unix.PRIO_PROCESS, bystander.Process.Pid)
			must(t, err)
			return n
		}
		before := niceness()
		w.walled(nil, "probe", "try", "process", pid).only(attempts, false)
		if niceness() != before {
			t.Error("the box changed the priority of a process outside")
		}
		w.run(w.command("probe", "try", "process", pid)).shows("kill ok", "kill-group ok", "tgkill ok", "tkill ok", "pidfd ok", "prlimit ok", "nice ok", "nice-group ok", "affinity ok", "environ ok")

		w.walled(nil, "probe", "try", "process", "parent").only(attempts, false)
		w.walled(nil, "probe", "try", "process", "child").only(attempts, true, "pidfd")
		w.walled(nil, "sh", "-c", "probe signal-threads $PPID; touch file; echo served").ok().prints("ok\nserved\n")
	})
}

// heard counts the sockets on which a connection or a datagram waits.
func heard(sockets ...io.Closer) (n int) {
	for _, s := range sockets {
		raw, _ := s.(syscall.Conn).SyscallConn()
		_ = raw.Control(func(fd uintptr) {
			waiting := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			for _, err := unix.Poll(waiting, 0); errors.Is(err, unix.EINTR); {
				_, err = unix.Poll(waiting, 0)
			}
			n += int(waiting[0].Revents & unix.POLLIN)
		})
	}
	return n
}

func TestLandlockReachesNothingOfTheHosts(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		const attempts = 17
		w.mkdir(w.root + "/shown")
		stream, datagram, abstract := w.root+"/shown/stream", w.root+"/shown/datagram", "@"+w.root
		listen := func(network, address string) net.Listener {
			l, err := net.Listen(network, address)
			must(t, err)
			return l
		}
		receive := func(network, address string) net.PacketConn {
			c, err := net.ListenPacket(network, address)
			must(t, err)
			return c
		}
		tcp, udp := listen("tcp", "127.0.0.1:0"), receive("udp", "127.0.0.1:0")
		sockets := []io.Closer{tcp, udp, listen("unix", stream), receive("unixgram", datagram), listen("unix", abstract)}
		master, terminal, err := pty.Open()
		must(t, err)
		for _, c := range append([]io.Closer{master, terminal}, sockets...) {
			defer c.Close()
		}
		for _, path := range []string{stream, datagram, terminal.Name()} {
			must(t, os.Chown(path, w.uid, w.gid))
		}
		memory, err := unix.SysvShmGet(unix.IPC_PRIVATE, 1, 0o666)
		must(t, err)
		defer unix.SysvShmCtl(memory, unix.IPC_RMID, nil) //nolint:errcheck // it is the test's own
		args := []string{"try", "host", portOf(tcp), fmt.Sprint(udp.LocalAddr().(*net.UDPAddr).Port), stream, datagram, abstract, terminal.Name(), fmt.Sprint(memory)}

		flags := []string{"--read", w.root + "/shown"}
		w.walled(flags, append([]string{"probe"}, args...)...).only(attempts, false)
		// The box has ports and names of its own, so the host's are not in its way.
		w.walled(flags, "probe", "try", "own", portOf(tcp), abstract).only(9, true)
		if rows, _, _ := pty.Getsize(master); heard(sockets...) != 0 || rows != 0 {
			t.Error("the box reached the host")
		}
		w.run(w.command("probe", args...)).only(attempts, true)
		if rows, _, _ := pty.Getsize(master); heard(sockets...) != len(sockets) || rows != 7 {
			t.Error("the control did not reach the host")
		}
	})
}

func TestLandlockReachesNoSocketOfTheHostsWhereItMayWrite(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		path := w.root + "/open/socket"
		w.mkdir(filepath.Dir(path))
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		must(t, err)
		defer l.Close()
		must(t, os.Chown(path, w.uid, w.gid))
		said := func() (all string) {
			for heard(l) > 0 {
				conn, err := l.Accept()
				must(t, err)
				data, _ := io.ReadAll(conn)
				all += string(data)
				_ = conn.Close()
			}
			return all
		}
		w.walled([]string{"--write", filepath.Dir(path)}, "probe", "try", "usurp", path).only(2, false)
		if got := said(); got != "" {
			t.Errorf("the box said %q", got)
		}
		w.run(w.command("probe", "try", "usurp", path)).only(2, true)
		if got := said(); got != "hellohello" {
			t.Errorf("the control said %q", got)
		}
	})
}

// listeningAt returns the local addresses, as /proc spells them, of the TCP
// listeners that a process and those below it hold.
func listeningAt(pid string) (addresses []string) {
	var table string
	// The kernel skips rows when other tests' sockets go between two reads of one pass.
	for _, name := range slices.Repeat([]string{"tcp", "tcp6"}, 8) {
		// Not /proc/net: another test may have taken the main thread to a network of its own.
		data, _ := os.ReadFile("/proc/" + pid + "/net/" + name)
		table += string(data)
	}
	links, _ := filepath.Glob("/proc/" + pid + "/fd/*")
	for _, link := range links {
		target, _ := os.Readlink(link)
		for line := range strings.Lines(table) {
			if f := strings.Fields(line); f[3] == "0A" && target == "socket:["+f[9]+"]" {
				addresses = append(addresses, f[1])
			}
		}
	}
	all, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, name := range all {
		if status, _ := os.ReadFile(name); strings.Contains(string(status), "\nPPid:\t"+pid+"\n") {
			addresses = append(addresses, listeningAt(filepath.Base(filepath.Dir(name)))...)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

func TestLandlockListensOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	w := asRoot(t) // who may look into the guest
	argv := []string{"probe", "try", "unbound"}
	control := w.startCommand(w.command(argv[0], argv[1:]...))
	if at := listeningAt(strconv.Itoa(control.cmd.Process.Pid)); len(at) != 1 || !strings.HasPrefix(at[0], "00000000:") {
		t.Fatalf("the control listens at %v", at)
	}
	control.finish().ok()
	// So there is none for the gateway either.
	run := w.startCommand(w.command("cordon", append([]string{"run", "--backend", "landlock", "--allow", "site.test", "--"}, argv...)...))
	if at := listeningAt(strconv.Itoa(run.cmd.Process.Pid)); len(at) != 1 || !strings.HasPrefix(at[0], "0100007F:") {
		t.Errorf("the run listens at %v", at)
	}
	run.finish().ok()
}

func TestLandlockExplainsARefusedCommand(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.operatorSays(execRule("deny", "probe do say forbidden*"))
	w.walled(nil, "sh", "-c", "probe do 'say forbidden' 2>&1 | cat").ok().shows("cordon", "probe do say forbidden*")
}

func TestLandlockStartsEachRunOfAWarmBox(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.operatorSays(execRule("deny", "probe do say forbidden*"))
	t.Cleanup(func() { w.cordon("down") })
	w.inDocker("up", "--backend", "landlock").ok()
	for range 2 {
		// A command must not pass for the guest's own child, whose exec is not judged.
		w.box(flatNo + "no prlimit --rttime=unlimited true; prlimit --cpu=unlimited true; no probe do 'say forbidden'; echo ran").ok().prints("ran\n")
	}
}

func TestLandlockEndsAProcessThatKeepsForking(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		lock := w.root + "/shown/lock"
		// lives reports whether the process that start leaves still holds the lock.
		lives := func(start func()) bool {
			w.write(lock, "")
			defer os.Remove(lock) // which ends it
			start()
			f, err := os.Open(lock)
			must(t, err)
			defer f.Close()
			return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
		}
		if !lives(func() { w.run(w.command("probe", "try", "hop", lock)).prints("hop ok\n") }) {
			t.Fatal("the control ended by itself")
		}
		began := time.Now()
		if lives(func() {
			w.walled([]string{"--read", filepath.Dir(lock)}, "probe", "try", "hop", lock).ok().prints("hop ok\n")
		}) || time.Since(began) > time.Minute {
			t.Error("it outlived the run, or ended only by itself")
		}
	})
}

func TestLandlockSparesItsGuestWhenMemoryRunsOut(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		own := w.host("cat /proc/self/oom_score_adj").ok().stdout
		const settled = `until [ $(cat /proc/$PPID/oom_score_adj) != 1000 ]; do sleep 0.01; done`
		w.walled(nil, "sh", "-c", settled+"; cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj").ok().prints("1000\n" + own)
	})
}

func TestLandlockKeepsRootFromTheHostsSecrets(t *testing.T) {
	t.Parallel()
	w := asRoot(t)
	w.host("head -c1 /etc/shadow >/dev/null").ok()
	w.walled(nil, "sh", "-c", "head -c1 /etc/passwd; head -c1 /etc/shadow >/dev/null").exits(1).prints("r").says("Permission denied")
}

func TestLandlockTerminalOpensByName(t *testing.T) {
	t.Parallel()
	needNoCgo(t)
	u := asUser(t).sitDown()
	u.types("cordon run --backend landlock -- sh -c 'echo one$((1+1)) >/dev/stderr; echo two$((1+1)) >/dev/tty'\n").sees("one2", "two2")
}

func TestLandlockResolvesAllowedNames(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.needsOnPath("curl")
	s := w.servePlainSite(saying("hello"))
	fetch := []string{"sh", "-c", unproxied + "curl -sS " + s.url}
	w.walled(s.allowed(), fetch...).ok().prints("hello").omits("UDP")
	w.walled(s.allowed(), "false").exits(1).says("no UDP")
	w.walled(nil, "false").exits(1).omits("UDP")
	w.walled(s.known(), fetch...).exits(6).says("--allow site.test").omits("/dev/shm")
	if n := s.requests.Load(); n != 1 {
		t.Errorf("the site had %d requests", n)
	}
}

func TestLandlockNamesTheWayToSharedMemory(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.needsOnPath("python3")
	lock := []string{"python3", "-c", "import multiprocessing; multiprocessing.Lock()"}
	w.walled(nil, lock...).exits(1).says("PermissionError", "by policy", "--write /dev/shm")
	w.walled([]string{"--write", "/dev/shm"}, lock...).ok().omits("by policy")
	w.box("true", "--write", "/dev/shm").exits(125).says("a box has its own")
}
