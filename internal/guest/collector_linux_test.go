package guest

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Each round forks just as another thread begins a collection, and hangs if hold
// waits for nothing. Either of its two waits alone leaves too small a gap to hit.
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
			for !allocating.Load() { //nolint:revive // to block would miss the moment
			}
			for began := time.Now(); time.Since(began) < time.Duration(round%20)*5*time.Microsecond; { //nolint:revive // no sleep is so short
			}
			if status := r.wait(r.spawn("/bin/true"), 0); status != 0 {
				r.Fatal(status)
			}
			<-done
		}
	})
}

func TestAForkForcesACollectionOnlyIfTheCollectorIsOn(t *testing.T) {
	inExecRig(t, func(r execRig) {
		forced := func() uint32 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			r.collector.hold()
			defer r.collector.release()
			runtime.ReadMemStats(&after)
			return after.NumForcedGC - before.NumForcedGC
		}
		forced() // or one that is due could stand in for the forced one
		r.collector.start()
		if on, off := forced(), forced(); on != 1 || off != 0 {
			r.Fatalf("%d while it was on, and %d once it was off", on, off)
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
