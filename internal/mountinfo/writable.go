package mountinfo

import (
	"slices"
	"strings"
)

// Writable maps each mount point in a table's text to whether the mount on top
// there may be written.
func Writable(data string) map[string]bool {
	points := map[string]bool{}
	for line := range strings.Lines(data) {
		if fields := strings.Split(line, " "); len(fields) > 6 {
			points[unescape(fields[4])] = !slices.Contains(strings.Split(fields[5], ","), "ro")
		}
	}
	return points
}
