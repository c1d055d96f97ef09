package provider

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
)

const (
	maxEvent  = 8 << 20
	maxStream = 256 << 20
)

// eventReader reads server-sent events, as the HTML standard defines them.
type eventReader struct {
	lines   *bufio.Scanner
	total   int
	afterCR bool // a line feed that comes next belongs to the last line's end
	scanned int  // how much of the unfinished line holds no end
}

func newEventReader(r io.Reader) *eventReader {
	e := &eventReader{lines: bufio.NewScanner(r)}
	e.lines.Buffer(nil, maxEvent)
	e.lines.Split(e.split)
	return e
}

// split ends a line at CR, LF or CRLF. A last line without an end is dropped.
func (e *eventReader) split(data []byte, _ bool) (advance int, line []byte, err error) {
	if e.afterCR && len(data) > 0 && data[0] == '\n' {
		advance = 1
	}
	from := max(advance, e.scanned)
	end := bytes.IndexAny(data[from:], "\r\n")
	if end < 0 {
		e.scanned = len(data)
		return 0, nil, nil
	}
	end += from
	e.scanned, e.afterCR = 0, data[end] == '\r'
	return end + 1, data[advance:end], nil
}

// next returns the next event that has data. At the end of the stream its error
// is io.ErrUnexpectedEOF, since a turn says itself when it is over.
func (e *eventReader) next() (name string, data []byte, err error) {
	for e.lines.Scan() {
		line := e.lines.Bytes()
		if e.total == 0 {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		if e.total += len(line) + 1; e.total > maxStream {
			return "", nil, malformed("the stream is longer than %d MiB", maxStream>>20)
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); {
		case len(line) == 0 && len(bytes.TrimSpace(data)) > 0:
			return name, data[:len(data)-1], nil
		case len(line) == 0:
			name, data = "", nil
		case string(field) == "event":
			name = string(value)
		case string(field) == "error": // llama.cpp's way
			name = "error"
			fallthrough
		case string(field) == "data":
			if data = append(append(data, value...), '\n'); len(data) > maxEvent {
				return "", nil, errLongEvent()
			}
		}
	}
	if errors.Is(e.lines.Err(), bufio.ErrTooLong) {
		return "", nil, errLongEvent()
	}
	return "", nil, cmp.Or(e.lines.Err(), io.ErrUnexpectedEOF)
}

func errLongEvent() error { return malformed("an event is longer than %d MiB", maxEvent>>20) }
