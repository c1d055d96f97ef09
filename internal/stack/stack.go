// Package stack gives the main goroutine 32 KB of stack as the process starts.
//
// A stack is copied each time that it doubles. For that the runtime looks up every
// frame in tables which a new process has yet to page in, so a deep stack is dear
// to grow and a shallow one cheap. Since it imports nothing, this package is among
// the first to be initialised.
package stack

func init() { makeRoom(false) }

// makeRoom has a large frame, and never touches it.
//
//go:noinline
func makeRoom(touch bool) {
	if touch {
		var room [20 << 10]byte
		keep(&room[0])
	}
}

//go:noinline
func keep(*byte) {}
