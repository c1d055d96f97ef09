package guest

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Each round forks just as another thread begins or ends a collection. A fault hangs.
func TestTheGuestsOwnExecOutlastsTheCollector(t *testing.T) {
	inExecRig(t, func(r execRig) {
		var garbage atomic.Pointer[[]byte]
		for round := range 200 {
			// A collection is slow to begin if it has a worker to start.
			runtime.GOMAXPROCS(4 + round)
			setGCPercent(1)
			var allocating atomic.Bool
			done := make(chan struct{})
			go func() {
				defer close(done)
				allocating.Store(true)
				garbage.Store(new(make([]byte, 256<<10)))
			}()
			for !allocating.Load() {
			}
			for began := time.Now(); time.Since(began) < time.Duration(round%20)*5*time.Microsecond; {
			}
			if status := r.wait(r.spawn("/bin/true"), 0); status != 0 {
				r.Fatal(status)
			}
			<-done
		}
	})
}

// collects reports whether 8 MB of garbage set off a collection.
func collects() bool {
	var before, after runtime.MemStats
	var garbage atomic.Pointer[[]byte]
	runtime.ReadMemStats(&before)
	for range 8 {
		garbage.Store(new(make([]byte, 1<<20)))
	}
	runtime.ReadMemStats(&after)
	return after.NumGC > before.NumGC
}

func (r execRig) awaitCollector() {
	for range 20 {
		if time.Sleep(10 * busyFor); collects() {
			return
		}
	}
	r.Fatal("the collector has stayed off")
}

func TestABusyGuestCollectsAgain(t *testing.T) {
	inExecRig(t, func(r execRig) {
		pid := r.spawn("/bin/sleep", "60")
		defer unix.Kill(pid, unix.SIGKILL) //nolint:errcheck // it is the test's own
		r.awaitCollector()
	})
}

func TestAGuestWithManyMessagesCollectsAgain(t *testing.T) {
	inExecRig(t, func(r execRig) {
		r.collector.hold()
		r.collector.release()
		if time.Sleep(2 * busyFor); collects() {
			r.Fatal("the collector is on in an empty box")
		}
		for range manyMessages {
			r.collector.countMessage()
		}
		r.awaitCollector()
	})
}
