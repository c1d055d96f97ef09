package guest

import (
	"runtime"
	"sync"
	"time"
)

// Stopping a collector that is on takes 0.4 ms, so after a fork it stays off until
// the box has been busy for so long, or the guest has had so many messages.
const (
	busyFor      = 20 * time.Millisecond
	manyMessages = 64
)

// collector keeps garbage collection and forks apart. The runtime cannot stop a
// thread that forks until the child's exec has been answered, and a collection
// would wait for that after it had stopped the thread that answers. Nothing else in
// a guest that has been set up may tune the collector or stop the world.
type collector struct {
	forking  sync.Mutex
	messages int // the main thread's
}

// hold returns once no collection is due, running or ending. That is at once if
// the collector is off already, as clone.GuestEnv has it at the start.
func (c *collector) hold() {
	c.forking.Lock()
	if setGCPercent(-1) < 0 {
		return
	}
	// A thread that has just found a collection due will still begin it, and
	// nothing tells of that. A forced one waits for it.
	runtime.GC()
	// That returns while its end may yet have to reach every processor. This does not.
	runtime.ReadMemStats(new(runtime.MemStats))
}

func (c *collector) release() {
	defer c.forking.Unlock()
	if contained { // this process carries the streams too
		setGCPercent(100)
		return
	}
	time.AfterFunc(busyFor, func() {
		if hasChildren() {
			c.start()
		}
	})
}

func (c *collector) countMessage() {
	if c.messages++; c.messages%manyMessages == 0 && !contained {
		c.start()
	}
}

func (c *collector) start() {
	c.forking.Lock()
	defer c.forking.Unlock()
	setGCPercent(50) // from 2 MB on, which a warm box would else double
}
