package box

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A killed keeper loses its lock at once, but its box runs on until the kernel has
// got round to the guest. So after its first byte the lock file names the guest, as
// "PID START\n", and recovery waits for that process, which ends after all the rest.

// startOf tells a process from a later one with its id. It is "" if there is none.
func startOf(pid int) string {
	const startTime = 19 // counted from the field after the name
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > startTime {
		return string(fields[startTime])
	}
	return ""
}

// noteGuest comes before any command starts.
func (l *liveBox) noteGuest() {
	guest, local := l.sandbox.Guest.(interface{ PID() int })
	if !local {
		return
	}
	if f, err := os.OpenFile(filepath.Join(l.data, "lock"), os.O_WRONLY, 0); err == nil {
		_, _ = f.WriteAt(fmt.Appendf(nil, "%d %s\n", guest.PID(), startOf(guest.PID())), 1)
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
	guest, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	defer unix.Close(guest)
	for began := time.Now(); startOf(pid) == start && time.Since(began) < patience; {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(guest), Events: unix.POLLIN}}, 100); n > 0 {
			return
		}
	}
}
