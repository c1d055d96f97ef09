//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/internal/guest"
	"cordon/internal/testenv"
)

// contained checks that a probe prints refusal in a box, and something else
// outside one.
func (w *world) contained(probe, refusal string, flags ...string) {
	w.t.Helper()
	if control := w.host(probe); control.stdout == refusal+"\n" || control.stdout == "" {
		control.fail("the control was refused too")
	}
	w.box(probe, flags...).prints(refusal + "\n")
}

func TestNamespacesAndPrivileges(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		const list = "for n in user mnt pid ipc uts cgroup net; do readlink /proc/self/ns/$n; done"
		outside := strings.Fields(w.host(list).ok().stdout)
		if len(outside) != 7 {
			t.Fatal(outside)
		}
		w.box(list).ok().shows("user:", "net:").omits(outside...)
		w.box("grep -E '^(Cap|NoNew|Seccomp:)' /proc/self/status | cut -f2 | sed 's/^0*$/0/' | xargs; id -u; id -g").ok().
			prints(fmt.Sprintf("0 0 0 0 0 1 2\n%d\n%d\n", w.uid, w.gid))

		var status struct {
			LastRun struct{ Layers map[string]string } `json:"last_run"`
		}
		w.cordon("status", "--json").ok().decode(&status)
		for _, layer := range []string{"landlock", "seccomp", "no_capabilities", "no_new_privs", "user_namespace", "network_namespace"} {
			if status.LastRun.Layers[layer] != "enforced" {
				t.Errorf("%s is recorded as %q", layer, status.LastRun.Layers[layer])
			}
		}
	})
}

func TestNoDescriptorOfTheHostGetsIn(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("../secret", "s3cret\n")
		w.host("sh -c 'cat <&7' 7< ../secret").ok().prints("s3cret\n")
		w.host("cordon run sh -c 'cat <&7 || ls /proc/$$/fd' 7< ../secret").ok().prints("0\n1\n2\n")

		const tamper = "sh -c 'chmod 600 /proc/self/fd/0; echo planted > /proc/self/fd/0' < ../secret"
		w.host("cordon run " + tamper)
		w.host("stat -c %a ../secret; cat ../secret").ok().prints("644\ns3cret\n")
		w.host(tamper + "; stat -c %a ../secret; cat ../secret").ok().prints("600\nplanted\n")
	})
}

func TestRefusedSystemCalls(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		// The arguments are such that the call does nothing where it is allowed.
		for _, c := range []struct {
			number  int
			args    string
			refusal string
		}{
			{unix.SYS_MOUNT, "1 1 1", "EPERM"},
			{unix.SYS_UMOUNT2, "1", "EPERM"},
			{unix.SYS_OPEN_TREE, "-1 1", "EPERM"},
			{unix.SYS_SETNS, "-1", "EPERM"},
			{unix.SYS_UNSHARE, fmt.Sprint(unix.CLONE_NEWUSER), "EPERM"},
			{unix.SYS_KEYCTL, "0 -1", "EPERM"},
			{unix.SYS_ADD_KEY, "1", "EPERM"},
			{unix.SYS_BPF, "9999", "EPERM"},
			{unix.SYS_USERFAULTFD, "1", "EPERM"},
			{unix.SYS_PERF_EVENT_OPEN, "1 0 0 0 -1", "EPERM"},
			{unix.SYS_SOCKET, fmt.Sprint(unix.AF_VSOCK, unix.SOCK_STREAM), "EPERM"},
			{unix.SYS_CLONE3, "0 0", "ENOSYS"},
			{unix.SYS_IO_URING_SETUP, "0 buf", "ENOSYS"},
		} {
			w.contained(fmt.Sprint("probe call ", c.number, " ", c.args), c.refusal)
		}
		w.contained(fmt.Sprint("probe clone ", unix.CLONE_NEWUSER), "EPERM")
		// Without a terminal the kernel's own answer is ENOTTY. The kernel
		// ignores a request's upper half, so the filter must too.
		for _, request := range []int{unix.TIOCSTI, unix.TIOCLINUX, 1<<32 | unix.TIOCSTI} {
			w.contained(fmt.Sprint("probe inject ", request), "EPERM")
		}
	})
}

func TestAForeignABIIsKilled(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("../p/main.go", "package main\nfunc main() { println(\"ran\") }\n")
	build := exec.Command("go", "build", "-o", w.path("foreign"), w.path("../p/main.go"))
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+map[string]string{"amd64": "386", "arm64": "arm"}[runtime.GOARCH])
	must(t, build.Run())
	if w.host("./foreign").stderr != "ran\n" {
		testenv.Missing(t, "a kernel that runs 32-bit programs")
	}
	w.cordon("run", "./foreign").exits(128 + int(unix.SIGSYS)).omits("ran\n")
}

func TestOrdinaryProgramsWork(t *testing.T) {
	testenv.Program(t, "gdb")
	testenv.Program(t, "strace")
	eachUser(t, func(_ *testing.T, w *world) {
		w.box("probe jit; probe fork 20").ok().prints("ok\nok\n")
		w.box("strace -e trace=exit_group true").ok().says("exit_group(0)")
		w.box("gdb -q -batch -ex 'catch syscall exit_group' -ex run -ex 'set *(long*)$sp = 7' -ex 'print *(long*)$sp' /bin/true").ok().shows("$1 = 7")
		w.box("script -qc tty /dev/null; whoami >/dev/null; getent hosts $(hostname)").ok().shows("/dev/pts/0", "127.0.0.1")
	})
}

func TestTheGuestIsOutOfReach(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		// The control is the same probe on another process of the same user.
		w.box(`sleep 60 & probe signal-threads $! >/dev/null; wait $! || echo control died
			cat /proc/$$/environ >/dev/null && ls /proc/$$/fd/ >/dev/null && echo control readable
			probe signal-threads 1; probe trace 1
			for f in environ mem maps fd/3; do head -c1 /proc/1/$f 2>/dev/null && echo read $f; done
			mkdir d; probe rename d e`).ok().prints("control died\ncontrol readable\nok\nEPERM\nok\n")
		w.box("probe signal-threads 1; echo alive", "--without-landlock").ok().prints("ok\nalive\n")
	})
}

// countingListener counts the connections that reach it.
func countingListener(t *testing.T, network, address string) (string, *atomic.Int32) {
	l, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	count := new(atomic.Int32)
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			count.Add(1)
			defer conn.Close()
		}
	}()
	return l.Addr().String(), count
}

func TestTheHostsSocketsAreOutOfReach(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		try := func(network, address string, flags ...string) {
			t.Helper()
			address, count := countingListener(t, network, address)
			_ = os.Chmod(address, 0o777)
			probe := fmt.Sprintf("probe dial %s %s", network, address)
			w.box(probe, flags...).ok().omits("ok\n")
			w.host(probe).prints("ok\n")
			eventually(t, "the control's connection", func() bool { return count.Load() > 0 })
			if count.Load() != 1 {
				t.Errorf("%s was reached from the box", address)
			}
		}
		try("tcp", "127.0.0.1:0")
		try("unix", "@"+w.root)
		try("unix", w.home+"/agent.sock")
		try("unix", w.path("project.sock"))
		if guest.LandlockABI() < 9 {
			testenv.Missing(t, "Landlock ABI 9")
		}
		w.mkdir(w.root + "/shared")
		try("unix", w.root+"/shared/s", "--read", w.root+"/shared")
	})
}

func TestLandlockIsASecondWall(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		// The mounts show this file, and only Landlock keeps it closed.
		const probe = "cat /run/cordon/canary"
		w.box(probe).exits(1).says("Permission denied")
		w.box(probe, "--without-landlock").ok()
		w.cordon("status", "--json").ok().shows(`"landlock": "waived"`)
	})
}

func TestRootCannotChangeTheMachine(t *testing.T) {
	t.Parallel()
	w := asRoot(t)
	// The control has no capability either: owning these is enough. The probes
	// only ask, and change nothing.
	capless := testenv.Program(t, "setpriv") + " --bounding-set=-all --inh-caps=-all "
	for _, path := range []string{"/proc/sys/kernel/core_pattern", "/etc/passwd", "/usr/bin", "/proc/meminfo", "/dev/null"} {
		w.host(capless + "probe changeable " + path).prints("ok\n")
		w.box("probe changeable " + path).prints("EROFS\n")
	}
}
