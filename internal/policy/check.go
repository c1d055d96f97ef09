package policy

import (
	"encoding"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"cordon/internal/fault"
)

// checker reads each value of a file again through its type's UnmarshalText.
// The decoder skips that wherever TOML's own type fits, as a string fits a box's
// name, and would let a file say what no flag can.
type checker struct {
	unstable.Parser
	name string
}

// check is for a file that has been decoded into l.
func check(name string, data []byte, l *Layer) error {
	c := checker{name: name}
	c.Reset(data)
	top := reflect.ValueOf(l).Elem()
	for table := top; c.NextExpression(); {
		e := c.Expression()
		if e.Kind == unstable.KeyValue {
			if err := c.value(descend(table, e.Key()), e.Value()); err != nil {
				return err
			}
		} else if table = descend(top, e.Key()); table.Kind() == reflect.Slice {
			key := e.Key()
			key.Next()
			return fault.Usage("%s:%d: this key takes a list of strings, not of tables", name, c.Shape(key.Node().Raw).Start.Line)
		}
	}
	return c.Error()
}

// descend finds the field that a dotted key names. It returns the zero Value
// for what lies in a map, which its owner checks.
func descend(v reflect.Value, key unstable.Iterator) reflect.Value {
	for key.Next() {
		if v.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		var found reflect.Value
		for field, value := range v.Fields() {
			if strings.EqualFold(field.Tag.Get("toml"), string(key.Node().Data)) {
				found = value
			}
		}
		v = found
	}
	return v
}

func (c *checker) value(v reflect.Value, node *unstable.Node) error {
	if !v.IsValid() {
		return nil
	}
	if text, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		if err := text.UnmarshalText(node.Data); err != nil {
			return fault.Usage("%s:%d: %w", c.name, c.Shape(node.Raw).Start.Line, err)
		}
		return nil
	}
	children := node.Children()
	for i := 0; children.Next(); i++ {
		var err error
		switch child := children.Node(); {
		case node.Kind == unstable.InlineTable:
			err = c.value(descend(v, child.Key()), child.Value())
		case v.Kind() == reflect.Slice && i < v.Len():
			err = c.value(v.Index(i), child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
