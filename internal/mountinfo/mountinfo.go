// Package mountinfo reads the calling process's table of mounts.
package mountinfo

import (
	"slices"
	"strconv"
	"strings"
)

// Mount is one line of /proc/self/mountinfo.
type Mount struct {
	Root    string // the part of the file system that is mounted
	Point   string
	Type    string
	Options []string // of the file system, not of the mount
}

// Table lists mounts, later ones on top of earlier ones.
type Table []Mount

// Parse reads the format of proc_pid_mountinfo(5), and skips other lines.
func Parse(data string) Table {
	var t Table
	for line := range strings.SplitSeq(data, "\n") {
		fields := strings.Split(line, " ")
		dash := slices.Index(fields, "-")
		if dash < 6 || len(fields) < dash+4 {
			continue
		}
		t = append(t, Mount{unescape(fields[3]), unescape(fields[4]), fields[dash+1], strings.Split(fields[dash+3], ",")})
	}
	return t
}

// unescape undoes the kernel's \ooo for white space and backslashes.
func unescape(s string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, `\`)
		b.WriteString(before)
		if !found {
			return b.String()
		}
		if c, err := strconv.ParseUint(after[:min(3, len(after))], 8, 8); err == nil && len(after) >= 3 {
			b.WriteByte(byte(c))
			s = after[3:]
		} else {
			b.WriteByte('\\')
			s = after
		}
	}
}

// Beneath returns a mount point strictly inside dir, or "" if there is none.
func (t Table) Beneath(dir string) string {
	for _, m := range t {
		if strings.HasPrefix(m.Point, dir+"/") {
			return m.Point
		}
	}
	return ""
}
