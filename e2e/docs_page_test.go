//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
	"mvdan.cc/sh/v3/syntax"
)

// docPage is what the tests need of one Markdown file, and what they have against it.
type docPage struct {
	path     string // from the top of the repository
	examples []*docExample
	spans    []docText // in backticks
	packages []docText // the spans in a table's column of that name
	links    []docText
	anchors  []string
	setup    string
	rules    []*docRule
	faults   []string
}

type docText struct {
	line int
	text string
}

// docExample is one command of a sh or console block, or the whole of any other block.
type docExample struct {
	docText
	block    docText
	language string
	shown    string // what a transcript shows after the command
}

func (e *docExample) isCommand() bool { return e.language == "sh" || e.language == "console" }

func (p *docPage) fault(line int, format string, args ...any) {
	p.faults = append(p.faults, fmt.Sprintf("%s:%d: %s", p.path, line, fmt.Sprintf(format, args...)))
}

func readDocPage(path string, source []byte) *docPage {
	p := &docPage{path: path}
	lineOf := func(offset int) int { return 1 + bytes.Count(source[:max(offset, 0)], []byte("\n")) }
	tree := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(tree, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		line := lineOf(node.Pos())
		switch n := node.(type) {
		case *ast.FencedCodeBlock:
			p.addBlock(string(n.Language(source)), docText{line + 1, string(n.Lines().Value(source))})
		case *ast.CodeBlock:
			p.addBlock("", docText{line, string(n.Lines().Value(source))})
		case *ast.CodeSpan:
			p.spans = append(p.spans, docText{line, wordsOf(n, source)})
			if isInPackagesColumn(n, source) {
				p.packages = append(p.packages, docText{line, wordsOf(n, source)})
			}
		case *ast.Link:
			p.links = append(p.links, docText{line, string(n.Destination)})
		case *ast.Image:
			p.links = append(p.links, docText{line, string(n.Destination)})
		case *ast.Heading:
			p.addAnchor(wordsOf(n, source))
		}
		return ast.WalkContinue, nil
	})
	return p
}

func isInPackagesColumn(span ast.Node, source []byte) bool {
	cell, ok := span.Parent().(*tables.TableCell)
	return ok && cell.PreviousSibling() == nil && wordsOf(cell.Parent().Parent().FirstChild().FirstChild(), source) == "Packages"
}

func wordsOf(node ast.Node, source []byte) (words string) {
	if t, ok := node.(*ast.Text); ok {
		return strings.ReplaceAll(string(t.Value(source)), "\n", " ")
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		words += wordsOf(child, source)
	}
	return words
}

// addAnchor names a heading as GitHub does.
func (p *docPage) addAnchor(heading string) {
	base := strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-', r == '_', unicode.IsLetter(r), unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
	anchor := base
	for n := 1; slices.Contains(p.anchors, anchor); n++ {
		anchor = fmt.Sprintf("%s-%d", base, n)
	}
	p.anchors = append(p.anchors, anchor)
}

func (p *docPage) addBlock(language string, block docText) {
	before := len(p.examples)
	switch language {
	case "sh":
		p.addScript(block)
	case "console":
		p.addTranscript(block)
	default:
		p.examples = append(p.examples, &docExample{docText: block})
	}
	if len(p.examples) == before {
		p.fault(block.line, "this %s block has no command", language)
	}
	for _, e := range p.examples[before:] {
		e.block, e.language = block, language
	}
}

func parseShell(script string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(script), "")
}

// addScript takes whole lines, so that a command keeps the comment after it.
func (p *docPage) addScript(block docText) {
	file, err := parseShell(block.text)
	if err != nil {
		p.fault(block.line, "not shell: %v", err)
		return
	}
	lines, taken := strings.Split(block.text, "\n"), 0
	for _, stmt := range file.Stmts {
		first, last := int(stmt.Pos().Line())-1, int(stmt.End().Line())
		syntax.Walk(stmt, func(node syntax.Node) bool {
			if r, ok := node.(*syntax.Redirect); ok && r.Hdoc != nil {
				last = max(last, int(r.Hdoc.End().Line()))
			}
			return true
		})
		if first < taken {
			p.examples[len(p.examples)-1].text += strings.Join(append([]string{""}, lines[taken:last]...), "\n")
		} else {
			p.examples = append(p.examples, &docExample{docText: docText{block.line + first, strings.Join(lines[first:last], "\n")}})
		}
		taken = last
	}
}

var docPrompt = regexp.MustCompile(`^[a-z]*\$ +`)

func (p *docPage) addTranscript(block docText) {
	var e *docExample
	for i, line := range strings.Split(strings.TrimSuffix(block.text, "\n"), "\n") {
		switch prompt := docPrompt.FindString(line); {
		case prompt != "":
			e = &docExample{docText: docText{block.line + i, line[len(prompt):]}}
			p.examples = append(p.examples, e)
		case e == nil:
			p.fault(block.line+i, "output before any command")
		case strings.HasSuffix(e.text, `\`):
			e.text += "\n" + line
		default:
			e.shown += line + "\n"
		}
	}
}

// docRule is one stanza of a page's file in testdata/docs, whose README.md has the verbs.
type docRule struct {
	verb, arg  string
	wholeBlock bool
	match      string
	body       string
	shared     bool // from all.sh, and so not needed by every page
	used       bool
}

var docRuleHead = regexp.MustCompile(`^#: (before|as|exits|types|prints|varies|parse|excuse|foreign) (?:(.+?) )??(@@?)(?: (.*))?$`)

// addRules reads the set-up, which is all before the first stanza, and the stanzas.
func (p *docPage) addRules(script string, shared bool) {
	body := &p.setup
	for line := range strings.Lines(script) {
		if !strings.HasPrefix(line, "#:") {
			*body += line
			continue
		}
		head := docRuleHead.FindStringSubmatch(strings.TrimSpace(line))
		if head == nil {
			p.fault(1, "not a rule: %s", line)
			continue
		}
		r := &docRule{verb: head[1], arg: head[2], wholeBlock: head[3] == "@@", match: head[4], shared: shared}
		if r.arg == "" && slices.Contains([]string{"parse", "excuse", "foreign", "exits", "varies"}, r.verb) {
			p.fault(1, "this rule needs its reason or value before the @: %s", line)
		}
		p.rules, body = append(p.rules, r), &r.body
	}
}

func (r *docRule) fits(e *docExample) bool {
	if r.verb == "prints" && e.isCommand() {
		return false // the body would run in the command's place
	}
	if r.wholeBlock {
		return strings.Contains(e.block.text, r.match)
	}
	return strings.Contains(e.text, r.match)
}

func (p *docPage) rulesFor(e *docExample, verb string) (rules []*docRule) {
	for _, r := range p.rules {
		if r.verb == verb && r.fits(e) {
			rules = append(rules, r)
		}
	}
	return rules
}

func (p *docPage) has(e *docExample, verb string) bool { return p.rulesFor(e, verb) != nil }

// The fates of an example.
const (
	docRun     = "run"
	docParsed  = "only parsed"
	docExcused = "excused"
)

// fate says what becomes of an example, or "" if nothing accounts for it.
func (p *docPage) fate(e *docExample) string {
	switch {
	case p.has(e, "excuse"):
		return docExcused
	case p.has(e, "parse"):
		return docParsed
	case e.isCommand(), p.has(e, "prints"):
		return docRun
	case e.language == "toml", e.language == "json":
		return docParsed
	}
	return ""
}
