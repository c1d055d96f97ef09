package hook

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// maxSimple is the longest line that may be a simple call.
const maxSimple = 32 << 10

// SimpleCall returns the words of a line that is one call of a listed program
// and nothing else: no assignment, redirection, substitution, expansion, job or
// second command. Otherwise it returns nil.
//
// It knows only blanks and quotes, and refuses whatever else means something to
// bash or zsh. The tests hold it against a full parser, which to link would slow
// the start of every command.
func SimpleCall(line string, listed []string) (argv []string) {
	if len(listed) == 0 || len(line) > maxSimple || strings.ContainsAny(line, "\x00\r") || !utf8.ValidString(line) {
		return nil
	}
	for rest := strings.TrimLeft(line, " \t\n"); strings.TrimLeft(rest, " \t\n") != ""; {
		word, after, ok := cutWord(rest)
		if !ok {
			return nil
		}
		argv, rest = append(argv, word), strings.TrimLeft(after, " \t")
	}
	if len(argv) == 0 || !slices.Contains(listed, argv[0]) || isSyntax(argv[0]) {
		return nil
	}
	return argv
}

// isSyntax reports whether a line's first word may be other than a program's name.
func isSyntax(word string) bool {
	const reserved = "! [[ ]] { } case coproc declare do done elif else esac export fi for function if in let local " +
		"nameref readonly select then time typeset until while"
	return strings.Contains(word, "=") || slices.Contains(strings.Fields(reserved), word)
}

// cutWord returns the value of the word that text begins with, if no shell would
// expand any of it.
func cutWord(text string) (word, rest string, ok bool) {
	if text[0] == '#' || text[0] == '\n' {
		return "", "", false
	}
	var value []byte
	var quote byte // the one that is open
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote:
			quote = 0
			continue
		case quote == '\'':
		case c == '\\' && (i+1 == len(text) || text[i+1] == '\n'), c == '$', c == '`':
			return "", "", false
		case c == '\\' && (quote == 0 || among(text[i+1], "$`\"\\")):
			i++
		case quote != 0:
		case among(c, `'"`):
			quote = c
			continue
		case among(c, " \t\n"):
			return string(value), text[i:], true
		case among(c, ";&|<>()*?[]{}"), c == '=' && len(value) == 0, c == '~' && (len(value) == 0 || among(value[len(value)-1], "=:")):
			return "", "", false
		}
		value = append(value, text[i])
	}
	return string(value), "", quote == 0
}

func among(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }
