package tool

import (
	"bytes"
	"encoding/json"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/secret"
)

// marker is what the redactor leaves in place of a value.
const marker = "[redacted]"

// Redact takes out the secrets that cordon knows, and what has the shape of one.
func (s *Set) Redact(text string) string { return s.Session.Redact(text) }

// RedactJSON is Redact for JSON, which stays valid if it was.
func (s *Set) RedactJSON(data []byte) []byte {
	if !json.Valid(data) {
		return []byte(s.Redact(string(data)))
	}
	return mapStrings(data, s.Redact)
}

// mapStrings applies f to each string of valid JSON, the names of members too.
// What f leaves alone keeps its spelling.
func mapStrings(data []byte, f func(string) string) (out []byte) {
	for {
		start := bytes.IndexByte(data, '"')
		if start < 0 {
			return append(out, data...)
		}
		end := start + 1
		for ; data[end] != '"'; end++ {
			if data[end] == '\\' {
				end++
			}
		}
		literal, value := data[start:end+1], ""
		_ = json.Unmarshal(literal, &value) // it is valid
		if changed := f(value); changed != value {
			literal, _ = json.Marshal(changed)
		}
		out, data = append(append(out, data[:start]...), literal...), data[end+1:]
	}
}

// withPlaceholders puts a secret's placeholder for each {{secret:NAME}}.
func (s *Set) withPlaceholders(t Tool, args []byte) (_ []byte, err error) {
	find, how := s.Session.Placeholder, "with --secret"
	if t.placeholder != nil {
		find, how = t.placeholder, "in the server's table, as"
	}
	args = mapStrings(args, func(value string) string {
		return replaceSecrets(value, func(name string) string {
			placeholder, ok := find(name)
			if !ok {
				err = fault.New("the box has no secret called %s", name).
					Hint("the user can bind one %s %s@HOST; for the text {{secret:%[2]s}} itself, write {{secret::%[2]s}}", how, name)
			}
			return placeholder
		})
	})
	return args, err
}

func replaceSecrets(s string, with func(name string) string) string {
	const opening = "{{secret:"
	parts := strings.Split(s, opening)
	for i := 1; i < len(parts); i++ {
		if name, rest, closed := strings.Cut(parts[i], "}}"); closed && secret.CheckName(name) == nil {
			parts[i] = with(name) + rest
		} else {
			parts[i] = opening + strings.TrimPrefix(parts[i], ":")
		}
	}
	return strings.Join(parts, "")
}
