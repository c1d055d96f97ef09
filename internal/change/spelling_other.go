//go:build !linux || portable

package change

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// canonical is a path as the file system may compare it. APFS ignores letter case
// and how an accent is encoded, and takes a ligature for its letters.
func canonical(p string) string {
	if !strings.ContainsFunc(p, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(p)
	}
	return norm.NFD.String(cases.Fold().String(norm.NFD.String(p)))
}
