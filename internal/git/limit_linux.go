package git

import "golang.org/x/sys/unix"

// limitMemory bounds a process's heap. Packs that git maps do not count.
func limitMemory(pid int) {
	// This fails if git has ended already, or has a lower limit.
	_ = unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: maxMemory, Max: maxMemory}, nil)
}
