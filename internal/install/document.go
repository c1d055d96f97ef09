package install

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tailscale/hujson"
)

const (
	bom           = "\ufeff"
	maxContainers = 20000 // which also bounds the parser's depth
)

// document is JSON, perhaps with comments and trailing commas, and the place of
// each value in it. Edits are splices, so no other byte changes.
type document struct {
	data []byte
	root node
}

// node is a value of a document. One that is absent, or of another type than
// is asked for, reads as empty.
type node struct{ *hujson.Value }

// parse gives errors that quote nothing, since the file may hold keys.
func parse(data []byte) (document, error) {
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		return document{}, errors.New("it is UTF-16, and harnesses read UTF-8")
	}
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) > maxContainers {
		return document{}, fmt.Errorf("it is over the limit of %d objects and lists", maxContainers)
	}
	source := slices.Concat(data, []byte("\n")) // which ends a last comment
	if bytes.HasPrefix(source, []byte(bom)) {
		copy(source, "   ")
	}
	root, err := hujson.Parse(source)
	if err != nil {
		if _, blank := hujson.Parse(append(source, "{}"...)); blank == nil {
			return document{data: data}, nil
		}
		line := 1
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line)
		return document{}, fmt.Errorf("line %d is not valid JSON", min(line, 1+bytes.Count(data, []byte("\n"))))
	}
	if root.Value.Kind() != '{' {
		return document{}, errors.New("it is not a JSON object")
	}
	return document{data, node{&root}}, nil
}

func (n node) exists() bool { return n.Value != nil }

func (n node) is(kind hujson.Kind) bool { return n.exists() && n.Value.Value.Kind() == kind }

func (n node) members() []hujson.ObjectMember {
	if !n.is('{') {
		return nil
	}
	return n.Value.Value.(*hujson.Object).Members
}

// named returns the indices of the members with this key.
func (n node) named(key string) (found []int) {
	for i, m := range n.members() {
		if (node{&m.Name}).text() == key {
			found = append(found, i)
		}
	}
	return found
}

// get takes the last of a repeated key, as JavaScript does.
func (n node) get(path ...string) node {
	for _, key := range path {
		found := n.named(key)
		if len(found) == 0 {
			return node{}
		}
		n = node{&n.members()[found[len(found)-1]].Value}
	}
	return n
}

func (n node) items() (list []node) {
	if n.is('[') {
		elements := n.Value.Value.(*hujson.Array).Elements
		for i := range elements {
			list = append(list, node{&elements[i]})
		}
	}
	return list
}

// text returns a string's content, or the spelling of another literal.
func (n node) text() string {
	if !n.exists() {
		return ""
	}
	literal, _ := n.Value.Value.(hujson.Literal)
	return literal.String()
}

// encode writes a value on one line if unit is empty.
func encode(value any, indent, unit string) []byte {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	e.SetIndent(indent, unit)
	if err := e.Encode(value); err != nil {
		panic(err) // the package's own types always encode
	}
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}
