package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/harness"
)

// State is what has become of an entry.
type State string

// The states.
const (
	InForce    State = "in force"
	Overridden State = "overridden" // by a later layer
	HeldBack   State = "held back"  // until the project's file is trusted
	Capped     State = "capped"     // by the machine's file
	Ceiling    State = "ceiling"    // the most that the machine's file lets others grant
)

// entry is one thing that a layer says: a single value, or one of a list or a map.
type entry struct {
	key    *Key
	name   string // in a map
	value  reflect.Value
	source string
	role   Role
	byFlag bool
	state  State
	widens bool // of a project's: it needs trust
	partly bool // of a rule that is held back or capped: it counts where it does not widen
}

func defaults(keys []Key) (entries []entry) {
	for i := range keys {
		if spelled := keys[i].Tag.Get("default"); spelled != "" {
			entries = append(entries, entry{key: &keys[i], value: keys[i].read(spelled), source: BuiltIn, state: InForce})
		}
	}
	return entries
}

// flatten lists what a layer says, with its paths made absolute.
func (p *Policy) flatten(keys []Key, l *Layer) (entries []entry) {
	top, dir := reflect.ValueOf(l).Elem(), cmp.Or(l.Dir, p.project)
	for i := range keys {
		key := &keys[i]
		add := func(n int, name string, v reflect.Value) {
			entries = append(entries, entry{
				key: key, name: name, value: p.anchor(dir, v), source: l.source(key, name, n), role: l.Role, byFlag: l.Dir != "", state: InForce,
			})
		}
		switch v := top.FieldByIndex(key.index); {
		case v.IsZero():
		case v.Kind() == reflect.Slice && v.Len() == 0 && l.Role == Machine && key.Class() == Grant:
			add(0, "", v) // a ceiling of nothing
		case v.Kind() == reflect.Slice:
			for n := range v.Len() {
				add(n, "", v.Index(n))
			}
		case v.Kind() == reflect.Map:
			names := v.MapKeys()
			slices.SortFunc(names, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
			for _, name := range names {
				add(0, name.String(), v.MapIndex(name))
			}
		default:
			add(0, "", v)
		}
	}
	return entries
}

// source says where the nth value of a key, or the one with a name, was given.
func (l *Layer) source(key *Key, name string, n int) string {
	if lines := l.lines[strings.TrimSuffix(key.Name+"."+strings.ToLower(name), ".")]; n < len(lines) {
		return l.Name + ":" + strconv.Itoa(lines[n])
	}
	if flag := key.Tag.Get("flag"); flag != "" && l.Name == "" {
		return "--" + flag
	}
	return cmp.Or(l.Name, "the command line")
}

func (p *Policy) anchor(dir string, v reflect.Value) reflect.Value {
	switch value := v.Interface().(type) {
	case Path:
		return reflect.ValueOf(p.absolute(dir, value))
	case Exposure:
		if value.Path != "" {
			value.Path = p.absolute(dir, value.Path)
		}
		return reflect.ValueOf(value)
	}
	return v
}

func (p *Policy) absolute(dir string, path Path) Path {
	switch name := string(path); {
	case name == "~" || strings.HasPrefix(name, "~/"):
		return Path(filepath.Join(p.home, name[1:]))
	case filepath.IsAbs(name):
		return Path(filepath.Clean(name))
	default:
		return Path(filepath.Join(dir, name))
	}
}

// assemble lays the entries that are in force over one another.
func assemble(entries []entry) (l Layer) {
	top := reflect.ValueOf(&l).Elem()
	for _, e := range entries {
		if e.state != InForce {
			continue
		}
		switch field := top.FieldByIndex(e.key.index); field.Kind() {
		case reflect.Slice:
			field.Set(reflect.Append(field, e.value))
		case reflect.Map:
			if field.IsNil() {
				field.Set(reflect.MakeMap(field.Type()))
			}
			if profile, ok := e.value.Interface().(harness.Profile); ok {
				l.Harness[e.name] = l.Harness[e.name].Extend(profile)
			} else {
				field.SetMapIndex(reflect.ValueOf(e.name).Convert(field.Type().Key()), e.value)
			}
		default:
			field.Set(e.value)
		}
	}
	return l
}

// spell writes the entry's value as a flag would take it.
func (e entry) spell() string {
	if e.name != "" {
		return e.name + " " + spell(e.value, "%q")
	}
	return spell(e.value, "%s")
}

// spell writes all of a value, with text in the given format.
func spell(v reflect.Value, format string) string {
	if v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		return spell(v.Elem(), format)
	}
	if !v.IsValid() {
		return ""
	}
	var parts []string
	switch _, spellsItself := v.Interface().(fmt.Stringer); {
	case spellsItself, v.Kind() == reflect.String:
		return fmt.Sprintf(format, v.Interface())
	case v.Kind() == reflect.Slice:
		for _, item := range v.Seq2() {
			parts = append(parts, spell(item, "%q"))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case v.Kind() == reflect.Map:
		for name, item := range v.Seq2() {
			parts = append(parts, spell(name, "%q")+" = "+spell(item, "%q"))
		}
		slices.Sort(parts)
	case v.Kind() == reflect.Struct:
		for field, item := range v.Fields() {
			if field.IsExported() && !item.IsZero() {
				parts = append(parts, cmp.Or(field.Tag.Get("toml"), field.Name)+" = "+spell(item, "%q"))
			}
		}
	default:
		return fmt.Sprint(v.Interface())
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// rule returns the entry as a row of the rule table, if it is one.
func (e entry) rule() (Rule, bool) {
	switch value := e.value.Interface().(type) {
	case Rule:
		return value, true
	case AllowRule:
		return Rule{Network, string(value), Allow}, e.key.Name == "network.allow"
	case DenyRule:
		return Rule{Network, string(value), Deny}, e.key.Name == "network.deny"
	}
	return Rule{}, false
}
