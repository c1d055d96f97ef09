package text

import (
	"bytes"
	"unicode/utf16"
)

// UTF8 drops a byte-order mark, and decodes the UTF-16 that some Windows
// tools write.
func UTF8(data []byte) []byte {
	high := 0
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		high = 1
	case !bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return bytes.TrimPrefix(data, []byte{0xef, 0xbb, 0xbf})
	}
	var units []uint16
	for i := 2; i+1 < len(data); i += 2 {
		units = append(units, uint16(data[i+high])<<8|uint16(data[i+1-high]))
	}
	return []byte(string(utf16.Decode(units)))
}
