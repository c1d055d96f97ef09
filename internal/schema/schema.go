// Package schema describes the configuration to editors, as a JSON Schema made
// from the declarations of its keys.
package schema

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strings"

	"cordon/internal/policy"
)

// Node is a schema, in the keywords of draft 7 that are needed here.
type Node struct {
	Schema      string           `json:"$schema,omitempty"`
	Title       string           `json:"title,omitempty"`
	Description string           `json:"description,omitempty"`
	Type        []string         `json:"type,omitempty"`
	Enum        []string         `json:"enum,omitempty"`
	Default     json.RawMessage  `json:"default,omitempty"`
	Minimum     float64          `json:"minimum,omitempty"`
	Maximum     float64          `json:"maximum,omitempty"`
	Items       *Node            `json:"items,omitempty"`
	Properties  map[string]*Node `json:"properties,omitempty"`
	Required    []string         `json:"required,omitempty"`
	// Others is false, or the *Node for the members that Properties leaves out.
	Others any `json:"additionalProperties,omitempty"`
}

// Config returns the schema of config.toml and cordon.toml.
func Config() *Node {
	root := table()
	root.Schema, root.Title = "http://json-schema.org/draft-07/schema#", "cordon configuration"
	for _, key := range policy.Declared() {
		parent, names := root, strings.Split(key.Name, ".")
		for _, name := range names[:len(names)-1] {
			if parent.Properties[name] == nil {
				parent.Properties[name] = table()
			}
			parent = parent.Properties[name]
		}
		parent.Properties[names[len(names)-1]] = ofKey(key)
	}
	return root
}

func table() *Node {
	return &Node{Type: []string{"object"}, Properties: map[string]*Node{}, Others: false}
}

func ofKey(key policy.Key) *Node {
	n := of(key.Type)
	if n.Description = key.Doc(); key.Class() == policy.Operator {
		n.Description += " Not in a project's cordon.toml."
	}
	if spelled := key.Default(); spelled != "" {
		if n.Default = []byte(spelled); n.Type[0] == "string" {
			n.Default, _ = json.Marshal(spelled) // a string always has a spelling
		}
	}
	return n
}

func of(t reflect.Type) *Node {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return ofText(t)
	}
	switch t.Kind() {
	case reflect.Bool:
		return &Node{Type: []string{"boolean"}}
	case reflect.String:
		return &Node{Type: []string{"string"}}
	case reflect.Int, reflect.Int64:
		return &Node{Type: []string{"integer"}}
	case reflect.Slice:
		return &Node{Type: []string{"array"}, Items: of(t.Elem())}
	case reflect.Map:
		return &Node{Type: []string{"object"}, Others: of(t.Elem())}
	case reflect.Struct:
		return ofStruct(t)
	case reflect.Interface:
		return &Node{}
	}
	panic("no schema for " + t.String())
}

func ofStruct(t reflect.Type) *Node {
	n := table()
	for field := range t.Fields() {
		if name := field.Tag.Get("toml"); name != "" && name != "-" {
			n.Properties[name] = of(field.Type)
			n.Properties[name].Description = field.Tag.Get("doc")
			if t == reflect.TypeFor[policy.Rule]() {
				n.Required = append(n.Required, name)
			}
		}
	}
	return n
}

// ofText describes a type that reads itself. The finer points of its syntax are
// left to cordon, whose errors explain them.
func ofText(t reflect.Type) *Node {
	switch reflect.Zero(t).Interface().(type) {
	case policy.Workspace:
		return oneOf(policy.Review, policy.Direct, policy.ReadOnly)
	case policy.BackendName:
		return oneOf(policy.Backends()...)
	case policy.Risk:
		return oneOf(policy.LowRisk, policy.MediumRisk, policy.HighRisk)
	case policy.HookMode:
		return oneOf(policy.HookRewrite, policy.HookTool, policy.HookAudit, policy.HookOff)
	case policy.Action:
		return oneOf(policy.Network, policy.Secret, policy.Exec, policy.Apply, policy.Tool)
	case policy.Decision:
		return oneOf(policy.Allow, policy.Ask, policy.Deny)
	case policy.Route:
		return oneOf(policy.RouteDirect, policy.RouteVerified, policy.RouteReviewed, policy.RouteSplit)
	case policy.Unlisted:
		return oneOf(policy.Deny, policy.Ask)
	case policy.Port:
		return &Node{Type: []string{"integer", "string"}, Minimum: 1, Maximum: 65535}
	case policy.ProviderName:
		return oneOf("anthropic", "openai")
	case policy.Dollars:
		return &Node{Type: []string{"number", "string"}}
	case policy.Pids, policy.Allowance:
		return &Node{Type: []string{"integer", "string"}, Minimum: 1}
	case policy.CPUs:
		return &Node{Type: []string{"number", "string"}, Minimum: 0.01}
	case policy.Size, policy.Duration, policy.Publish:
		return &Node{Type: []string{"string", "number"}, Minimum: 0.001}
	}
	return &Node{Type: []string{"string"}}
}

func oneOf[T ~string](words ...T) *Node {
	return &Node{Type: []string{"string"}, Enum: policy.Spell(words)}
}
