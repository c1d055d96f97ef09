package secret

import (
	"bytes"
	"io"
)

const (
	redacted = "[redacted]"
	// maxShape is the longest token or key that a stream is sure to show whole
	// to the shapes.
	maxShape = 16 << 10
)

// Redact replaces known values, and text that has the shape of a credential.
// It guards against accident only: whoever holds a value can disguise it.
func (v *Vault) Redact(s string) string {
	if len(s) < minKnown {
		return s
	}
	text := []byte(s)
	spans, _ := appendShapes(v.known.Load().redact.appendSpans(nil, text), text)
	return replaceString(s, merge(spans))
}

// Redacting is Redact for a stream. It holds back an unfinished line or
// private key. Close writes that, and does not close w.
func (v *Vault) Redacting(w io.Writer) io.WriteCloser {
	return &filter{w: w, scan: func(text []byte) ([]span, int) {
		known := v.known.Load().redact
		spans, open := appendShapes(known.appendSpans(nil, text), text)
		open = min(open, known.unfinished(text))
		// A shape depends on what comes before it on its line.
		line := bytes.LastIndexByte(text[:open], '\n') + 1
		return merge(spans), min(max(line, len(text)-maxShape), known.unfinished(text))
	}}
}
