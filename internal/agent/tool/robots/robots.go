// Package robots reads a robots.txt as RFC 9309 says.
package robots

import (
	"fmt"
	"strconv"
	"strings"

	"cordon/internal/text"
)

const (
	// ProductToken is what a robots.txt calls cordon.
	ProductToken = "cordon"
	// MaxSize is how much of a file is read. The RFC asks for at least 500 KiB.
	MaxSize = 512 << 10
)

// Allows reports whether a file lets cordon ask for a path, with its query.
func Allows(file []byte, path string) bool { return allowed(rulesOf(file), path) }

type rule struct {
	allow   bool
	pattern string
}

// rulesOf returns the rules that RFC 9309 applies to cordon: those of all
// groups that name it, or else those of all groups for "*".
func rulesOf(file []byte) []rule {
	var own, general []rule
	var named, forOwn, forAll, inRules bool
	for line := range strings.FieldsFuncSeq(string(text.UTF8(file)), func(r rune) bool { return r == '\n' || r == '\r' }) {
		line, _, _ = strings.Cut(line, "#")
		key, value, _ := strings.Cut(line, ":")
		switch key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value); key {
		case "user-agent":
			if inRules {
				forOwn, forAll, inRules = false, false, false
			}
			value = strings.ToLower(value)
			token := strings.TrimSuffix(value, strings.TrimLeft(value, "abcdefghijklmnopqrstuvwxyz_-"))
			forOwn, forAll = forOwn || token == ProductToken, forAll || value == "*"
			named = named || forOwn
		case "allow", "disallow":
			inRules = true
			r := rule{key == "allow", normalOctets(value, true)}
			if value != "" && forOwn {
				own = append(own, r)
			} else if value != "" && forAll {
				general = append(general, r)
			}
		}
	}
	if named {
		return own
	}
	return general
}

// allowed judges a path with its query. The longest match wins, and of two
// as long, the one that allows.
func allowed(rules []rule, path string) bool {
	path = normalOctets(path, false)
	best := rule{allow: true}
	for _, r := range rules {
		if longer := len(r.pattern) - len(best.pattern); (longer > 0 || longer == 0 && r.allow) && matches(r.pattern, path) {
			best = r
		}
	}
	return best.allow || path == "/robots.txt"
}

func matches(pattern, path string) bool {
	pattern, anchored := strings.CutSuffix(pattern, "$")
	parts := strings.Split(pattern, "*")
	path, ok := strings.CutPrefix(path, parts[0])
	for i := 1; ok && i < len(parts); i++ {
		if anchored && i == len(parts)-1 {
			return strings.HasSuffix(path, parts[i])
		}
		_, path, ok = strings.Cut(path, parts[i])
	}
	return ok && (!anchored || path == "")
}

// normalOctets gives each octet one spelling. Only in a pattern do "*" and a
// last "$" stay as they are.
func normalOctets(s string, pattern bool) string {
	const unreserved = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"
	var out strings.Builder
	for i := 0; i < len(s); i++ {
		c, encode := s[i], false
		if c == '%' && i+2 < len(s) {
			if n, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				c, i = byte(n), i+2
				encode = strings.IndexByte(unreserved, c) < 0
			}
		}
		special := c == '*' && !pattern || c == '$' && (!pattern || i < len(s)-1)
		if encode || special || c <= ' ' || c > '~' {
			_, _ = fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}
