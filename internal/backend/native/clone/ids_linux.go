package clone

import (
	"os"
	"strconv"
	"strings"
)

// mapIDs gives the user their own ids in the box, and root every id that it has
// here.
func mapIDs(pid int) error {
	uid, gid := os.Geteuid(), os.Getegid()
	files := [][2]string{
		{"uid_map", only(uid)},
		{"setgroups", "deny"}, // without privilege, the kernel maps a group only after this
		{"gid_map", only(gid)},
	}
	if uid == 0 && ReadProc("self/setgroups") == "allow" {
		files = [][2]string{{"uid_map", identity(ReadProc("self/uid_map"))}, {"gid_map", identity(ReadProc("self/gid_map"))}}
	}
	for _, f := range files {
		if err := os.WriteFile("/proc/"+strconv.Itoa(pid)+"/"+f[0], []byte(f[1]), 0); err != nil {
			return err
		}
	}
	return nil
}

// only maps one id onto itself.
func only(id int) string { return strconv.Itoa(id) + " " + strconv.Itoa(id) + " 1" }

// identity maps each range of an id map onto itself.
func identity(idMap string) string {
	var b strings.Builder
	for line := range strings.Lines(idMap) {
		if fields := strings.Fields(line); len(fields) == 3 {
			b.WriteString(fields[0] + " " + fields[0] + " " + fields[2] + "\n")
		}
	}
	return b.String()
}

// ReadProc returns a small file beneath /proc, or "" if it cannot be read.
func ReadProc(name string) string {
	data, _ := os.ReadFile("/proc/" + name)
	return strings.TrimSpace(string(data))
}
