package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"cordon/internal/provider"
)

// Tool is something that a model can call.
type Tool struct {
	definition provider.Tool
	readOnly   bool
	// literal says that {{secret:NAME}} stays as it is: the text outlasts the placeholder.
	literal bool
	// placeholder is set for a tool that runs in another box, which has other secrets.
	placeholder func(name string) (string, bool)
	// subject checks the arguments, and says what a rule is matched against.
	subject func(s *Set, args []byte) (string, error)
	run     func(ctx context.Context, s *Set, args []byte) (string, error)
}

// New makes a tool whose arguments are the struct A. A field's json tag names
// it and, with omitempty, makes it optional; doc describes it; enum lists its
// values. subject, which may be nil, is what rules are matched against. If run
// fails, the model is shown its text and then its error.
func New[A any](name, description string, subject func(A) string, run func(context.Context, A) (string, error)) Tool {
	about := func(_ *Set, a A) (string, error) {
		if subject == nil {
			return "", nil
		}
		return subject(a), nil
	}
	t := define(name, description, about, func(_ *Set, ctx context.Context, a A) (string, error) { return run(ctx, a) })
	t.literal = true
	return t
}

func define[A any](name, description string, subject func(*Set, A) (string, error), run func(*Set, context.Context, A) (string, error)) Tool {
	shape := schemaOf(reflect.TypeFor[A]())
	encoded, _ := json.Marshal(shape) // it holds only text
	decode := func(args []byte) (a A, err error) {
		if err := shape.check("", args); err != nil {
			return a, err
		}
		return a, json.Unmarshal(args, &a)
	}
	return Tool{
		definition: provider.Tool{Name: name, Description: description, Schema: encoded},
		subject: func(s *Set, args []byte) (string, error) {
			a, err := decode(args)
			if err != nil {
				return "", err
			}
			return subject(s, a)
		},
		run: func(ctx context.Context, s *Set, args []byte) (string, error) {
			a, err := decode(args)
			if err != nil {
				return "", err
			}
			return run(s, ctx, a)
		},
	}
}

// reading marks a tool whose calls change nothing.
func (t Tool) reading() Tool {
	t.readOnly = true
	return t
}

// schema is as much of JSON Schema as arguments need.
type schema struct {
	Type        string             `json:"type"`
	Description string             `json:"description,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitzero"`
	Required    []string           `json:"required,omitempty"`
	Others      *bool              `json:"additionalProperties,omitempty"`
}

func schemaOf(t reflect.Type) *schema {
	switch t.Kind() {
	case reflect.String:
		return &schema{Type: "string"}
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.Int, reflect.Int64:
		return &schema{Type: "integer"}
	case reflect.Float64:
		return &schema{Type: "number"}
	case reflect.Slice:
		return &schema{Type: "array", Items: schemaOf(t.Elem())}
	}
	s := &schema{Type: "object", Properties: map[string]*schema{}, Others: new(false)}
	for field := range t.Fields() {
		name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
		member := schemaOf(field.Type)
		member.Description, member.Enum = field.Tag.Get("doc"), strings.FieldsFunc(field.Tag.Get("enum"), func(r rune) bool { return r == ',' })
		if s.Properties[name] = member; !optional {
			s.Required = append(s.Required, name)
		}
	}
	return s
}

// check says what is wrong with a value of valid JSON. at is its place in the arguments.
func (s *schema) check(at string, value json.RawMessage) error {
	var (
		word    string
		items   []json.RawMessage
		members map[string]json.RawMessage
		number  float64
		whole   int64
		err     error
	)
	switch s.Type {
	case "string":
		err = json.Unmarshal(value, &word)
	case "boolean":
		err = json.Unmarshal(value, new(bool))
	case "integer":
		err = json.Unmarshal(value, &whole)
	case "number":
		err = json.Unmarshal(value, &number)
	case "array":
		err = json.Unmarshal(value, &items)
	default:
		err = json.Unmarshal(value, &members)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the argument %q must be of type %s", at, s.Type)
	case whole < 0 || number < 0:
		return fmt.Errorf("the argument %q cannot be negative", at)
	case len(s.Enum) > 0 && !slices.Contains(s.Enum, word):
		return fmt.Errorf("the argument %q must be one of %s", at, strings.Join(s.Enum, ", "))
	}
	for i, item := range items {
		if err := s.Items.check(fmt.Sprintf("%s[%d]", at, i), item); err != nil {
			return err
		}
	}
	return s.checkMembers(at, members)
}

func (s *schema) checkMembers(at string, members map[string]json.RawMessage) (err error) {
	place := func(name string) string { return strings.TrimPrefix(at+"."+name, ".") }
	absent := func(name string) bool { return members[name] == nil || bytes.Equal(members[name], []byte("null")) }
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if s.Properties[name] == nil {
			return fmt.Errorf("there is no argument %.64q; there are: %s", place(name), strings.Join(slices.Sorted(maps.Keys(s.Properties)), ", "))
		}
		if !absent(name) {
			err = errors.Join(err, s.Properties[name].check(place(name), members[name]))
		}
	}
	for _, name := range s.Required {
		if absent(name) {
			err = errors.Join(err, fmt.Errorf("the argument %q is missing", place(name)))
		}
	}
	return err
}
