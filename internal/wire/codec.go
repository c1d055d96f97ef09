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

// copyUpTo is the length beyond which bytes are sent from where they lie. To
// touch new memory for a copy of the host's certificates takes half a millisecond.
const copyUpTo = 16 << 10

// encoder gathers an encoding in parts.
type encoder struct {
	parts [][]byte
	last  []byte
}

// encode returns the parts of v's encoding, of which the first begins with b.
func encode(b []byte, v reflect.Value) [][]byte {
	e := encoder{last: b}
	e.encode(v)
	return append(e.parts, e.last)
}

func (e *encoder) number(n int64) { e.last = binary.AppendVarint(e.last, n) }

func (e *encoder) flag(set bool) {
	if set {
		e.number(1)
	} else {
		e.number(0)
	}
}

func (e *encoder) bytes(b []byte) {
	if e.number(int64(len(b))); len(b) > copyUpTo {
		e.parts, e.last = append(e.parts, e.last, b), nil
	} else {
		e.last = append(e.last, b...)
	}
}

func (e *encoder) encode(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		e.flag(v.Bool())
	case reflect.Int, reflect.Int64:
		e.number(v.Int())
	case reflect.String:
		e.number(int64(v.Len()))
		e.last = append(e.last, v.String()...)
	case reflect.Pointer:
		if e.flag(!v.IsNil()); !v.IsNil() {
			e.encode(v.Elem())
		}
	case reflect.Slice:
		if isBytes(v) {
			e.bytes(v.Bytes())
			return
		}
		e.number(int64(v.Len()))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			e.encode(v.Index(i))
		}
	default:
		for i := range v.NumField() {
			e.encode(v.Field(i))
		}
	}
}

func isBytes(slice reflect.Value) bool { return slice.Type().Elem().Kind() == reflect.Uint8 }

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

// bytes returns a part of the frame, and not a copy.
func (d *decoder) bytes() (b []byte) {
	if n := d.count(maxFrame); n > 0 {
		b, d.rest = d.rest[:n:n], d.rest[n:]
	}
	return b
}

func (d *decoder) decode(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(d.number() != 0)
	case reflect.Int, reflect.Int64:
		v.SetInt(d.number())
	case reflect.String:
		v.SetString(string(d.bytes()))
	case reflect.Pointer:
		if d.number() != 0 {
			v.Set(reflect.New(v.Type().Elem()))
			d.decode(v.Elem())
		}
	case reflect.Slice:
		if isBytes(v) {
			v.SetBytes(d.bytes())
			return
		}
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
