package testenv

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Namespaces is for a test that mounts in a user namespace, which a container
// or Ubuntu's AppArmor may forbid. No code of cordon's takes part in the probe,
// so a fault in cordon cannot pass for a lack in the machine.
func Namespaces(t testing.TB) {
	t.Helper()
	if err := tryNamespaces(); err != nil {
		Missing(t, "user namespaces ("+err.Error()+")")
	}
}

var tryNamespaces = sync.OnceValue(func() error {
	cmd := exec.Command("/bin/sh", "-c", ":")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWUSER,
		Unshareflags: unix.CLONE_NEWNS, // with this, Go also makes the mounts private
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	return cmd.Run()
})

// Landlock is for a test that needs a kernel with Landlock switched on.
func Landlock(t testing.TB) {
	t.Helper()
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno != 0 {
		Missing(t, "Landlock ("+errno.Error()+")")
	}
}
