package clone

import (
	"strconv"
	"strings"
)

// Field returns one value of a file like /proc/PID/status, other than its first.
func Field(status, name string) string {
	_, rest, _ := strings.Cut(status, "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Filters counts the seccomp filters in a thread's status.
func Filters(status string) int {
	n, _ := strconv.Atoi(Field(status, "Seccomp_filters"))
	return n
}

// Powerless reports whether a thread's status shows no capability, in the sets that
// it holds and in any others that are named.
func Powerless(status string, others ...string) bool {
	for _, set := range append(others, "CapInh", "CapPrm", "CapEff", "CapAmb") {
		if bits, err := strconv.ParseUint(Field(status, set), 16, 64); err != nil || bits != 0 {
			return false
		}
	}
	return true
}
