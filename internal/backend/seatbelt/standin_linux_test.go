package seatbelt

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/census"
	"cordon/internal/guest"
	"cordon/internal/testenv"
)

// On Linux, this test binary stands in for sandbox-exec. It asks the model what the
// profile allows, and has Landlock enforce that. The tests run in a PID namespace of
// their own, so that a fault in finding a box's processes could reach no others.

const (
	standIn     = "stand-in"
	first       = "first-process"
	isolated    = "CORDON_SEATBELT_ISOLATED"
	landlockABI = 9 // for Unix sockets
)

func TestMain(m *testing.M) {
	switch args := append(os.Args[1:], ""); {
	case args[0] == guest.BeltedName:
		guest.ServeBelted(os.Args[0])
	case args[0] == standIn:
		fmt.Fprintln(os.Stderr, "stand-in:", sandboxExec(os.Args[2], os.Args[3:]))
		os.Exit(65)
	case args[0] == first && os.Getpid() == 1:
		os.Exit(reap(os.Args[2:]))
	case os.Getenv(isolated) != "" || slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-test.fuzz") }):
		os.Exit(m.Run())
	default:
		cmd := exec.Command("/proc/self/exe", append([]string{first}, os.Args[1:]...)...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		if cmd.Start() != nil {
			os.Exit(m.Run())
		}
		_ = cmd.Wait()
		os.Exit(cmd.ProcessState.ExitCode())
	}
}

// reap runs the tests, and does for their orphans what launchd would.
func reap(args []string) int {
	env := os.Environ()
	if unix.Mount("proc", "/proc", "proc", 0, "") == nil {
		env = append(env, isolated+"=yes")
	} else {
		env = append(env, isolated+"=no")
	}
	self, _ := os.Executable()
	tests, err := syscall.ForkExec(self, append([]string{self}, args...), &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}})
	for err == nil || errors.Is(err, unix.EINTR) {
		var status unix.WaitStatus
		var pid int
		if pid, err = unix.Wait4(-1, &status, 0, nil); pid == tests {
			return status.ExitStatus()
		}
	}
	return 1
}

// linux is a machine whose sandbox lacks the wall that is named, if any.
func linux(t *testing.T, lacks string) machine {
	t.Helper()
	if os.Getenv(isolated) != "yes" || guest.LandlockABI() < landlockABI {
		testenv.Missing(t, fmt.Sprint("user namespaces, and Landlock ABI ", landlockABI))
	}
	self, _ := os.Executable()
	return machine{
		sandboxExec: []string{self, standIn, lacks},
		spell:       func(path string) string { return path },
		marked: func(pid int, mark string) census.Kind {
			var l unix.Rlimit
			switch err := unix.Prlimit(pid, unix.RLIMIT_RSS, nil, &l); {
			case err != nil:
				return census.Ended
			case l.Max == limitFor(mark):
				return census.Member
			}
			return census.Stranger
		},
	}
}

// limitFor turns a mark into a value for a limit that Linux does not enforce.
func limitFor(mark string) uint64 { return uint64(crc32.ChecksumIEEE([]byte(mark))) }

func sandboxExec(lacks string, args []string) error {
	m, err := load(args)
	if err != nil || lacks == "a parser" {
		return fmt.Errorf("unbound variable (%w)", err)
	}
	runtime.LockOSThread()
	if mark := limitFor(m.params["P0"]); lacks != "marks" && m.allows("mach-lookup", m.params["P0"]) {
		if err := unix.Setrlimit(unix.RLIMIT_RSS, &unix.Rlimit{Cur: mark, Max: mark}); err != nil {
			return err
		}
	}
	const read = unix.LANDLOCK_ACCESS_FS_READ_FILE
	const entries = unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE // for a folder only
	const write = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | entries
	handled := unix.LandlockRulesetAttr{Handled_access_fs: read | write | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX, Handled_access_net: unix.LANDLOCK_ACCESS_NET_CONNECT_TCP}
	handled.Handled_access_fs &^= map[string]uint64{"reads": read, "writes": write, "sockets": unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX}[lacks]
	if lacks != "signals" && !m.allows("signal", "", "target others") {
		handled.Scoped = unix.LANDLOCK_SCOPE_SIGNAL
	}
	if lacks == "ports" {
		handled.Handled_access_net = 0
	}
	rules, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return errno
	}
	// A rule that is not taken leaves the box with less, which a test would notice.
	grant := func(path string, rights uint64) {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			rights &^= entries
		}
		fd, _ := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & handled.Handled_access_fs, Parent_fd: int32(fd)}
		_, _, _ = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, rules, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	}
	grant("/dev", read|write)
	for _, path := range m.params {
		for operation, right := range map[string]uint64{"file-read-data": read, "file-write-data": write, "network-outbound": unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX} {
			if m.allows(operation, path) {
				grant(path, right)
			}
		}
	}
	for _, rule := range m.rules {
		var port int
		if last := rule.list[len(rule.list)-1].list; len(last) == 3 {
			_, _ = fmt.Sscanf(last[2].text, "localhost:%d", &port)
		}
		if m.allows("network-outbound", tcp(port)) {
			const netPort = 2
			rule := [2]uint64{unix.LANDLOCK_ACCESS_NET_CONNECT_TCP, uint64(port)}
			_, _, _ = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, rules, netPort, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rules, 0, 0); errno != 0 {
		return errno
	}
	return unix.Exec(m.command[0], m.command, os.Environ())
}
