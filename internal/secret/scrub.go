package secret

import "io"

// ScrubString turns the bound values in s back into their placeholders.
func (v *Vault) ScrubString(s string) string {
	return replaceString(s, v.known.Load().scrub.find([]byte(s)))
}

// Scrub is ScrubString for a stream. It holds back only a tail that could
// begin a value. Close writes that tail, and does not close w.
func (v *Vault) Scrub(w io.Writer) io.WriteCloser {
	return &filter{w: w, scan: func(text []byte) ([]span, int) {
		known := v.known.Load().scrub
		return known.find(text), known.unfinished(text)
	}}
}

func replaceString(s string, spans []span) string {
	if len(spans) == 0 {
		return s
	}
	return string(replace(nil, []byte(s), spans))
}

// filter replaces spans in a stream, wherever the writes divide it.
type filter struct {
	w io.Writer
	// scan returns the spans of text, and the offset from which more text
	// could start a new span or lengthen one.
	scan func(text []byte) (spans []span, open int)
	held []byte
	// covered bytes at the start of held belong to a span whose replacement
	// has been written. They are kept because another span may overlap it.
	covered int
}

func (f *filter) Write(p []byte) (int, error) {
	text := p
	if len(f.held) > 0 {
		text = append(f.held, p...)
	}
	spans, open := f.scan(text)
	if err := f.emit(text, spans, open); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *filter) Close() error {
	spans, _ := f.scan(f.held)
	return f.emit(f.held, spans, len(f.held))
}

// emit writes text up to open, and holds the rest.
func (f *filter) emit(text []byte, spans []span, open int) (err error) {
	if f.covered > 0 {
		spans = merge(append(spans, span{end: f.covered}))
		spans[0].with = ""
	}
	for len(spans) > 0 && spans[len(spans)-1].start >= open {
		spans = spans[:len(spans)-1]
	}
	out := text[:open]
	if len(spans) > 0 {
		end := spans[len(spans)-1].end
		out, f.covered = replace(nil, text[:max(open, end)], spans), max(0, end-open)
	}
	if len(out) > 0 {
		_, err = f.w.Write(out)
	}
	// A fresh copy, so that an idle stream does not keep a whole write's memory.
	f.held = append([]byte(nil), text[open:]...)
	return err
}
