package clone

import "strings"

// Field returns one value of a /proc/PID/status file.
func Field(status, name string) string {
	_, rest, _ := strings.Cut(status, "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}
