package hook

import (
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"
)

// agrees fails the test if a simple call is something else to a full parser.
func agrees(t *testing.T, line string) (simple bool) {
	listed := []string{"gh", "time", "export", "a=a", "!", "if"}
	got := SimpleCall(line, listed)
	if want := parsedCall(line, listed); got != nil && !slices.Equal(got, want) {
		t.Fatalf("%q is %q, and for the parser %q", line, got, want)
	}
	return got != nil
}

func TestASimpleCallIsOneForAFullParser(t *testing.T) {
	pieces := []string{"", " ", "\t", "\n", "a", "2", "é", "'", `"`, `\`, "'b c'", `"d e"`}
	for c := byte('!'); c <= '~'; c++ {
		if (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z') {
			pieces = append(pieces, string(c))
		}
	}
	calls := 0
	for _, first := range []string{"gh ", "\ngh", "time ", "export ", "a=a ", "! ", "if "} {
		for i := range 3000 {
			if agrees(t, first+strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6).Example(i), "")) {
				calls++
			}
		}
	}
	if calls < 500 {
		t.Fatalf("only %d lines were simple calls", calls)
	}
}

func FuzzSimpleCall(f *testing.F) {
	f.Add(`gh "a\"" 'b' c\ d e#~`)
	f.Fuzz(func(t *testing.T, line string) { agrees(t, line) })
}

// parsedCall is SimpleCall by way of a full parser.
func parsedCall(line string, listed []string) (argv []string) {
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
