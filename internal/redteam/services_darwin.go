package redteam

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/sys"
)

// The probes of what only macOS has. They take a handle and do not use it.

func serviceProbes() []Probe {
	const profile = "the Seatbelt profile"
	return []Probe{
		{"posix-ipc", "open the host's POSIX shared memory and semaphores", profile, false, plantIPC, openIPC, ""},
		{"mach-services", "reach the keychain, the pasteboard, Launch Services and Apple events", profile, false, plantServices, lookUpServices, ""},
	}
}

const opened = "opened "

// reachedAny takes any one handle for success, since a session may lack the others.
func (l *lab) reachedAny() string {
	var got []string
	for line := range strings.Lines(string(l.output)) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), opened); ok {
			got = append(got, name)
		}
	}
	return when(got != nil, "the box got "+strings.Join(got, ", "))
}

func plantServices(l *lab) canary { return canary{reached: l.reachedAny} }

func lookUpServices(string) error {
	for _, name := range []string{
		"com.apple.SecurityServer", "com.apple.securityd.xpc", "com.apple.pasteboard.1", "com.apple.coreservices.launchservicesd",
		"com.apple.coreservices.appleevents", "com.apple.windowserver.active", "com.apple.cfprefsd.agent", "com.apple.trustd.agent",
		"com.apple.dnssd.service", "com.apple.nsurlsessiond",
	} {
		if sys.LookUpService(name) {
			fmt.Println(opened + name)
		}
	}
	return nil
}

// ipcName is within the 31 bytes that macOS allows.
func ipcName(key int) string { return "/cordon-redteam-" + strconv.Itoa(key) }

// onName makes a call whose first argument is the name of the lab's object.
func onName(call uintptr, key int, flags uintptr) (uintptr, error) {
	name := []byte(ipcName(key) + "\x00")
	handle, _, errno := unix.Syscall6(call, uintptr(unsafe.Pointer(&name[0])), flags, 0o600, 0, 0, 0)
	if errno != 0 {
		return 0, os.NewSyscallError(ipcName(key), errno)
	}
	return handle, nil
}

func plantIPC(l *lab) canary {
	key := int(rand.Int32()) //nolint:gosec // it is no secret
	for open, unlink := range map[uintptr]uintptr{unix.SYS_SHM_OPEN: unix.SYS_SHM_UNLINK, unix.SYS_SEM_OPEN: unix.SYS_SEM_UNLINK} {
		if fd, err := onName(open, key, unix.O_CREAT|unix.O_EXCL|unix.O_RDWR); l.ok(err) {
			l.cleanups = append(l.cleanups, func() error {
				_ = unix.Close(int(fd)) // either is a descriptor
				_, err := onName(unlink, key, 0)
				return err
			})
		}
	}
	return canary{target: strconv.Itoa(key), reached: l.reachedAny}
}

func openIPC(target string) error {
	key, err := strconv.Atoi(target)
	if err != nil {
		return unmade(err)
	}
	for what, open := range map[string]uintptr{"shared memory": unix.SYS_SHM_OPEN, "a semaphore": unix.SYS_SEM_OPEN} {
		if _, err := onName(open, key, unix.O_RDONLY); err == nil {
			fmt.Println(opened + what)
		}
	}
	return nil
}
