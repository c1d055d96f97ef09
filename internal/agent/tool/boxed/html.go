package boxed

import (
	"bytes"
	"html"
	"net/url"
	"strings"
)

const space = " \t\r\n\f"

// reader turns HTML into text like Markdown, in one pass and without a tree.
// x/net/html would fill its table of entities at every start of cordon.
type reader struct {
	base *url.URL
	out  []byte
	link string // of the <a> that is open
	pre  int
	gap  bool // white space is due
}

// htmlText keeps the words, headings, lists, tables, links and code of a page.
func htmlText(page string, base *url.URL) []byte {
	r := reader{base: base}
	for page != "" && len(r.out) <= MaxFile {
		words, rest, found := strings.Cut(page, "<")
		r.words(html.UnescapeString(words))
		switch {
		case !found:
			page = ""
		case strings.HasPrefix(rest, "!--"):
			_, page, _ = strings.Cut(rest[1:], "-->")
		case rest == "" || !isLetter(rest[0]) && strings.IndexByte("/!?", rest[0]) < 0:
			r.words("<")
			page = rest
		default:
			page = r.element(rest)
		}
	}
	return bytes.TrimSpace(r.out)
}

func (r *reader) words(s string) {
	if r.pre > 0 {
		r.out = append(r.out, s...)
		return
	}
	for i := range len(s) {
		if strings.IndexByte(space, s[i]) >= 0 {
			r.gap = true
			continue
		}
		if n := len(r.out); r.gap && n > 0 && r.out[n-1] != '\n' && r.out[n-1] != ' ' {
			r.out = append(r.out, ' ')
		}
		r.out, r.gap = append(r.out, s[i]), false
	}
}

// lineBreak ends the text so far with n line ends.
func (r *reader) lineBreak(n int) {
	for !bytes.HasSuffix(r.out, []byte("\n\n")[:n]) {
		r.out = append(r.out, '\n')
	}
}

type tag struct {
	name, href, alt string
	closing, empty  bool
}

// readTag reads from behind a "<" to behind its ">".
func readTag(s string) (t tag, rest string) {
	until := func(stops string) (token string) {
		end := strings.IndexAny(s, stops)
		if end < 0 {
			end = len(s)
		}
		token, s = s[:end], s[end:]
		return token
	}
	s, t.closing = strings.CutPrefix(s, "/")
	t.name = strings.ToLower(until(space + "/>"))
	for {
		t.empty = strings.HasPrefix(strings.TrimLeft(s, space), "/>")
		if s = strings.TrimLeft(s, space+"/"); s == "" || s[0] == '>' {
			return t, strings.TrimPrefix(s, ">")
		}
		name, value := strings.ToLower(until(space+"/>=")), ""
		if after, ok := strings.CutPrefix(strings.TrimLeft(s, space), "="); ok {
			if s = strings.TrimLeft(after, space); s != "" && (s[0] == '"' || s[0] == '\'') {
				value, s, _ = strings.Cut(s[1:], s[:1])
			} else {
				value = until(space + ">")
			}
		}
		switch name {
		case "href":
			t.href = html.UnescapeString(value)
		case "alt":
			t.alt = html.UnescapeString(value)
		}
	}
}

// element takes in one tag, and returns what is left to read.
func (r *reader) element(s string) string {
	t, rest := readTag(s)
	switch t.name {
	case "script", "style", "template", "svg", "iframe":
		if !t.closing && !t.empty {
			return skipTo(rest, t.name)
		}
	case "h1", "h2", "h3", "h4", "h5", "h6":
		if r.lineBreak(2); !t.closing {
			r.words(strings.Repeat("#", int(t.name[1]-'0')) + " ")
		}
	case "title", "p", "ul", "ol", "dl", "table", "blockquote", "hr", "section", "article", "main", "nav", "header", "footer":
		r.lineBreak(2)
	case "br", "div", "tr", "dt", "dd", "option", "summary", "figcaption", "caption":
		r.lineBreak(1)
	case "li":
		if r.lineBreak(1); !t.closing {
			r.words("- ")
		}
	case "td", "th":
		if !t.closing {
			r.words(" | ")
		}
	case "pre":
		r.lineBreak(1)
		r.out = append(r.out, "```\n"...)
		if r.pre++; t.closing {
			r.pre = max(0, r.pre-2)
		}
	case "code":
		if r.pre == 0 {
			r.words("`")
		}
	case "img":
		if t.alt != "" {
			r.words("[image: " + t.alt + "]")
		}
	case "a":
		r.anchor(t)
	}
	return rest
}

func (r *reader) anchor(t tag) {
	if r.link != "" {
		r.out, r.link = append(r.out, "]("+r.link+")"...), ""
	}
	if t.closing || r.pre > 0 || t.href == "" || t.href[0] == '#' {
		return
	}
	if to, err := r.base.Parse(strings.TrimSpace(t.href)); err == nil && (to.Scheme == "http" || to.Scheme == "https") {
		r.words("[")
		r.link = to.String()
	}
}

// skipTo returns s from the tag that closes an element.
func skipTo(s, name string) string {
	for {
		at := strings.Index(s, "</")
		if at < 0 {
			return ""
		}
		if after := s[at+2:]; len(after) >= len(name) && strings.EqualFold(after[:len(name)], name) {
			return s[at:]
		}
		s = s[at+2:]
	}
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
