package sys

import (
	"syscall"
	_ "unsafe" // for go:linkname
)

// Two functions of libSystem that x/sys/unix lacks, reached in the way that it
// reaches the others, which needs no cgo.

//go:cgo_import_dynamic libc_sandbox_check sandbox_check "/usr/lib/libSystem.B.dylib"
//go:cgo_import_dynamic libc_fsync_volume_np fsync_volume_np "/usr/lib/libSystem.B.dylib"

// The addresses of their trampolines, set in libsystem_darwin.s.
var sandboxCheck, fsyncVolume uintptr

//go:linkname call syscall.syscall
func call(function, a1, a2, a3 uintptr) (r1, r2 uintptr, errno syscall.Errno)

// Sandboxed reports whether a process is under a Seatbelt profile. Apple exports
// the call, and does not document it.
func Sandboxed(pid int) (bool, error) {
	answer, _, errno := call(sandboxCheck, uintptr(pid), 0, 0)
	if errno != 0 {
		return false, errno
	}
	if StartOf(pid) == "" {
		return false, syscall.ESRCH
	}
	return int32(answer) != 0, nil
}

// SyncVolume makes all that was written to the volume of an open file durable.
func SyncVolume(fd int) error {
	const fullSync, wait = 1, 2
	if failed, _, errno := call(fsyncVolume, uintptr(fd), fullSync|wait, 0); errno != 0 {
		return errno
	} else if int32(failed) != 0 {
		return syscall.Errno(int32(failed)) // it returns its errno
	}
	return nil
}
