package native

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// mapIDs gives the user their own ids in the box. Root gets every id that it
// has here, and no supplementary group.
func mapIDs(attr *syscall.SysProcAttr) {
	uid, gid := os.Geteuid(), os.Getegid()
	if uid != 0 || readSetting("self/setgroups") != "allow" {
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		return
	}
	attr.UidMappings = identity(readSetting("self/uid_map"))
	attr.GidMappings = identity(readSetting("self/gid_map"))
	attr.GidMappingsEnableSetgroups = true
	attr.Credential = &syscall.Credential{Gid: uint32(gid)}
}

// identity maps each range of an id map onto itself.
func identity(idMap string) (ranges []syscall.SysProcIDMap) {
	for line := range strings.Lines(idMap) {
		var inside, outside, size int
		if _, err := fmt.Sscan(line, &inside, &outside, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: inside, HostID: inside, Size: size})
		}
	}
	return ranges
}

// readSetting returns a small file beneath /proc, or "" if it cannot be read.
func readSetting(name string) string {
	data, _ := os.ReadFile("/proc/" + name)
	return strings.TrimSpace(string(data))
}
