package console

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Suspend stops the supervisor's job with a terminal's stop signal, and returns
// when it is continued. Where no shell could continue it, the kernel drops the
// signal, which it would not do for SIGSTOP.
//
// Once Go has caught such a signal it never restores the default action, so
// this sets the action directly.
func Suspend(sig syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ignore, byDefault, saved := sigaction{1}, sigaction{}, sigaction{}
	ignore.install(sig, &saved)
	_ = unix.Kill(0, sig) // the rest of the pipeline
	byDefault.install(sig, nil)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig) // takes effect before it returns
	saved.install(sig, nil)
}

// sigaction is the kernel's struct, whose first word is the handler.
type sigaction [4]uint64

func (a *sigaction) install(sig syscall.Signal, old *sigaction) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(a)), uintptr(unsafe.Pointer(old)), maskSize, 0, 0)
}
