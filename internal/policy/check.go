package policy

import (
	"bytes"
	"encoding"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"cordon/internal/fault"
)

// checker reads each value of a file again through its type's UnmarshalText.
// The decoder skips that wherever TOML's own type fits, as a string fits a box's
// name, and would let a file say what no flag can. It also notes each value's line.
type checker struct {
	unstable.Parser
	layer        *Layer
	given        map[any]bool // pointers to the fields that have a value
	offset, line int          // how far lines have been counted
}

// place is a field of a layer, with its dotted name. The value is zero for what
// lies in a map of other than pointers, which its owner checks.
type place struct {
	reflect.Value
	name string
}

// check is for a file that has been decoded into l.
func check(data []byte, l *Layer) error {
	c := checker{layer: l, line: 1, given: map[any]bool{}}
	c.Reset(data)
	l.lines = map[string][]int{}
	top := place{Value: reflect.ValueOf(l).Elem()}
	for table := top; c.NextExpression(); {
		e := c.Expression()
		var err error
		if e.Kind == unstable.KeyValue {
			err = c.assign(table, e)
		} else if table = c.descend(top, e.Key()); table.Kind() == reflect.Slice {
			table, err = c.nextTable(table, e.Kind)
		}
		if err != nil {
			return err
		}
	}
	for i, rule := range l.Rules {
		if _, err := rule.compile(""); err != nil {
			return fault.Usage("%s: %w", l.source(&Key{Name: "rule"}, "", i), err)
		}
	}
	if err := c.Error(); err != nil {
		return err
	}
	if err := l.checkAudit(); err != nil {
		return err
	}
	return l.checkEnvironment()
}

// reach counts the lines up to a node. Nodes come in the order of the file.
func (c *checker) reach(node *unstable.Node) {
	if to := int(node.Raw.Offset); to > c.offset {
		c.line += bytes.Count(c.Data()[c.offset:to], []byte("\n"))
		c.offset = to
	}
}

func (c *checker) note(name string) { c.layer.lines[name] = append(c.layer.lines[name], c.line) }

func (c *checker) fail(format string, args ...any) error {
	return fault.Usage("%s:%d: "+format, append([]any{c.layer.Name, c.line}, args...)...)
}

// nextTable enters the element of a list that a [[header]] begins.
func (c *checker) nextTable(list place, kind unstable.Kind) (place, error) {
	if element := list.Type().Elem(); element.Kind() != reflect.Struct || isText(element) {
		return list, c.fail("this key takes a list of strings, not of tables")
	}
	n := len(c.layer.lines[list.name])
	if kind != unstable.ArrayTable || n >= list.Len() {
		return list, c.fail("each of these tables starts with [[%s]], spelled the same way", list.name)
	}
	c.note(list.name)
	return place{list.Index(n), list.name}, nil
}

// descend finds the field that a dotted key names.
func (c *checker) descend(at place, key unstable.Iterator) place {
	for key.Next() {
		c.reach(key.Node())
		part := string(key.Node().Data)
		next := place{name: strings.TrimPrefix(at.name+"."+strings.ToLower(part), ".")}
		switch at.Kind() {
		case reflect.Map:
			c.note(next.name)
			if item := at.MapIndex(reflect.ValueOf(part)); item.Kind() == reflect.Pointer {
				next.Value = item.Elem()
			}
		case reflect.Struct:
			for field, value := range at.Fields() {
				if strings.EqualFold(field.Tag.Get("toml"), part) {
					next.Value = value
				}
			}
		}
		at = next
	}
	return at
}

// assign checks a key and its value. The decoder ignores letter case, and would
// let DENY replace deny without a word.
func (c *checker) assign(table place, pair *unstable.Node) error {
	at := c.descend(table, pair.Key())
	if at.IsValid() && at.Kind() != reflect.Struct {
		field := at.Addr().Interface()
		if c.given[field] {
			return c.fail("%s is given twice", at.name)
		}
		c.given[field] = true
	}
	return c.value(at, pair.Value())
}

func (c *checker) value(at place, node *unstable.Node) error {
	if !at.IsValid() {
		return nil
	}
	c.reach(node)
	if node.Kind != unstable.Array || !node.Child().Valid() {
		c.note(at.name)
	}
	if text, ok := at.Addr().Interface().(encoding.TextUnmarshaler); ok {
		if err := text.UnmarshalText(node.Data); err != nil {
			return c.fail("%w", err)
		}
		return nil
	}
	children := node.Children()
	for i := 0; children.Next(); i++ {
		var err error
		switch child := children.Node(); {
		case node.Kind == unstable.InlineTable:
			err = c.assign(at, child)
		case at.Kind() == reflect.Slice && i < at.Len():
			err = c.value(place{at.Index(i), at.name}, child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
