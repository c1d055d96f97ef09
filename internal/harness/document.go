package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const bom = "\ufeff"

// document is a JSON or TOML file whose schema is somebody else's. A missing
// key, or one of another type, reads as empty.
type document map[string]any

func isTOML(path string) bool { return strings.HasSuffix(path, ".toml") }

// parse reads TOML, or JSON that may have comments and trailing commas. Its
// errors give a line and quote nothing, since the file may hold keys.
func parse(path string, data []byte) (document, error) {
	data = bytes.TrimPrefix(data, []byte(bom))
	doc := map[string]any{}
	if isTOML(path) {
		err := toml.Unmarshal(data, &doc)
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := bad.Position()
			return nil, fmt.Errorf("line %d is not valid TOML", line)
		}
		if err != nil {
			return nil, errors.New("it is not valid TOML")
		}
		return doc, nil
	}
	data = plainJSON(data)
	if len(bytes.TrimSpace(data)) == 0 {
		return doc, nil
	}
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return nil, fmt.Errorf("line %d is not valid JSON", 1+bytes.Count(data[:max(bad.Offset-1, 0)], []byte("\n")))
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	if err := d.Decode(&doc); err != nil || doc == nil {
		return nil, errors.New("it is not a JSON object")
	}
	return doc, nil
}

// plainJSON blanks out comments and trailing commas, and keeps the lines.
func plainJSON(data []byte) []byte {
	out, comma := bytes.Clone(data), -1
	for i := 0; i < len(out); i++ {
		switch c := out[i]; {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
		case c == ',':
			comma = i
		case bytes.HasPrefix(out[i:], []byte("//")):
			for ; i < len(out) && out[i] != '\n'; i++ {
				out[i] = ' '
			}
		case bytes.HasPrefix(out[i:], []byte("/*")):
			length := bytes.Index(out[i+2:], []byte("*/"))
			if length < 0 {
				return out
			}
			for j := i; j < i+length+4; j++ {
				if out[j] != '\n' {
					out[j] = ' '
				}
			}
		case c == '"':
			for i++; i < len(out) && out[i] != '"'; i++ {
				if out[i] == '\\' {
					i++
				}
			}
			comma = -1
		default:
			if comma >= 0 && (c == '}' || c == ']') {
				out[comma] = ' '
			}
			comma = -1
		}
	}
	return out
}

func (d document) encode(path string) ([]byte, error) {
	if isTOML(path) {
		return toml.Marshal(map[string]any(d))
	}
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	e.SetIndent("", "  ")
	err := e.Encode(d)
	return b.Bytes(), err
}

func (d document) names() []string { return slices.Sorted(maps.Keys(d)) }

func (d document) get(path ...string) any {
	var at any = map[string]any(d)
	for _, key := range path {
		table, _ := at.(map[string]any)
		at = table[key]
	}
	return at
}

func (d document) table(path ...string) document {
	table, _ := d.get(path...).(map[string]any)
	return table
}

func (d document) text(path ...string) string {
	s, _ := d.get(path...).(string)
	return s
}

func (d document) texts(path ...string) (list []string) {
	items, _ := d.get(path...).([]any)
	for _, item := range items {
		if s, ok := item.(string); ok {
			list = append(list, s)
		}
	}
	return list
}

func (d document) number(path ...string) int64 {
	n, _ := d.get(path...).(json.Number)
	f, _ := n.Float64()
	return int64(f)
}

// set makes the tables on the way, in place of whatever else is there.
func (d document) set(value any, path ...string) {
	for _, key := range path[:len(path)-1] {
		if d.table(key) == nil {
			d[key] = map[string]any{}
		}
		d = d.table(key)
	}
	d[path[len(path)-1]] = value
}

// merge lays other over d, table by table. The two share no table afterwards.
func (d document) merge(other document) {
	for key, value := range other {
		table := other.table(key)
		if table == nil {
			d[key] = value
			continue
		}
		if d.table(key) == nil {
			d[key] = map[string]any{}
		}
		d.table(key).merge(table)
	}
}
