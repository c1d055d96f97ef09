package census

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// All lists the machine's processes, mostly with the newest first. It is
// proc_listpids, which tells nothing but their numbers, unlike the sysctl.
func All() ([]int, error) {
	const listPIDs, allPIDs = 1, 1
	buf := make([]int32, 100_000) // no number is higher
	size, _, errno := unix.Syscall6(unix.SYS_PROC_INFO, listPIDs, allPIDs, 0, 0, uintptr(unsafe.Pointer(&buf[0])), uintptr(4*len(buf)))
	if errno != 0 {
		return nil, os.NewSyscallError("proc_listpids", errno)
	}
	pids := make([]int, size/4)
	for i := range pids {
		pids[i] = int(buf[i])
	}
	return pids, nil
}
