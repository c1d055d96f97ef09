package wire

import (
	"encoding/binary"
	"errors"
	"reflect"
)

// The encoding is a value's fields in order: numbers as varints, and strings,
// slices and pointers after a count. JSON would rewrite a path or an argument
// that is not UTF-8, and gob costs more start-up time than a run can spare.

var errMalformed = errors.New("malformed message")

// maxItems bounds a slice, so that a short frame cannot demand much memory.
const maxItems = 1 << 18

func encode(b []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Bool:
		return appendFlag(b, v.Bool())
	case reflect.Int, reflect.Int64:
		return binary.AppendVarint(b, v.Int())
	case reflect.String:
		return append(binary.AppendVarint(b, int64(v.Len())), v.String()...)
	case reflect.Pointer:
		if b = appendFlag(b, !v.IsNil()); !v.IsNil() {
			b = encode(b, v.Elem())
		}
	case reflect.Slice:
		b = binary.AppendVarint(b, int64(v.Len()))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			b = encode(b, v.Index(i))
		}
	default:
		for i := range v.NumField() {
			b = encode(b, v.Field(i))
		}
	}
	return b
}

func appendFlag(b []byte, set bool) []byte {
	if set {
		return binary.AppendVarint(b, 1)
	}
	return binary.AppendVarint(b, 0)
}

type decoder struct {
	rest []byte
	bad  bool
}

func decodeMessage[M any](b []byte) (M, error) {
	var m M
	d := decoder{rest: b}
	d.decode(reflect.ValueOf(&m).Elem())
	if d.bad || len(d.rest) > 0 {
		return *new(M), errMalformed
	}
	return m, nil
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 {
		d.bad = true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// count reads a number of things that each take a byte or more.
func (d *decoder) count(limit int) int {
	n := d.number()
	if n < 0 || n > int64(min(limit, len(d.rest))) {
		d.bad = true
		return 0
	}
	return int(n)
}

func (d *decoder) decode(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(d.number() != 0)
	case reflect.Int, reflect.Int64:
		v.SetInt(d.number())
	case reflect.String:
		n := d.count(maxFrame)
		v.SetString(string(d.rest[:n]))
		d.rest = d.rest[n:]
	case reflect.Pointer:
		if d.number() != 0 {
			v.Set(reflect.New(v.Type().Elem()))
			d.decode(v.Elem())
		}
	case reflect.Slice:
		if n := d.count(maxItems); n > 0 {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		fallthrough
	case reflect.Array:
		for i := 0; i < v.Len() && !d.bad; i++ {
			d.decode(v.Index(i))
		}
	default:
		for i := range v.NumField() {
			d.decode(v.Field(i))
		}
	}
}
