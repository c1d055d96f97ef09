package box

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/sys"
)

// A killed keeper loses its lock at once, but its box runs on until the kernel has
// got round to the guest. So after its first byte the lock file names the guest, as
// "PID START\n", and recovery waits for that process, which ends after all the rest.

// noteGuest comes before any command starts.
func (l *liveBox) noteGuest() {
	guest, local := l.sandbox.Guest.(interface{ PID() int })
	if !local {
		return
	}
	if f, err := os.OpenFile(filepath.Join(l.data, "lock"), os.O_WRONLY, 0); err == nil {
		_, _ = f.WriteAt(fmt.Appendf(nil, "%d %s\n", guest.PID(), sys.StartOf(guest.PID())), 1)
		_ = f.Close()
	}
}

// awaitOrphans returns when the processes of a killed keeper's box have ended.
func (b *Box) awaitOrphans() {
	note, _ := os.ReadFile(filepath.Join(b.data, "lock"))
	var pid int
	var start string
	if _, err := fmt.Sscan(string(note[min(len(note), 1):]), &pid, &start); err != nil {
		return
	}
	guest, err := sys.WatchExit(pid)
	if err != nil {
		return
	}
	defer guest.Close()
	for began := time.Now(); sys.StartOf(pid) == start && time.Since(began) < patience; {
		if guest.Wait(100 * time.Millisecond) {
			return
		}
	}
}
