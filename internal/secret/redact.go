package secret

import (
	"bytes"
	"io"

	"cordon/internal/wire"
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
	if len(s) < minKnown || wire.RedactionOff {
		return s
	}
	text := []byte(s)
	spans, _ := appendShapes(v.known.Load().redact.appendSpans(nil, text), text, 0)
	return replaceString(s, merge(spans))
}

// Redacting is Redact for a stream. It holds back an unfinished line or
// private key. Close writes that, and does not close w.
func (v *Vault) Redacting(w io.Writer) io.WriteCloser {
	return &filter{w: w, scan: func(text []byte) ([]span, int) {
		known := v.known.Load().redact
		open, line := known.unfinished(text), bytes.LastIndexByte(text, '\n')+1
		limit := min(open, max(line, len(text)-maxShape))
		spans, resume := appendShapes(known.appendSpans(nil, text), text, limit)
		// Not even one endless word is held without bound.
		return merge(spans), max(resume, limit-maxShape)
	}}
}
