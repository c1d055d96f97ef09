package testcount

import "bytes"

// These helpers neither allocate nor backtrack: they see every line of output.

func starts(b []byte, s string) bool { return len(b) >= len(s) && string(b[:len(s)]) == s }
func ends(b []byte, s string) bool   { return len(b) >= len(s) && string(b[len(b)-len(s):]) == s }
func holds(b []byte, s string) bool  { return bytes.Contains(b, []byte(s)) }
func isDigit(c byte) bool            { return '0' <= c && c <= '9' }

// number reads the digits that b starts with, if any.
func number(b []byte) (int, []byte) {
	var n int64
	for len(b) > 0 && isDigit(b[0]) {
		n, b = min(n*10+int64(b[0]-'0'), maxCount), b[1:]
	}
	return int(n), b
}

// match reports whether b starts with pattern, in which "#" is a number and a
// space is one or more spaces. It returns the first number and the rest.
func match(b []byte, pattern string) (first int, rest []byte, ok bool) {
	first = -1
	for i := range len(pattern) {
		switch c := pattern[i]; {
		case len(b) == 0:
			return 0, nil, false
		case c == '#' && isDigit(b[0]):
			var n int
			if n, b = number(b); first < 0 {
				first = n
			}
		case c == '#' || c != b[0]:
			return 0, nil, false
		case c == ' ':
			for len(b) > 0 && b[0] == ' ' {
				b = b[1:]
			}
		default:
			b = b[1:]
		}
	}
	return first, b, true
}

// before sums the numbers that stand just before words, as in "3 passed".
func before(b []byte, words ...string) int {
	sum := 0
	for len(b) > 0 {
		if !isDigit(b[0]) {
			b = b[1:]
			continue
		}
		var n int
		n, b = number(b)
		for _, w := range words {
			if starts(b, " ") && starts(b[1:], w) {
				sum = min(sum+n, maxCount)
			}
		}
	}
	return sum
}

// after sums the numbers that follow labels, as in "Skipped: 2".
func after(b []byte, labels ...string) int {
	sum := 0
	for _, l := range labels {
		if _, rest, ok := bytes.Cut(b, []byte(l)); ok {
			n, _ := number(rest)
			sum = min(sum+n, maxCount)
		}
	}
	return sum
}

// outOf gives the counts for a runner that prints a total and no passes.
func outOf(total, failed, skipped int) Counts {
	return Counts{max(total-failed-skipped, 0), failed, skipped}
}
