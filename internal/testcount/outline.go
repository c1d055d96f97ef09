package testcount

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A source is what matters of one version of a file.
type source struct {
	names      []string          // in order; "" is the file itself
	byName     map[string]*entry // tests and groups of one name share an entry
	tests      int
	wideSkips  int    // those of the file and of its groups
	constraint string // Go's build tags
	idleMain   bool   // Go's TestMain never hands over to the tests
}

type entry struct {
	count, skips, focus, empty int
	body                       string // its start, without spaces
}

// A declaration is a test or a group at [start, end), named at nameAt.
type declaration struct {
	start, nameAt, end int
	*entry
}

// maxBody is how much of a body tells a rename from a deletion.
const maxBody = 512

func outline(key string, src []byte) source {
	lang := languages()[key]
	code := lang.blank(src)
	file := &entry{}
	s := source{names: []string{""}, byName: map[string]*entry{"": file}}
	spans := newSpans(code)
	var decls []*declaration
	var main []byte
	for _, re := range []*regexp.Regexp{lang.test, lang.group} {
		for _, m := range findAll(re, code) {
			i := len(m) - 2
			for m[i] < 0 {
				i -= 2
			}
			name := strings.Trim(string(src[m[i]:m[i+1]]), "\"'`")
			from, to := spans.body(lang.body, m[0], m[i], m[1])
			if key == ".go" && name == "TestMain" {
				main = code[m[1]:to]
				continue
			}
			e := s.byName[name]
			if e == nil {
				e = &entry{}
				s.byName[name], s.names = e, append(s.names, name)
			}
			decls = append(decls, &declaration{start: m[0], nameAt: m[i], end: to, entry: e})
			if re == lang.test {
				s.tests++
				e.count++
				e.body = squeeze(src[from:min(to, from+maxBody)])
				if isEmpty(code[from:min(to, from+maxBody)], to-from <= maxBody, lang.body) {
					e.empty++
				}
			}
		}
	}
	slices.SortFunc(decls, func(a, b *declaration) int { return a.start - b.start })
	for _, m := range findAll(lang.above, code) {
		if i, _ := slices.BinarySearchFunc(decls, m[0], func(d *declaration, at int) int { return d.nameAt - at }); i < len(decls) {
			decls[i].skips++
		}
	}
	around(decls, file, findAll(lang.within, code), func(e *entry) { e.skips++ })
	around(decls, file, findAll(lang.focus, code), func(e *entry) { e.focus++ })
	for _, e := range s.byName {
		if e.count == 0 {
			s.wideSkips += e.skips
		}
	}
	if key == ".go" {
		s.idleMain = idleMain(main)
		for line := range bytes.Lines(src) {
			if starts(line, "package ") {
				break
			}
			if starts(line, "//go:build ") || s.constraint == "" && starts(line, "// +build ") {
				s.constraint = squeeze(line)
			}
		}
	}
	return s
}

func findAll(re *regexp.Regexp, code []byte) [][]int {
	if re == nil {
		return nil
	}
	return re.FindAllSubmatchIndex(code, -1)
}

// around calls mark with the innermost declaration around each match.
func around(decls []*declaration, file *entry, matches [][]int, mark func(*entry)) {
	open := []*declaration{{end: MaxSource * 4, entry: file}}
	for _, m := range matches {
		for len(decls) > 0 && decls[0].start <= m[0] {
			open, decls = append(open, decls[0]), decls[1:]
		}
		for len(open) > 1 && open[len(open)-1].end <= m[0] {
			open = open[:len(open)-1]
		}
		mark(open[len(open)-1].entry)
	}
}

func squeeze(b []byte) string { return string(bytes.Join(bytes.Fields(b), nil)) }

// idleMain reports whether TestMain, given from its parameter on, never uses it.
func idleMain(b []byte) bool {
	words := strings.FieldsFunc(string(b), func(r rune) bool { return strings.ContainsRune(" \t\r\n(){},.*", r) })
	return len(words) > 0 && !slices.Contains(words[1:], words[0])
}

// isEmpty reports whether a body, whole or its start, does nothing or returns at once.
func isEmpty(b []byte, whole bool, kind bodyKind) bool {
	if kind == call {
		_, inner, ok := bytes.Cut(b, []byte("{"))
		if !ok {
			return false
		}
		b = inner
	}
	first, _, _ := bytes.Cut(bytes.TrimSpace(b), []byte("\n"))
	if f := squeeze(first); f == "return;" || f == "return" {
		return true
	}
	return whole && slices.Contains([]string{"", "pass", "...", "return", "assertTrue"}, strings.Trim(squeeze(b), "{});"))
}

// spans finds where bodies end, in time linear in the source.
type spans struct {
	code   []byte
	opens  []int       // of every { and (
	closes map[int]int // by the offset of the opening one
	// The declarations on the line [head, tail) share one indented body.
	head, tail int
	lines      [2]int
}

func newSpans(code []byte) *spans {
	s := &spans{code: code, closes: map[int]int{}}
	var stack []int
	for i, c := range code {
		switch {
		case c == '{' || c == '(':
			s.opens, stack = append(s.opens, i), append(stack, i)
		case (c == '}' || c == ')') && len(stack) > 0:
			s.closes[stack[len(stack)-1]], stack = i, stack[:len(stack)-1]
		}
	}
	return s
}

// body returns the body of the declaration matched at [start, end).
func (s *spans) body(kind bodyKind, start, nameAt, end int) (from, to int) {
	switch kind {
	case call:
		if i, _ := slices.BinarySearch(s.opens, nameAt); i > 0 && s.opens[i-1] >= start {
			return end, max(s.closes[s.opens[i-1]], end)
		}
	case braces:
		i, _ := slices.BinarySearch(s.opens, end)
		for _, at := range s.opens[i:min(i+32, len(s.opens))] {
			if s.code[at] == '{' {
				return at + 1, cmp.Or(s.closes[at], len(s.code))
			}
		}
	case indented:
		if start < s.head || start >= s.tail {
			s.lines = s.indented(start)
		}
		return s.lines[0], s.lines[1]
	}
	return end, end
}

// maxLines ends an indented body, which bounds the work on deep nesting.
const maxLines = 20_000

// indented returns the lines after the one at start that are deeper than it.
func (s *spans) indented(start int) [2]int {
	depth := func(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " \t")) }
	s.head = bytes.LastIndexByte(s.code[:start], '\n') + 1
	var (
		at, from, n = s.head, 0, 0
		level       = depth(s.code[at:])
		signature   bool // Python's is still open, and may close at its own level
	)
	for line := range bytes.Lines(s.code[at:]) {
		trimmed := bytes.TrimSpace(line)
		closing := signature && starts(trimmed, ")")
		if n++; n > maxLines || n > 1 && !closing && len(trimmed) > 0 && depth(line) <= level {
			break
		}
		if at += len(line); n == 1 {
			s.tail = at
		}
		if n == 1 || closing {
			from, signature = at, n == 1 && bytes.Count(line, []byte("(")) > bytes.Count(line, []byte(")"))
			if i := bytes.Index(line, []byte("):")); i >= 0 {
				from = at - len(line) + i + len("):") // the body may share the line
			}
		}
	}
	return [2]int{from, at}
}
