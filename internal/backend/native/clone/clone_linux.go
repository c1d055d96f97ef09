// Package clone starts a guest in new namespaces.
//
// That, and the start of Go in the guest, take longer than all that the
// supervisor does before it needs one. So for `cordon run` this package begins
// as it is initialised, and imports little in order to be among the first. Even
// fmt or x/sys/unix would put it behind all of crypto.
package clone

import (
	"errors"
	"math"
	"os"
	"strconv"
	"syscall"
)

// GuestName is the only argument of a process that is to become a guest.
const GuestName = "cordon-guest"

// GuestProcessors is the guest's GOMAXPROCS, which bounds its threads on any
// machine. One would deadlock: its fork holds a processor until another thread
// has answered the exec.
const GuestProcessors = 4

// GuestEnv is all of a guest's environment. It starts its garbage collector
// itself, so that its first fork need not wait for one.
func GuestEnv() []string {
	return []string{"GOMAXPROCS=" + strconv.Itoa(GuestProcessors), "GOGC=off"}
}

// Child is a guest that waits for its first message. Until it is reaped, its
// pid cannot come to mean another process.
type Child struct {
	PID    int
	Socket int
}

// early yields the guest that init started, if any. One that nobody takes ends
// with the supervisor.
var early = make(chan *Child, 1)

func init() {
	if len(os.Args) < 2 || os.Args[1] != "run" {
		close(early)
		return
	}
	go func() {
		if !seemsWarm(os.Args[2:]) {
			child, _ := Start(nil) // a failure comes again, where it can be reported
			early <- child
		}
		close(early)
	}()
}

// Early returns, once, the guest that was started with the process, or nil.
func Early() *Child { return <-early }

// Kill ends the guest, and with it its PID namespace. The kernel reports the
// guest's end only after that of every other process there.
func (c *Child) Kill() { _ = syscall.Kill(c.PID, syscall.SIGKILL) }

// Reap waits for the guest to end.
func (c *Child) Reap() {
	for {
		if _, err := syscall.Wait4(c.PID, nil, 0, nil); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

// Start starts a guest, in a version 2 cgroup if that is not nil.
func Start(cgroup *os.File) (*Child, error) {
	// Whatever the caller's shell left open must not reach the guest.
	if _, _, errno := syscall.Syscall(sysCloseRange, 3, math.MaxUint32, closeRangeCloexec); errno != 0 {
		return nil, os.NewSyscallError("close_range", errno)
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(pair[1])
	null, err := syscall.Open(os.DevNull, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(null)

	attr := &syscall.SysProcAttr{
		// Go borrows the parent's memory until exec for every child but one in
		// a new user namespace, which waits for the parent to map its ids. A
		// real fork costs milliseconds, so the ids are mapped after exec: the
		// guest does nothing before it is asked to.
		Cloneflags: syscall.CLONE_VM | syscall.CLONE_VFORK | syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID |
			syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS | syscall.CLONE_NEWCGROUP | syscall.CLONE_NEWNET,
		Setsid:    true,
		Pdeathsig: syscall.SIGKILL,
		// What set-up needs must be ambient to outlast exec. An overlay keeps
		// the capabilities of its maker, and uses them to copy files up.
		AmbientCaps: []uintptr{
			capSysAdmin, capNetAdmin, capSetPCap, capSetUID, capSetGID,
			capDACOverride, capFOwner, capFSetID, capChown, capSetFCap, capSysPtrace, capSysChroot,
		},
	}
	attr.Cloneflags &^= sharedNamespaces
	if cgroup != nil {
		attr.UseCgroupFD, attr.CgroupFD = true, int(cgroup.Fd())
	}
	child := &Child{Socket: pair[0]}
	child.PID, err = syscall.ForkExec("/proc/self/exe", []string{GuestName}, &syscall.ProcAttr{
		Env:   GuestEnv(),
		Files: []uintptr{uintptr(null), uintptr(null), uintptr(null), uintptr(pair[1])},
		Sys:   attr,
	})
	if err == nil {
		if err = mapIDs(child.PID); err != nil {
			child.Kill()
			child.Reap()
		}
	}
	if err != nil {
		_ = syscall.Close(pair[0])
		return nil, err
	}
	return child, nil
}
