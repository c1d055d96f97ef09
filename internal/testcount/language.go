package testcount

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A language says how tests are written. Its patterns see source in which
// comments and the insides of strings are blank.
type language struct {
	comments []string // what starts a comment that runs to the end of the line
	quotes   string
	body     bodyKind
	// test and group match a declaration; the last group that took part is its name.
	test, group *regexp.Regexp
	// above marks the next declaration as skipped, and within the one around
	// it, or else the file. focus is as within, and turns the others off.
	above, within, focus *regexp.Regexp
}

type bodyKind int

const (
	braces   bodyKind = iota // the next {...}
	call                     // the first (...) of the match
	indented                 // the deeper lines that follow
)

// languages holds each language by its usual extension.
var languages = sync.OnceValue(func() map[string]*language {
	re := regexp.MustCompile
	slashes := []string{"//"}
	const quoted = "(\"[^\"\n]*\"|'[^'\n]*'|`[^`]*`)"
	const jsStart = `(?m)(?:^|[^.\w$])`
	const jsRest = `(?:\.\w+(?:\([^()]*\))?)*\s*\(\s*` + quoted
	return map[string]*language{
		".go": {
			comments: slashes, quotes: "\"'`",
			test:   re(`(?m)^func ((?:Test|Fuzz|Example)(?:[^a-z\s(][^\s(]*)?)\(|(?m)^func \([^()]*\) (Test\w*)\(|\.Run\(` + quoted + `, func\(`),
			within: re(`\.Skip(?:f|Now)?\(`),
		},
		".rs": {
			comments: slashes, quotes: `"'`,
			test:  re(`#\[(?:\w+::)*(?:test|rstest|test_case)\b[^{;]*?\bfn\s+(\w+)`),
			group: re(`\bmod\s+(tests?)\b`),
			above: re(`#\[\s*ignore\b|#\[cfg_attr\([^\]]*\bignore\b|#\[cfg\((?:any\(\)|false|FALSE|not\(test\))\)\]`),
		},
		".py": {
			comments: []string{"#"}, quotes: `"'`, body: indented,
			test:   re(`\bdef[ \t]+(test\w*)`),
			group:  re(`\bclass[ \t]+(\w*Test\w*)`),
			above:  re(`@(?:\w+\.)*(?:skip|skipif|skipIf|skipUnless|xfail|expectedFailure)\b`),
			within: re(`\bpytest\.(?:skip|xfail|importorskip)\(|\.skipTest\(|\bSkipTest\b|[=(\[,]\s*pytest\.mark\.(?:skip|skipif|xfail)\b|\b__test__\s*=\s*False|\bcollect_ignore|\bpytest_ignore_collect\b`),
		},
		".js": {
			comments: slashes, quotes: "\"'`", body: call,
			test:   re(jsStart + `(?:[xf]?it|x?test|x?specify)` + jsRest),
			group:  re(jsStart + `(?:[xf]?describe|x?context|suite)` + jsRest),
			within: re(`\b(?:it|test|specify|describe|context|suite|this|t|ctx)(?:\.\w+)*\.(?:skip|skipIf|runIf|todo|failing|fails|fixme)\b|\bx(?:it|test|specify|describe|context)\b\s*[(.]|,\s*\{\s*(?:skip|todo)\s*:\s*[^f\s]`),
			focus:  re(`\b(?:it|test|specify|describe|context|suite)(?:\.\w+)*\.only\b|\bf(?:it|describe)\s*\(\s*["'` + "`]"),
		},
		".java": {
			comments: slashes, quotes: `"'`,
			test:   re(`@(?:\w+\.)*(?:Test|ParameterizedTest|RepeatedTest|TestFactory)\b[^;]*?\b(?:void|fun|def|Stream<\w+>)\s+(\w+|` + "`[^`\n]*`" + `)|\bvoid\s+(test\w*)`),
			group:  re(`(?:^|[^.:\w])class\s+(\w+)`),
			above:  re(`@(?:\w+\.)*(?:Ignore|Disabled\w*|Enabled(?:If|On|For)\w*)\b|\benabled\s*=\s*false`),
			within: re(`\bassume(?:True|False|That)\(|\bAssumptions\.abort\(|\bSkipException\(`),
		},
		".rb": {
			comments: []string{"#"}, quotes: `"'`, body: indented,
			test:   re(`\b(?:[xf]?(?:it|specify|example|scenario)|test)[ (]+` + quoted + `|\bdef[ \t]+(test_\w+)`),
			group:  re(`\b[xf]?(?:describe|context|feature)[ (]+(?:` + quoted + `|([\w:]+))`),
			within: re(`(?m)\bx(?:it|specify|example|scenario|describe|context|feature)\b|(?:^|[{;]|\bdo)[ \t]*(?:skip|pending)\b|,\s*(?::(?:skip|pending)\b|(?:skip|pending):)`),
			focus:  re(`\bf(?:it|specify|example|describe|context)[ (]+["'A-Z]|,\s*(?::focus\b|focus:)`),
		},
		".php": {
			comments: []string{"//", "# "}, quotes: `"'`,
			test:   re(`#\[Test\][^{;]*?\bfunction\s+(\w+)|\bfunction\s+(test\w*)`),
			within: re(`\bmarkTest(?:Skipped|Incomplete)\(`),
		},
		".cmake": {
			comments: []string{"#"}, quotes: `"`, body: call,
			test:   re(`(?i)\badd_test\s*\(\s*(?:NAME\s+)?([^\s()]+)`),
			within: re(`\bDISABLED\s+(?i:true|on|yes|1)\b`),
		},
		".cc": {
			comments: slashes, quotes: `"'`,
			test:   re(`\bTEST(?:_F|_P)?\(\s*(\w+,\s*\w+)|\bTEST_CASE\(\s*` + quoted),
			within: re(`\b(?:GTEST_)?SKIP\(`),
		},
	}
})

func isJavaScript(name string) bool {
	return slices.Contains([]string{".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"}, path.Ext(name))
}

// languageOf returns the key in languages of a file that may hold tests, or "".
func languageOf(name string) string {
	dirs := strings.Split(path.Dir(name), "/")
	under := func(names ...string) bool {
		return slices.ContainsFunc(dirs, func(d string) bool { return slices.Contains(names, d) })
	}
	ext := path.Ext(name)
	stem := strings.TrimSuffix(path.Base(name), ext)
	named := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(stem, s) })
	}
	usual := under("test", "tests", "__tests__", "spec") || stem == "test" || stem == "tests" ||
		strings.HasPrefix(stem, "test_") || strings.HasPrefix(stem, "test-") ||
		named("_test", "-test", ".test", "_spec", ".spec", "_unittest", "Test", "Tests")
	switch {
	case under("node_modules"):
		return ""
	case ext == ".go":
		return when(named("_test"), ext)
	case ext == ".rs":
		return ext // unit tests sit beside the code
	case stem+ext == "CMakeLists.txt":
		return ".cmake"
	case ext == ".py":
		return when(usual || stem == "conftest", ext)
	case ext == ".rb" || ext == ".php":
		return when(usual, ext)
	case ext == ".java" || ext == ".kt" || ext == ".groovy":
		return when(usual || named("IT"), ".java")
	case ext == ".cc" || ext == ".cpp" || ext == ".cxx":
		return when(usual, ".cc")
	}
	return when(usual && isJavaScript(name), ".js")
}

// blank returns src with spaces for its comments and the insides of its
// strings, so that a test that is commented out is gone. Offsets are kept.
func (l *language) blank(src []byte) []byte {
	out := bytes.Clone(src)
	wipe := func(from, to int) int {
		for i := from; i < to; i++ {
			out[i] = ' '
		}
		return to
	}
	until := func(from int, end string) int {
		if n := bytes.Index(src[from:], []byte(end)); n >= 0 {
			return from + n
		}
		return len(src)
	}
	for i := 0; i < len(src); {
		rest := src[i:]
		switch {
		case slices.ContainsFunc(l.comments, func(c string) bool { return starts(rest, c) }):
			i = wipe(i, until(i, "\n"))
		case l.comments[0] == "//" && starts(rest, "/*"):
			i = wipe(i, min(until(i+2, "*/")+2, len(src)))
		case starts(rest, `"""`) || starts(rest, "'''"):
			i = wipe(i, min(until(i+3, string(rest[:3]))+3, len(src)))
		case rest[0] == '\\':
			i += 2 // in a regular expression's literal
		case strings.IndexByte(l.quotes, rest[0]) >= 0:
			if n := l.stringEnd(rest); n > 0 {
				i = wipe(i+1, i+n)
			}
			i++
		default:
			i++
		}
	}
	return out
}

// stringEnd finds the quote that closes the one at b[0]. It returns 0 when
// there is none on the line, as for a quote in a regular expression.
func (l *language) stringEnd(b []byte) int {
	rust := l == languages()[".rs"]
	if rust && b[0] == '\'' && !starts(b[1:], `\`) && (len(b) < 3 || b[2] != '\'') {
		return 0 // a lifetime
	}
	raw := b[0] == '`' && l == languages()[".go"]
	for i := 1; i < len(b); i++ {
		switch {
		case b[i] == b[0]:
			return i
		case b[i] == '\\' && !raw:
			i++
		case b[i] == '\n' && b[0] != '`' && !rust:
			return 0
		}
	}
	return 0
}
