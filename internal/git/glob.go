package git

import "strings"

// glob is a pattern in git's wildmatch syntax, one segment for each part of a
// path. A malformed pattern compiles to nil, which matches nothing. Matching
// takes at most the product of the two lengths, since only the latest star is
// ever taken back.
type glob []segment

type segment struct {
	anyDirs bool // "**"
	tokens  []token
}

// token is a star, a set of bytes, or else one byte in either of two cases.
type token struct {
	star bool
	a, b byte
	set  *byteSet
}

type byteSet [4]uint64

func (s *byteSet) add(c byte)      { s[c>>6] |= 1 << (c & 63) }
func (s *byteSet) has(c byte) bool { return s[c>>6]&(1<<(c&63)) != 0 }
func (s *byteSet) invert()         { *s = byteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

func (s *byteSet) addRange(low, high byte, fold bool) {
	for c := low; c <= high; c++ {
		s.add(c)
		s.add(otherCase(c, fold))
		if c == high {
			break
		}
	}
}

func otherCase(c byte, fold bool) byte {
	if fold && isLetter(c) {
		return c ^ 0x20
	}
	return c
}

func compileGlob(pattern string, fold bool) glob {
	var g glob
	var tokens []token
	stars := 0
	endSegment := func() {
		g = append(g, segment{anyDirs: stars > 1 && len(tokens) == 1, tokens: tokens})
		tokens, stars = nil, 0
	}
	for pattern != "" {
		c := pattern[0]
		pattern = pattern[1:]
		switch c {
		case '*':
			if stars++; len(tokens) == 0 || !tokens[len(tokens)-1].star {
				tokens = append(tokens, token{star: true})
			}
		case '?':
			set := new(byteSet)
			set.invert()
			tokens = append(tokens, token{set: set})
		case '[':
			var set *byteSet
			if set, pattern = compileSet(pattern, fold); set == nil {
				return nil
			}
			tokens = append(tokens, token{set: set})
		case '\\':
			if pattern == "" {
				return nil
			}
			c, pattern = pattern[0], pattern[1:]
			fallthrough
		default:
			if c == '/' {
				endSegment()
			} else {
				tokens = append(tokens, token{a: c, b: otherCase(c, fold)})
			}
		}
	}
	endSegment()
	if last := g[len(g)-1]; last.anyDirs {
		// A final "**" needs at least one part: "a/**" does not match "a".
		g = append(g, segment{tokens: last.tokens})
	}
	return g
}

// compileSet reads what follows "[". It returns nil if that is malformed.
func compileSet(p string, fold bool) (set *byteSet, rest string) {
	set = new(byteSet)
	negated := p != "" && (p[0] == '!' || p[0] == '^')
	if negated {
		p = p[1:]
	}
	var low byte // the byte before, if a range can start at it
	for i := 0; i < len(p); i++ {
		if p[i] == ']' && i > 0 {
			if negated {
				set.invert()
			}
			return set, p[i+1:]
		}
		if name, ok := className(p[i:]); ok {
			ranges := classRanges(name)
			if ranges == "" {
				return nil, ""
			}
			for ; ranges != ""; ranges = ranges[2:] {
				set.addRange(ranges[0], ranges[1], fold)
			}
			i, low = i+len(name)+3, 0
			continue
		}
		isRange := p[i] == '-' && low != 0 && i+1 < len(p) && p[i+1] != ']'
		if isRange {
			i++
		}
		if p[i] == '\\' {
			if i++; i == len(p) {
				break
			}
		}
		if isRange {
			set.addRange(low, p[i], fold)
			low = 0
		} else {
			low = p[i]
			set.addRange(low, low, fold)
		}
	}
	return nil, ""
}

func className(p string) (string, bool) {
	p, ok := strings.CutPrefix(p, "[:")
	if !ok {
		return "", false
	}
	name, _, closed := strings.Cut(p, "]")
	name, ok = strings.CutSuffix(name, ":")
	return name, ok && closed
}

// classRanges returns a POSIX class as pairs of first and last byte.
func classRanges(name string) string {
	for _, class := range [...][2]string{
		{"alnum", "09AZaz"}, {"alpha", "AZaz"}, {"blank", "  \t\t"}, {"cntrl", "\x00\x1f\x7f\x7f"},
		{"digit", "09"}, {"graph", "!~"}, {"lower", "az"}, {"print", " ~"},
		{"punct", "!/:@[`{~"}, {"space", "  \t\n\r\r"}, {"upper", "AZ"}, {"xdigit", "09AFaf"},
	} {
		if class[0] == name {
			return class[1]
		}
	}
	return ""
}

func (g glob) match(path string) bool {
	next, at := 0, 0 // the next segment, and where the next part starts
	retry, retryAt := -1, 0
	partEnd := func(from int) int {
		if n := strings.IndexByte(path[from:], '/'); n >= 0 {
			return from + n
		}
		return len(path)
	}
	for at <= len(path) {
		switch end := partEnd(at); {
		case next < len(g) && g[next].anyDirs:
			next++
			retry, retryAt = next, at
		case next < len(g) && g[next].match(path[at:end]):
			next, at = next+1, end+1
		case retry >= 0:
			retryAt = partEnd(retryAt) + 1
			next, at = retry, retryAt
		default:
			return false
		}
	}
	return next == len(g)
}

func (t token) match(c byte) bool {
	if t.set != nil {
		return t.set.has(c)
	}
	return c == t.a || c == t.b
}

func (s segment) match(name string) bool {
	tokens := s.tokens
	// Most patterns are "*.ext", and most names fail them at the last byte.
	if n := len(tokens); n > 0 && name != "" && !tokens[n-1].star && !tokens[n-1].match(name[len(name)-1]) {
		return false
	}
	next, retry, retryAt := 0, -1, 0
	for at := 0; at < len(name); {
		switch {
		case next < len(tokens) && tokens[next].star:
			next++
			retry, retryAt = next, at
		case next < len(tokens) && tokens[next].match(name[at]):
			next, at = next+1, at+1
		case retry >= 0:
			retryAt++
			next, at = retry, retryAt
		default:
			return false
		}
	}
	return next == len(tokens) || next == len(tokens)-1 && tokens[next].star
}
