// Package freeze holds the processes of a PID namespace still.
//
// It attaches to them as a debugger does. Unlike SIGSTOP, that is invisible to
// a shell that waits for its job, cannot be undone by SIGCONT, and leaves a
// stopped process stopped. If the caller dies, the paused die with it, before
// they can write to what another process takes to be still.
// Unlike a cgroup's freezer, it needs nothing delegated: whoever made a user
// namespace may trace all that runs in it.
package freeze

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/fault"
)

const (
	// patience bounds the wait for the threads to leave their system calls.
	patience = 10 * time.Second
	// asleep is how long a thread must be blocked to count as still, if the
	// kernel will not say in which call.
	asleep = 250 * time.Millisecond
	poll   = 200 * time.Microsecond
)

// inForce is held for the length of a pause. A thread that an earlier pause has
// yet to let go of must stay stopped meanwhile.
var inForce sync.Mutex

// Namespace pauses every process in the PID namespace of first but first
// itself. It returns once they are still, with their number.
func Namespace(first int) (resume func(), processes int, err error) {
	namespace, err := namespaceOf(first)
	if err != nil {
		return nil, 0, fmt.Errorf("find the box's processes: %w", err)
	}
	return Listed(func() []int {
		return slices.DeleteFunc(numbers("/proc"), func(pid int) bool {
			ns, _ := namespaceOf(pid)
			return ns != namespace || pid == first
		})
	})
}

// Listed is Namespace for the processes that list returns, each time it is asked.
func Listed(list func() []int) (resume func(), processes int, err error) {
	f := &freezer{list: list, held: map[int]int{}}
	paused, release, resumed := make(chan error), make(chan struct{}), make(chan struct{})
	go func() {
		// A tracer is one thread. It must not end, as it may be a guest's parent.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		inForce.Lock()
		paused <- f.pause()
		<-release
		f.letGo()
		inForce.Unlock()
		close(resumed)
		// One that is blocked stops when its call returns, and only then can go.
		for len(f.held) > 0 {
			time.Sleep(5 * time.Millisecond)
			inForce.Lock()
			f.letGo()
			inForce.Unlock()
		}
	}()
	resume = sync.OnceFunc(func() {
		close(release)
		<-resumed
	})
	if err := <-paused; err != nil {
		resume()
		return nil, 0, err
	}
	return resume, f.processes, nil
}

type freezer struct {
	list      func() []int
	held      map[int]int // each thread's process
	processes int
}

func procFile(id int, name string) string { return "/proc/" + strconv.Itoa(id) + "/" + name }

func namespaceOf(id int) (string, error) { return os.Readlink(procFile(id, "ns/pid")) }

func numbers(dir string) (ids []int) {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(-1) // a process may end meanwhile
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// pause goes round until it finds all still twice running, since one that was
// still running may have started another.
func (f *freezer) pause() error {
	began := time.Now()
	for calm := 0; calm < 2; {
		moving, err := f.round(time.Since(began))
		switch calm++; {
		case err != nil:
			return err
		case moving == 0:
		case time.Since(began) > patience:
			name, _ := os.ReadFile(procFile(moving, "comm"))
			return fault.New("%s in the box did not pause within %v", bytes.TrimSpace(name), patience).
				Hint("a debugger in the box can cause this; try again when it has ended")
		default:
			calm = 0
			time.Sleep(poll)
		}
	}
	return nil
}

// round attaches to the threads that it finds, and returns one that is not yet still.
func (f *freezer) round(waited time.Duration) (moving int, err error) {
	f.processes = 0
	for _, pid := range f.list() {
		f.processes++
		for _, thread := range numbers(procFile(pid, "task")) {
			if f.held[thread] == 0 {
				if attached, err := f.attach(thread, pid); err != nil {
					return 0, err
				} else if attached {
					moving = thread
				}
			}
			if !isStill(thread, f.held[thread] != 0, waited) {
				moving = thread
			}
		}
	}
	return moving, nil
}

func (f *freezer) attach(thread, pid int) (attached bool, err error) {
	if err := seize(thread); err != nil {
		// It has ended, or it has a tracer, which will leave it stopped.
		if state, tracer := status(thread); hasEnded(state) || tracer || errors.Is(err, unix.ESRCH) {
			return false, nil
		}
		if seize(thread) != nil { // its tracer may have just left
			return false, fault.New("cannot pause the box's processes: ptrace: %w", err).
				Hint("kernel.yama.ptrace_scope=3 or an outer sandbox forbids that; wait for the box's runs to end")
		}
	}
	f.held[thread] = pid
	_ = unix.PtraceInterrupt(thread) // it fails only for one that has ended
	return true, nil
}

func seize(thread int) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(thread), 0, unix.PTRACE_O_EXITKILL, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// status returns a thread's state, which is 0 if it has gone.
func status(thread int) (state byte, traced bool) {
	data, _ := os.ReadFile(procFile(thread, "status"))
	_, rest, found := strings.Cut(string(data), "\nState:\t")
	if !found || rest == "" {
		return 0, false
	}
	return rest[0], !strings.Contains(rest, "\nTracerPid:\t0\n")
}

func hasEnded(state byte) bool { return state == 0 || state == 'Z' || state == 'X' }

func isStill(thread int, held bool, waited time.Duration) bool {
	switch state, _ := status(thread); {
	case hasEnded(state), state == 't', state == 'T':
		return true
	case state == 'R':
		return false
	case !held:
		return waited > asleep
	}
	// Some calls outlast the request to stop, and write to no file: the wait for a
	// child to exec, and a connection or an exec that awaits the supervisor's word.
	data, err := os.ReadFile(procFile(thread, "syscall"))
	if err != nil {
		return waited > asleep
	}
	number, _, _ := strings.Cut(string(data), " ")
	call, err := strconv.Atoi(number)
	const vfork = 58 // on amd64; arm64 has only clone
	waits := []int{unix.SYS_CLONE, unix.SYS_CONNECT, unix.SYS_EXECVE, unix.SYS_EXECVEAT}
	return err == nil && (slices.Contains(waits, call) || call == vfork && runtime.GOARCH == "amd64")
}

// letGo detaches from each thread that has stopped or ended.
func (f *freezer) letGo() {
	for thread, pid := range f.held {
		var how unix.WaitStatus
		got, err := unix.Wait4(thread, &how, unix.WALL|unix.WNOHANG|unix.WNOTHREAD, nil)
		if got == 0 && err == nil || errors.Is(err, unix.EINTR) {
			continue
		}
		if errors.Is(err, unix.ECHILD) && thread != pid {
			f.held[pid] = pid // a thread that has started a program goes by that number
		}
		if err == nil && how.Stopped() {
			// A signal that stopped on its way to the thread must still arrive.
			var signal unix.Signal
			if how>>16 == 0 {
				signal = how.StopSignal()
			}
			if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(thread), 0, uintptr(signal), 0, 0); errno != 0 {
				continue // it has just been killed, and must be waited for
			}
		}
		delete(f.held, thread)
	}
}
