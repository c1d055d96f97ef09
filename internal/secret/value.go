package secret

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

const maxValue = 64 << 10

var errTooLong = errors.New("the value is over 64 KiB long")

// ReadValue reads a value as people and programs hand one over. A single line
// of text loses its byte order mark and, if it has a line end, the white space
// around it, and is turned from UTF-16 into UTF-8. Anything else is a file, and
// is kept byte for byte.
func ReadValue(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxValue+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxValue {
		return "", errTooLong
	}
	line := bytes.TrimPrefix(fromUTF16(data), []byte("\ufeff"))
	if bytes.ContainsAny(line, "\r\n") {
		line = bytes.Trim(line, " \t\r\n")
	}
	if len(line) == 0 {
		return "", errors.New("the value is empty")
	}
	// Invalid UTF-8 with no control characters is text in an older encoding.
	if bytes.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' }) {
		return string(data), nil
	}
	return string(line), nil
}

// fromUTF16 converts text that starts with a UTF-16 byte order mark.
func fromUTF16(data []byte) []byte {
	little := bytes.HasPrefix(data, []byte{0xff, 0xfe})
	if len(data)%2 != 0 || !little && !bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		return data
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		high, low := data[2*i], data[2*i+1]
		if little {
			high, low = low, high
		}
		units[i] = uint16(high)<<8 | uint16(low)
	}
	var text []byte
	for _, r := range utf16.Decode(units) {
		if r == utf8.RuneError {
			return data
		}
		text = utf8.AppendRune(text, r)
	}
	return text
}
