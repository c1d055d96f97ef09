package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

const (
	// minKnown is the length below which a value would turn up by chance.
	minKnown = 8
	// maxBasic bounds the Basic credentials that are kept whole, since the box
	// chooses their other half. The rest are caught by a value's base64 cores.
	maxBasic = 16
)

// A form is one way in which a value may be spelled, and what to put for it.
type form struct {
	text []byte
	with string
}

// forms is never changed in place, so readers need no lock.
type forms []form

func (fs forms) has(text string) bool {
	return slices.ContainsFunc(fs, func(f form) bool { return string(f.text) == text })
}

func (fs forms) with(text, with string) forms {
	if len(text) < minKnown || fs.has(text) {
		return fs
	}
	return append(slices.Clip(fs), form{[]byte(text), with})
}

// withValue adds value as it is, and as JSON, a URL, a header's name, a
// terminal and base64 would spell it.
func (fs forms) withValue(value, with string) forms {
	if len(value) < minKnown {
		return fs
	}
	fs = fs.with(value, with).with(strings.TrimSpace(value), with).with(strings.ToLower(value), with).
		with(url.QueryEscape(value), with).with(url.PathEscape(value), with).
		with(strings.ReplaceAll(strings.TrimSpace(value), "\n", "\r\n"), with)
	for _, escapeHTML := range []bool{false, true} {
		var quoted strings.Builder
		e := json.NewEncoder(&quoted)
		e.SetEscapeHTML(escapeHTML)
		_ = e.Encode(value) // a string always encodes
		inner := quoted.String()[1 : quoted.Len()-2]
		fs = fs.with(inner, with).with(strings.ReplaceAll(inner, "/", `\/`), with)
	}
	for offset := range 3 {
		core := base64Core(value, offset)
		fs = fs.with(core, with).with(strings.NewReplacer("+", "-", "/", "_").Replace(core), with)
	}
	return fs
}

// base64Core returns the characters that value alone decides, in the base64 of
// a text where offset bytes (modulo 3) come before it.
func base64Core(value string, offset int) string {
	encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), value...))
	return encoded[(offset*8+5)/6 : (offset+len(value))*8/6]
}

// A span is a part of a text, and what to put for it.
type span struct {
	start, end int
	with       string
}

// find returns where the forms occur in text, in order.
func (fs forms) find(text []byte) []span { return merge(fs.appendSpans(nil, text)) }

func (fs forms) appendSpans(spans []span, text []byte) []span {
	for _, f := range fs {
		first := len(spans)
		for from := 0; ; from++ {
			i := bytes.Index(text[from:], f.text)
			if i < 0 {
				break
			}
			from += i
			if last := len(spans) - 1; last >= first && from < spans[last].end {
				spans[last].end = from + len(f.text)
			} else {
				spans = append(spans, span{from, from + len(f.text), f.with})
			}
		}
	}
	return spans
}

// merge sorts spans and joins those that overlap, so that no part of either is
// left. The one that starts first, or else the longer, says what is put.
func merge(spans []span) []span {
	slices.SortStableFunc(spans, func(a, b span) int {
		if a.start != b.start {
			return a.start - b.start
		}
		return b.end - a.end
	})
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.start < merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// unfinished returns where the longest tail of text starts that more text
// might turn into a form, or len(text).
//
// A box can see whether a tail is held back. If that depended on all of the
// tail, a host that echoes would let it guess a value byte by byte. So a tail
// counts if it starts as a form does and its line has not ended.
func (fs forms) unfinished(text []byte) int {
	const compared = 3
	start := len(text)
	for _, f := range fs {
		for i := max(0, len(text)-len(f.text)+1); i < start; i++ {
			tail := text[i:]
			if tail[0] != f.text[0] || !bytes.HasPrefix(f.text, tail[:min(compared, len(tail))]) {
				continue
			}
			isWhole := func(other form) bool { return bytes.HasPrefix(tail, other.text) }
			if bytes.HasPrefix(f.text, tail) || bytes.IndexByte(tail, '\n') < 0 && !slices.ContainsFunc(fs, isWhole) {
				start = i
			}
		}
	}
	return start
}

// replace appends text to dst, with each span replaced.
func replace(dst, text []byte, spans []span) []byte {
	from := 0
	for _, s := range spans {
		dst = append(append(dst, text[from:s.start]...), s.with...)
		from = s.end
	}
	return append(dst, text[from:]...)
}

// knowledge is what a vault knows at one moment.
type knowledge struct {
	scrub  forms // bound values, which become their placeholders
	redact forms // those and the exposed ones
	basics int
}

func (v *Vault) update(change func(*knowledge)) {
	v.learning.Lock()
	defer v.learning.Unlock()
	k := *v.known.Load()
	change(&k)
	v.known.Store(&k)
}

// Know has a value redacted that the vault does not inject.
func (v *Vault) Know(value string) {
	v.update(func(k *knowledge) { k.redact = k.redact.withValue(value, redacted) })
}

// KnowLines is Know for a value of which no line is to show either, as a search
// or a pager would show it alone. That holds for its first 256 lines.
func (v *Vault) KnowLines(value string) {
	const most = 256
	lines := strings.Split(value, "\n")
	v.update(func(k *knowledge) {
		k.redact = k.redact.withValue(value, redacted)
		for _, line := range lines[:min(len(lines), most)] {
			k.redact = k.redact.with(strings.TrimSpace(line), redacted)
		}
	})
}

func (v *Vault) learn(value, placeholder string) {
	if len(value) >= minKnown && !v.known.Load().scrub.has(value) {
		v.update(func(k *knowledge) {
			k.scrub, k.redact = k.scrub.withValue(value, placeholder), k.redact.withValue(value, redacted)
		})
	}
}

// learnBasic has an echo of Basic credentials read as those that the box sent.
func (v *Vault) learnBasic(sent, original string) {
	v.update(func(k *knowledge) {
		if k.basics < maxBasic && !k.scrub.has(sent) {
			k.scrub, k.redact = k.scrub.with(sent, original), k.redact.with(sent, redacted)
			k.basics++
		}
	})
}
