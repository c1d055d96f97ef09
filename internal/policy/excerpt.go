package policy

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// BackendExcerpt spells, as a configuration file, what says which backend starts
// and how: its name, its image and its own table. It holds no grant.
func (p *Policy) BackendExcerpt() (string, error) {
	var file strings.Builder
	config := reflect.ValueOf(p.Config)
	for _, key := range Declared() {
		value := config.FieldByIndex(key.index)
		wanted := key.Name == "run.backend" || key.Name == "run.image" || strings.HasPrefix(key.Name, string(p.Backend)+".")
		if !wanted || value.IsZero() {
			continue
		}
		if d, ok := value.Interface().(Duration); ok {
			value = reflect.ValueOf(d.String())
		}
		line, err := toml.Marshal(struct{ V any }{value.Interface()})
		if err != nil {
			return "", fmt.Errorf("%s: %w", key.Name, err)
		}
		file.WriteString(key.Name + strings.TrimPrefix(string(line), "V"))
	}
	return file.String(), nil
}
