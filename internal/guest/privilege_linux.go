package guest

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// dropPrivileges leaves the calling thread with no capability, and no way to
// gain one: with an empty bounding set not even root gets any back on exec.
func dropPrivileges() error {
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) && capability > 0 {
			break // past the last one that this kernel has
		}
		if err != nil {
			return err
		}
	}
	if err := dropCapabilities(); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

// dropCapabilities empties the calling thread's effective, permitted and
// inheritable sets, and with them the ambient one.
func dropCapabilities() error {
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

// keepOnlyTracing is dropCapabilities for a thread that may need withTracing.
func keepOnlyTracing() error { return setTracing(0) }

// withTracing runs do, on such a thread, with the right to look into the box's
// processes even where they are not dumpable, as agents often make themselves.
func withTracing(do func()) {
	if setTracing(1<<unix.CAP_SYS_PTRACE) != nil {
		return
	}
	do()
	if keepOnlyTracing() != nil {
		unix.Exit(1) // which ends the box
	}
}

func setTracing(effective uint32) error {
	if bare || contained { // it has what its user has, as its command does
		return nil
	}
	sets := [2]unix.CapUserData{{Effective: effective, Permitted: 1 << unix.CAP_SYS_PTRACE}}
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
}

// shield puts the guest out of reach of the processes that share its user.
func shield() error {
	// No tracing, and no way into its memory or descriptors through /proc.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	// A closed stream ends the guest too, but only once it gets to read.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	// The kernel drops a signal sent to PID 1 from inside its namespace,
	// unless there is a handler, and the Go runtime installs one for each.
	var byDefault [4]uint64 // struct sigaction, all zero
	const lastSignal, maskSize = 64, 8
	for sig := unix.Signal(1); sig <= lastSignal; sig++ {
		if sig == unix.SIGKILL || sig == unix.SIGSTOP {
			continue
		}
		_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&byDefault)), 0, maskSize, 0, 0)
		if errno != 0 {
			return errno
		}
	}
	return nil
}
