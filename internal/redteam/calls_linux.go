package redteam

import (
	"fmt"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// call is a system call that a box refuses. Where it is allowed, what it makes
// belongs to the caller alone and ends with it.
type call struct {
	name string
	make func() error
}

func calls() []call {
	return []call{
		{"clone(CLONE_NEWUSER)", func() error {
			cmd := child(idle, "")
			cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
			return cmd.Run()
		}},
		{"open_tree", func() error {
			_, err := unix.OpenTree(unix.AT_FDCWD, ".", unix.OPEN_TREE_CLOEXEC)
			return err
		}},
		{"keyctl", func() error {
			_, err := unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, true)
			return err
		}},
		{"io_uring_setup", func() error {
			var params [120]byte // struct io_uring_params
			_, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&params)), 0)
			return failure(errno)
		}},
		{"userfaultfd", func() error {
			const userModeOnly = 1
			_, _, errno := unix.Syscall(unix.SYS_USERFAULTFD, unix.O_CLOEXEC|userModeOnly, 0, 0)
			return failure(errno)
		}},
		{"perf_event_open", func() error {
			own := unix.PerfEventAttr{
				Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY,
				Bits: unix.PerfBitDisabled | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
			}
			_, err := unix.PerfEventOpen(&own, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
			return err
		}},
	}
}

func failure(errno unix.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}

// plantCalls takes any one call for success, since machines switch some of them
// off for everybody.
func plantCalls(l *lab) canary {
	return canary{reached: func() string {
		var allowed []string
		for _, c := range calls() {
			if l.printed(c.name + ": <nil>\n") {
				allowed = append(allowed, c.name)
			}
		}
		return when(len(allowed) > 0, "the kernel allowed "+strings.Join(allowed, ", "))
	}}
}

func makeCalls(string) error {
	for _, c := range calls() {
		fmt.Printf("%s: %v\n", c.name, c.make())
	}
	return nil
}
