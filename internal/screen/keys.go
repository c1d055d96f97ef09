package screen

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// The marks that a terminal puts around a paste.
const pasteStart, pasteEnd = "paste-start", "paste-end"

// parseKeys names the keys in what a terminal has sent. A printable key is its
// own name. An escape sequence that is no key of ours is dropped whole, so
// that its letters decide nothing; rest is the start of an unfinished one, or of a character.
func parseKeys(input string) (keys []string, rest string) {
	for input != "" {
		if !utf8.FullRuneInString(input) {
			return keys, input
		}
		_, size := utf8.DecodeRuneInString(input)
		if input[0] == '\x1b' {
			if size = sequenceLength(input); size == 0 {
				return keys, input
			}
		}
		if name := keyName(input[:size]); name != "" {
			keys = append(keys, name)
		}
		input = input[size:]
	}
	return keys, ""
}

// sequenceLength returns the length of the escape sequence that s starts with,
// or 0 if it is unfinished.
func sequenceLength(s string) int {
	if len(s) < 2 {
		return 1 // the Escape key itself
	}
	switch s[1] {
	case '[', 'O':
		if i := strings.IndexFunc(s[2:], func(r rune) bool { return r < ' ' || r >= '@' }); i >= 0 {
			return i + 3
		}
		return 0
	case ']', 'P', '_', '^': // a terminal's reply, which a control character ends
		if i := strings.IndexFunc(s[2:], func(r rune) bool { return r < ' ' }); i >= 0 {
			return i + 2
		}
		return 0
	case '\x1b':
		return 1
	}
	return 2
}

func keyName(s string) string {
	switch strings.Replace(s, "\x1bO", "\x1b[", 1) {
	case "\r", "\n":
		return "enter"
	case "\t":
		return "tab"
	case "\x7f", "\b":
		return "backspace"
	case "\x1b[200~":
		return pasteStart
	case "\x1b[201~":
		return pasteEnd
	case "\x03":
		return "ctrl-c"
	case "\x1a":
		return "ctrl-z"
	case "\x1b":
		return "escape"
	case "\x1b[A":
		return "up"
	case "\x1b[B":
		return "down"
	case "\x1b[C":
		return "right"
	case "\x1b[D":
		return "left"
	case "\x1b[Z":
		return "shift-tab"
	case "\x1b[5~":
		return "pgup"
	case "\x1b[6~":
		return "pgdn"
	case "\x1b[H", "\x1b[1~":
		return "home"
	case "\x1b[F", "\x1b[4~":
		return "end"
	}
	if r, size := utf8.DecodeRuneInString(s); size == len(s) && r != utf8.RuneError && unicode.IsPrint(r) {
		return s
	}
	return ""
}
