package guest

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/clone"
)

// spareThreads is the most that the runtime can want beside the locked ones: one
// for each of its processors, one for the reaper and one to wait for timers. It
// dies when it cannot start a thread, and keeps idle ones.
const spareThreads = clone.GuestProcessors + 2

// reserveThreads starts every thread that the guest may yet need, since the
// command may use up the limit on processes.
func (g *guest) reserveThreads() {
	<-g.mender.listening
	g.mender.worker()
	var running sync.WaitGroup
	release := make(chan struct{})
	running.Add(spareThreads)
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			running.Done()
			<-release
		}()
	}
	running.Wait()
	close(release)
}

// limitProcesses sets RLIMIT_NPROC, which the kernel counts per user
// namespace, and so per box.
func limitProcesses(n int) error {
	if n == 0 {
		return nil
	}
	var tasks unix.Stat_t
	if err := unix.Stat("/proc/self/task", &tasks); err != nil {
		return err
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err != nil {
		return err
	}
	threads := uint64(tasks.Nlink) - 2 //nolint:unconvert // 32 bits on arm64
	limit.Max = min(limit.Max, uint64(n)+threads)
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
	killAll()
	for i := 1; i < len(g.cgroups); i += 2 {
		_, _ = g.cgroups[i].WriteString("0")
	}
}
