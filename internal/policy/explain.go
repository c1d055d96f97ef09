package policy

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Line is one thing that a layer says, and what has become of it.
type Line struct {
	Key, Value, Source string
	State              State
	// OfProject marks a line of the project's file, and Widens one of those
	// that needs trust.
	OfProject, Widens bool
}

// Explain lists what each layer says, key by key. It leaves out the operator's
// values of variables, which may be keys.
func (p *Policy) Explain() (lines []Line) {
	for _, key := range Declared() {
		first, last := len(lines), -1
		for _, e := range p.entries {
			if e.key.Name != key.Name {
				continue
			}
			l := Line{key.Name, e.spell(), e.source, e.state, e.role == Trusted || e.role == Untrusted, e.widens}
			if !l.OfProject {
				l.Value = e.spellDiscreetly()
			}
			if !key.many() && e.state == InForce {
				if last >= 0 {
					lines[last].State = Overridden
				}
				last = len(lines)
			}
			lines = append(lines, l)
		}
		if assumed := key.Tag.Get("assumed"); assumed != "" && last < 0 {
			lines = slices.Insert(lines, first, Line{Key: key.Name, Value: assumed, Source: BuiltIn, State: InForce})
		}
		if key.Class() == Rules {
			for _, r := range p.rules {
				if r.source == BuiltIn {
					lines = append(lines, Line{Key: key.Name, Value: r.String(), Source: BuiltIn, State: InForce})
				}
			}
		}
	}
	return lines
}

// spellDiscreetly is spell without the values of variables.
func (e entry) spellDiscreetly() string {
	if v, ok := e.value.Interface().(Variable); ok && v.Name() != string(v) {
		return v.Name() + "=..."
	} else if e.key.Name == "harness" {
		return e.name
	}
	if table := reflect.Indirect(e.value); table.Kind() == reflect.Struct {
		e.value = reflect.New(table.Type()).Elem()
		e.value.Set(table)
		for field, value := range e.value.Fields() {
			if field.Type == reflect.TypeFor[[]Assignment]() {
				var names []Assignment
				for _, a := range value.Interface().([]Assignment) {
					names = append(names, Assignment(Variable(a).Name()+"=..."))
				}
				value.Set(reflect.ValueOf(names))
			}
		}
	}
	return e.spell()
}

// Notices says what was asked for and is not in force: one line for the
// project's file, and one for the machine's.
func (p *Policy) Notices() (lines []string) {
	if keys := p.keysIn(HeldBack); keys != "" {
		lines = append(lines, fmt.Sprintf("%s is not trusted, so what it widens is held back (%s); `cordon trust` shows it", ProjectFile, keys))
	}
	if keys := p.keysIn(Capped); keys != "" {
		lines = append(lines, fmt.Sprintf("%s caps %s; `cordon policy explain` shows how", p.MachineFile, keys))
	}
	return lines
}

func (p *Policy) keysIn(state State) string {
	var names []string
	for _, e := range p.entries {
		if e.state == state && !slices.Contains(names, e.key.Name) {
			names = append(names, e.key.Name)
		}
	}
	return strings.Join(names, ", ")
}
