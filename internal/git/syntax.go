package git

import (
	"fmt"
	"strconv"
	"strings"
)

// setting is one line of a configuration file. Section and key are lower case.
type setting struct {
	section, sub, key, value string
	hasSub                   bool
	bare                     bool // written without "=", which means true
}

func (s setting) is(section, key string) bool {
	return s.section == section && s.key == key && !s.hasSub
}

func (s setting) enabled() bool {
	switch strings.ToLower(s.value) {
	case "true", "yes", "on":
		return true
	}
	n, _ := strconv.Atoi(s.value)
	return s.bare || n != 0
}

// config holds settings in the order that git reads them: the last one wins.
type config []setting

func (c config) last(section, key string) (setting, bool) {
	for i := len(c) - 1; i >= 0; i-- {
		if c[i].is(section, key) {
			return c[i], true
		}
	}
	return setting{}, false
}

func (c config) get(section, key string) (string, bool) {
	s, ok := c.last(section, key)
	return s.value, ok
}

func (c config) enabled(section, key string) bool {
	s, _ := c.last(section, key)
	return s.enabled()
}

// parseConfig reads the syntax of git-config(1). On an error it also returns
// the settings before it.
func parseConfig(data []byte) (config, error) {
	text := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
	var all config
	var s setting
	for rest := text; ; {
		if rest = strings.TrimLeft(rest, " \t\r\n"); rest == "" {
			return all, nil
		}
		line, ok := rest, true
		switch rest[0] {
		case '#', ';':
			_, rest, _ = strings.Cut(rest, "\n")
		case '[':
			s, rest, ok = parseHeader(rest[1:])
		default:
			if rest, ok = s.parseAssignment(rest); ok {
				all = append(all, s)
			}
		}
		if !ok {
			return all, fmt.Errorf("line %d is malformed", 1+strings.Count(text[:len(text)-len(line)], "\n"))
		}
	}
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func cutName(text string, dots bool) (name, rest string) {
	i := 0
	for i < len(text) && (isLetter(text[i]) || isDigit(text[i]) || text[i] == '-' || dots && text[i] == '.') {
		i++
	}
	return strings.ToLower(text[:i]), text[i:]
}

func parseHeader(text string) (s setting, rest string, ok bool) {
	name, rest := cutName(text, true)
	s.section, s.sub, s.hasSub = strings.Cut(name, ".")
	if rest, ok = strings.CutPrefix(rest, "]"); ok {
		return s, rest, name != ""
	}
	if rest, ok = strings.CutPrefix(strings.TrimLeft(rest, " \t\r"), `"`); !ok {
		return s, rest, false
	}
	var sub []byte
	if s.hasSub {
		sub = []byte(s.sub + ".")
	}
	for i := 0; i+1 < len(rest); i++ {
		if rest[i] == '"' {
			s.sub, s.hasSub = string(sub), true
			return s, rest[i+2:], rest[i+1] == ']'
		}
		if rest[i] == '\\' {
			i++
		}
		if rest[i] == '\n' {
			break
		}
		sub = append(sub, rest[i])
	}
	return s, rest, false
}

func (s *setting) parseAssignment(text string) (rest string, ok bool) {
	s.key, rest = cutName(text, false)
	rest = strings.TrimLeft(rest, " \t")
	s.value, s.bare = "", rest == "" || rest[0] == '\n'
	if !isLetter(text[0]) || !s.bare && rest[0] != '=' {
		return rest, false
	}
	if !s.bare {
		s.value, rest, ok = parseValue(rest[1:])
	}
	return rest, ok || s.bare
}

func parseValue(text string) (value, rest string, ok bool) {
	out := make([]byte, 0, 128)
	keep, quoted := 0, false // keep is the length without trailing blanks
	for ; text != "" && text[0] != '\n'; text = text[1:] {
		switch c := text[0]; {
		case !quoted && (c == '#' || c == ';'):
			_, rest, _ = strings.Cut(text, "\n")
			return string(out[:keep]), rest, true
		case !quoted && (c == ' ' || c == '\t' || c == '\r'):
			if len(out) > 0 {
				out = append(out, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			out = append(out, c)
		case len(text) > 1:
			text = text[1:]
			if i := strings.IndexByte(`ntb\"`, text[0]); i >= 0 {
				out = append(out, "\n\t\b\\\""[i])
			} else if text[0] != '\n' {
				return "", text, false
			}
		}
		keep = len(out)
	}
	return string(out[:keep]), text, !quoted
}

// format writes the settings as a file that parses to the same.
func (c config) format() []byte {
	out := []byte{}
	for i, s := range c {
		if i == 0 || s.section != c[i-1].section || s.sub != c[i-1].sub || s.hasSub != c[i-1].hasSub {
			if s.hasSub {
				out = append(appendQuoted(append(out, "["+s.section+" "...), s.sub), "]\n"...)
			} else if s.section != "" {
				out = append(out, "["+s.section+"]\n"...)
			}
		}
		out = append(out, "\t"+s.key...)
		if !s.bare {
			out = appendQuoted(append(out, " = "...), s.value)
		}
		out = append(out, '\n')
	}
	return out
}

func appendQuoted(out []byte, s string) []byte {
	out = append(out, '"')
	for _, c := range []byte(s) {
		switch c {
		case '\n':
			out = append(out, `\n`...)
		case '"', '\\':
			out = append(out, '\\', c)
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}
