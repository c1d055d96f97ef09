package text

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Count spells "1 file" or "2 files". A noun that ends in x, ch or sh takes "es".
func Count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "x"), strings.HasSuffix(noun, "ch"), strings.HasSuffix(noun, "sh"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Size spells a number of bytes in powers of 1024, as "512", "1.5M" or "2G".
func Size(n int64) string {
	value, unit := float64(n), ""
	for _, next := range []string{"K", "M", "G", "T"} {
		if value < 1024 {
			break
		}
		value, unit = value/1024, next
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + unit
}

// ParseDecimal reads digits with an optional point, and none of the other forms
// that ParseFloat takes.
func ParseDecimal(s string) (float64, bool) {
	value, err := strconv.ParseFloat(s, 64)
	return value, err == nil && strings.Trim(s, "0123456789._") == ""
}

// ParseDuration reads times such as 90s, 1h30m and 7d, in either letter case.
func ParseDuration(s string) (time.Duration, error) {
	s = strings.ToLower(s)
	if number, inDays := strings.CutSuffix(s, "d"); inDays {
		if days, ok := ParseDecimal(number); ok {
			s = strconv.FormatFloat(days*24, 'f', -1, 64) + "h"
		}
	}
	return time.ParseDuration(s)
}
