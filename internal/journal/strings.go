package journal

import (
	"encoding/hex"
	"fmt"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// quoteBytes makes s valid UTF-8 without loss: a stray byte, or a NUL, becomes
// a NUL and two hex digits. No argument or path holds a NUL, so every one that
// is UTF-8 stays as it is.
func quoteBytes(s string) string {
	if utf8.ValidString(s) && !strings.Contains(s, "\x00") {
		return s
	}
	var b []byte
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == 0 || r == utf8.RuneError && size == 1 {
			b = hex.AppendEncode(append(b, 0), []byte{s[0]})
		} else {
			b = append(b, s[:size]...)
		}
		s = s[size:]
	}
	return string(b)
}

func unquoteBytes(s string) string {
	if !strings.Contains(s, "\x00") {
		return s
	}
	var b []byte
	for i := 0; i < len(s); i++ {
		if s[i] == 0 && i+2 < len(s) {
			if more, err := hex.AppendDecode(b, []byte(s[i+1:i+3])); err == nil {
				b, i = more, i+2
				continue
			}
		}
		b = append(b, s[i])
	}
	return string(b)
}

// mapStrings returns a copy of e with f applied to every string in it.
func mapStrings(e Event, f func(string) string) Event {
	return mapValue(reflect.ValueOf(e), f).Interface().(Event)
}

func mapValue(v reflect.Value, f func(string) string) reflect.Value {
	out := reflect.New(v.Type()).Elem()
	switch kind := v.Kind(); {
	case kind == reflect.String:
		out.SetString(f(v.String()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			out.Field(i).Set(mapValue(v.Field(i), f))
		}
	case kind == reflect.Slice && !v.IsNil():
		out.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			out.Index(i).Set(mapValue(v.Index(i), f))
		}
	case kind == reflect.Map && !v.IsNil():
		out.Set(reflect.MakeMap(v.Type()))
		for key, value := range v.Seq2() {
			out.SetMapIndex(mapValue(key, f), mapValue(value, f))
		}
	default:
		return v
	}
	return out
}

// AppendInert appends one line of JSON to dst with the same meaning, but with
// nothing left in it that a terminal would act on. encoding/json lets C1
// controls and bidirectional marks through.
func AppendInert(dst, line []byte) []byte {
	for len(line) > 0 {
		r, size := utf8.DecodeRune(line)
		switch {
		case r < ' ': // valid JSON has these only as white space
			dst = append(dst, ' ')
		case unicode.IsGraphic(r):
			dst = utf8.AppendRune(dst, r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				dst = fmt.Appendf(dst, `\u%04x`, unit)
			}
		}
		line = line[size:]
	}
	return dst
}
