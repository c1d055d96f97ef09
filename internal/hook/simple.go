package hook

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxSimple bounds the parser's work, and so its depth.
const maxSimple = 32 << 10

// SimpleCall returns the words of a line that is one call of a listed program
// and nothing else: no assignment, redirection, substitution, expansion, job or
// second command. Otherwise it returns nil.
func SimpleCall(line string, listed []string) (argv []string) {
	// The parser passes over a NUL, and a CR at the end of a line. A shell does not.
	if len(listed) == 0 || len(line) > maxSimple || strings.ContainsAny(line, "\x00\r") {
		return nil
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true)).Parse(strings.NewReader(line), "")
	if err != nil || len(file.Stmts) != 1 || len(file.Last) > 0 {
		return nil
	}
	s := file.Stmts[0]
	call, ok := s.Cmd.(*syntax.CallExpr)
	if !ok || s.Negated || s.Background || s.Coprocess || s.Semicolon.IsValid() || len(s.Redirs)+len(s.Comments)+len(call.Assigns) > 0 {
		return nil
	}
	for _, w := range call.Args {
		arg, ok := literal(w)
		if !ok {
			return nil
		}
		argv = append(argv, arg)
	}
	if len(argv) == 0 || !slices.Contains(listed, argv[0]) {
		return nil
	}
	return argv
}

// literal returns a word's value, if neither bash nor zsh would expand any of it.
func literal(w *syntax.Word) (string, bool) {
	var value strings.Builder
	for _, part := range w.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			if !unescape(&value, p.Value, false) {
				return "", false
			}
		case *syntax.SglQuoted:
			if value.WriteString(p.Value); p.Dollar {
				return "", false
			}
		case *syntax.DblQuoted:
			for _, part := range p.Parts {
				if lit, ok := part.(*syntax.Lit); !ok || !unescape(&value, lit.Value, true) {
					return "", false
				}
			}
			if p.Dollar {
				return "", false
			}
		default:
			return "", false
		}
	}
	return value.String(), true
}

// unescape adds text to a word's value, and reports whether it was plain.
func unescape(value *strings.Builder, text string, quoted bool) bool {
	for i := 0; i < len(text); i++ {
		c, sofar := text[i], value.String()
		switch {
		case c == '\\' && (i+1 == len(text) || text[i+1] == '\n'):
			return false
		case c == '\\' && (!quoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0):
			i++
		case c == '$' || c == '`':
			return false
		case quoted:
		case strings.IndexByte("*?[]{}", c) >= 0, c == '=' && sofar == "":
			return false
		case c == '~' && (sofar == "" || strings.IndexByte("=:", sofar[len(sofar)-1]) >= 0):
			return false
		}
		value.WriteByte(text[i])
	}
	return true
}
