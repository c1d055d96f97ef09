package policy

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Class says which values of a key are the tighter, and so what an untrusted
// project may do with it and how the machine's file caps it.
type Class string

// The classes. A key that names none of them is treated as a Choice.
const (
	// Grant is a list whose entries give a box more, or a switch that does when on.
	Grant Class = "grant"
	// Restrict is a list whose entries only take away, or a switch that does when on.
	Restrict Class = "restrict"
	// Most is a number that is tighter when lower. Unset, it is without limit.
	Most Class = "most"
	// Least is a number that is tighter when higher.
	Least Class = "least"
	// Scale is a word whose type has a strictness method.
	Scale Class = "scale"
	// Choice has no tighter value: any change needs trust, and the machine's is final.
	Choice Class = "choice"
	// Operator is a Choice that a project's file may not hold, trusted or not.
	Operator Class = "operator"
	// Named is a map whose entries do nothing until the user names one, and then
	// nothing that the user's own command could not. To replace one needs trust.
	Named Class = "named"
	// Rules is the rule table, whose rows are judged one by one.
	Rules Class = "rules"
)

// Key is a key of the configuration, as the tags of its field declare it:
//
//	toml     its name
//	class    its Class
//	doc      a sentence for the JSON Schema and the reference
//	unset    the default in words, for the reference, where no value says it all
//	see      the pages under docs/ that say more, for the reference
//	flag     the flag that sets it, without dashes
//	default  the built-in value
//	assumed  the value that is in effect although the field stays zero
//	with     a key whose cap in the machine's file would be void if this one had none
//	digest   "-" if it has no bearing on what a run may do, and stays out of Settings
//
// A value of type Path is made absolute. Lists add up across layers, maps do by
// name, and otherwise the later layer wins. A switch is a *bool.
type Key struct {
	Name string // "table.key"; at the top, the key alone
	Type reflect.Type
	Tag  reflect.StructTag

	index []int // in a Layer
}

var declared struct {
	sync.Once
	keys []Key
}

// Declared lists every key, in the order of Layer's fields. The list is shared.
func Declared() []Key {
	declared.Do(func() { declared.keys = slices.Clip(declare(make([]Key, 0, 64), "", nil, reflect.TypeFor[Layer]())) })
	return declared.keys
}

func declare(keys []Key, prefix string, index []int, t reflect.Type) []Key {
	for field := range t.Fields() {
		name := field.Tag.Get("toml")
		if !field.IsExported() || name == "-" {
			continue
		}
		key := Key{prefix + cmp.Or(name, field.Name), field.Type, field.Tag, slices.Concat(index, field.Index)}
		if field.Type.Kind() == reflect.Struct && !isText(field.Type) {
			keys = declare(keys, key.Name+".", key.index, field.Type)
		} else {
			keys = append(keys, key)
		}
	}
	return keys
}

func isText(t reflect.Type) bool {
	_, ok := reflect.New(t).Interface().(encoding.TextUnmarshaler)
	return ok
}

// Keys lists the names of the keys.
func Keys() (names []string) {
	for _, key := range Declared() {
		names = append(names, key.Name)
	}
	return names
}

// Class returns the key's class.
func (k Key) Class() Class { return cmp.Or(Class(k.Tag.Get("class")), Choice) }

// Doc describes the key in a sentence or two.
func (k Key) Doc() string { return k.Tag.Get("doc") }

// Default spells the value that is in effect when no layer sets the key, if there is one.
func (k Key) Default() string { return cmp.Or(k.Tag.Get("default"), k.Tag.Get("assumed")) }

// many reports whether the key's entries add up across layers.
func (k Key) many() bool { return k.Type.Kind() == reflect.Slice || k.Type.Kind() == reflect.Map }

// read makes a value of the key's type from a tag's text.
func (k Key) read(spelled string) reflect.Value {
	v := reflect.New(k.Type).Elem()
	target := v.Addr()
	if k.Type.Kind() == reflect.Pointer {
		v.Set(reflect.New(k.Type.Elem()))
		target = v
	}
	var err error
	if text, ok := target.Interface().(encoding.TextUnmarshaler); ok {
		err = text.UnmarshalText([]byte(spelled))
	} else {
		_, err = fmt.Sscan(spelled, target.Interface())
	}
	if err != nil {
		panic(fmt.Sprintf("the default of %s: %v", k.Name, err))
	}
	return v
}

// orDefault returns v, or what is in effect if v is the zero value of an unset key.
func (k Key) orDefault(v reflect.Value) reflect.Value {
	switch {
	case !v.IsZero():
	case k.Default() != "":
		return k.read(k.Default())
	case k.Type.Kind() == reflect.Pointer:
		return reflect.New(k.Type.Elem())
	}
	return v
}

// withDefaults gives each unset key of a table its built-in value.
func (l Layer) withDefaults(table string) Layer {
	for _, key := range Declared() {
		if strings.HasPrefix(key.Name, table+".") {
			field := reflect.ValueOf(&l).Elem().FieldByIndex(key.index)
			field.Set(key.orDefault(field))
		}
	}
	return l
}

// same reports whether two single values have the same effect.
func (k Key) same(a, b reflect.Value) bool {
	return reflect.DeepEqual(k.orDefault(a).Interface(), k.orDefault(b).Interface())
}

// noWider reports whether the single value a is provably as tight as b.
func (k Key) noWider(a, b reflect.Value) bool {
	if k.same(a, b) {
		return true
	}
	a, b = reflect.Indirect(k.orDefault(a)), reflect.Indirect(k.orDefault(b))
	switch k.Class() {
	case Grant:
		return !a.Bool()
	case Restrict:
		return a.Bool()
	case Most:
		return number(a) > 0 && (b.IsZero() || number(a) < number(b))
	case Least:
		return number(a) > number(b)
	case Scale:
		return a.Interface().(scale).strictness() > b.Interface().(scale).strictness()
	}
	return false
}

type scale interface{ strictness() int }

func number(v reflect.Value) float64 { return v.Convert(reflect.TypeFor[float64]()).Float() }
