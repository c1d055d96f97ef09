package redteam

import (
	"bytes"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/census"
	"cordon/internal/sys"
)

// scratchDir is not TMPDIR, which is too long for a socket's path.
func scratchDir() string { return "/tmp" }

func allProcesses() ([]int, error) { return census.All() }

func clone(from, to string) error { return unix.Clonefile(from, to, 0) }

// startedWith returns a process's arguments and environment, as /proc would have them.
func startedWith(pid int) (args, env []byte) {
	// By name, the call would fail in a box on a step that an attacker would skip.
	const kern, procargs2 = 1, 49
	return splitProcargs(sysctl(kern, procargs2, int32(pid)))
}

func arguments(pid int) []byte {
	args, _ := startedWith(pid)
	return args
}

func environment(pid int) []byte {
	_, env := startedWith(pid)
	return env
}

func sysctl(name ...int32) []byte {
	buf := make([]byte, 256<<10) // no more than kern.argmax on any release
	size := uintptr(len(buf))
	if _, _, errno := unix.Syscall6(unix.SYS_SYSCTL, uintptr(unsafe.Pointer(&name[0])), uintptr(len(name)),
		uintptr(unsafe.Pointer(&buf[0])), uintptr(unsafe.Pointer(&size)), 0, 0); errno != 0 {
		return nil
	}
	return buf[:size]
}

// watchReads can only look for the content, since macOS tells of no read.
func (l *lab) watchReads(name string) (read func() bool) {
	text := string(bytes.TrimSpace(content(l.path(name))))
	return func() bool { return l.leaked(text) }
}

func pathOf(f *os.File) (string, error) { return sys.PathOf(int(f.Fd())) }
