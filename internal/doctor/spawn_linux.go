package doctor

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const newUserNamespace = unix.CLONE_NEWUSER

// spawn starts a process that ends at once.
func spawn(cloneFlags uintptr) error {
	pid, err := syscall.ForkExec("/proc/self/exe", []string{"cordon", ProbeCommand, "start", ""},
		&syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: cloneFlags}})
	if err == nil {
		_ = unix.Kill(pid, unix.SIGKILL)
	}
	return err
}
