package boxed

import (
	"fmt"
	"strconv"
	"strings"

	"cordon/internal/text"
)

// productToken is what a robots.txt calls cordon.
const productToken = "cordon"

type robotsRule struct {
	allow   bool
	pattern string
}

// robotsRules returns the rules that RFC 9309 applies to cordon: those of all
// groups that name it, or else those of all groups for "*".
func robotsRules(file []byte) []robotsRule {
	var own, general []robotsRule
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
			forOwn, forAll = forOwn || token == productToken, forAll || value == "*"
			named = named || forOwn
		case "allow", "disallow":
			inRules = true
			rule := robotsRule{key == "allow", normalOctets(value, true)}
			if value != "" && forOwn {
				own = append(own, rule)
			} else if value != "" && forAll {
				general = append(general, rule)
			}
		}
	}
	if named {
		return own
	}
	return general
}

// robotsAllow judges a path with its query. The longest match wins, and of two
// as long, the one that allows.
func robotsAllow(rules []robotsRule, path string) bool {
	path = normalOctets(path, false)
	best := robotsRule{allow: true}
	for _, r := range rules {
		if longer := len(r.pattern) - len(best.pattern); (longer > 0 || longer == 0 && r.allow) && robotsMatch(r.pattern, path) {
			best = r
		}
	}
	return best.allow || path == "/robots.txt"
}

func robotsMatch(pattern, path string) bool {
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
	var out strings.Builder
	for i := 0; i < len(s); i++ {
		c, encode := s[i], false
		if c == '%' && i+2 < len(s) {
			if n, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				c, i = byte(n), i+2
				encode = !isLetter(c) && (c < '0' || c > '9') && !strings.Contains("-._~", string(c))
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

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
