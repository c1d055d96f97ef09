package census

import (
	"os"
	"slices"
	"strconv"
)

// All lists the machine's processes, mostly with the newest first.
func All() (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	slices.Reverse(pids)
	return pids, err
}
