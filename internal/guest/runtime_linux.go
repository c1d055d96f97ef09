package guest

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// What the guest borrows from the Go runtime, which marks each for such use.

// setGCPercent is runtime/debug's, which the guest cannot import without being
// initialised much later.
//
//go:linkname setGCPercent runtime/debug.setGCPercent
func setGCPercent(int32) int32

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// receive waits for a notification. It tells the runtime that the call will
// block. Left to find that out, the runtime wakes a thread some sixty times in
// the next 10 ms, which costs far more than the notification.
//
//go:nosplit
func receive(listener int, n *notification) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(n)), 0, 0, 0)
	exitsyscall()
	return errno
}
