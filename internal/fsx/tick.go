package fsx

import "time"

// Tick is how far a file's times may lag behind the clock: one of the kernel's
// longest ticks, and as much again for one that comes late under load.
const Tick = 20 * time.Millisecond

// TickAt is how long after a change time a second write may leave that time as it is.
func TickAt(changed time.Time) time.Duration {
	if changed.Nanosecond() == 0 {
		return 2 * time.Second // this file system rounds times down
	}
	return Tick
}
