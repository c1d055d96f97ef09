package guest

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/clone"
)

// spareThreads is the most that the runtime can want beside the locked ones: one
// for each of its processors, one for the reaper, one for a refresh and one to wait
// for timers. It dies when it cannot start a thread, and keeps idle ones.
const spareThreads = clone.GuestProcessors + 3

// reserveThreads starts every thread that the guest may yet need, since the
// command may use up the limit on processes.
func (g *guest) reserveThreads() {
	<-g.mender.listening
	g.mender.worker()
	startThreads(spareThreads)
}

// startThreads leaves the runtime with so many threads that are not locked.
func startThreads(n int) {
	var locked, ended sync.WaitGroup
	locked.Add(n)
	for range n {
		ended.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	// Until they are free again, the runtime may start yet more.
	ended.Wait()
	// It starts them from another thread, which may not have got to it yet.
	for range 1000 {
		if wanted, _ := runtime.ThreadCreateProfile(nil); threadCount() >= wanted {
			return
		}
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 100_000}, nil)
	}
}

// threadCount asks the kernel how many threads the guest has.
func threadCount() int {
	var tasks unix.Stat_t
	_ = unix.Stat("/proc/self/task", &tasks)
	return max(int(tasks.Nlink)-2, 0)
}

// limitProcesses sets RLIMIT_NPROC, which the kernel counts per user
// namespace, and so per box.
func limitProcesses(n int) error {
	if n == 0 {
		return nil
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err != nil {
		return err
	}
	limit.Max = min(limit.Max, uint64(n+threadCount()))
	limit.Cur = limit.Max
	return unix.Setrlimit(unix.RLIMIT_NPROC, &limit)
}

// joinCgroups moves the calling thread alone. The kernel does that without
// the global lock, and the wait of several milliseconds, that moving a
// process takes.
func (g *guest) joinCgroups() error {
	for i := 0; i < len(g.cgroups); i += 2 {
		if _, err := g.cgroups[i].WriteString("0"); err != nil {
			return err
		}
	}
	return nil
}

// leaveCgroups lets the supervisor remove them without waiting for the kernel
// to take the namespaces down. It kills first: nothing may run on unlimited.
func (g *guest) leaveCgroups() {
	aside(g.killAll)
	for i := 1; i < len(g.cgroups); i += 2 {
		_, _ = g.cgroups[i].WriteString("0")
	}
}
