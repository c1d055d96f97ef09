package cli

import (
	"encoding"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/policy"
)

// whole lists cmd and every command beneath it.
func whole(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, whole(child)...)
	}
	return all
}

// surface has a line for each thing that a script or a stored file can name.
func surface() (lines []string) {
	for _, cmd := range whole(Tree()) {
		path := cmd.CommandPath()
		lines = append(lines, path)
		for _, alias := range cmd.Aliases {
			lines = append(lines, cmd.Parent().CommandPath()+" "+alias)
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s", path, f.Name, f.Value.Type()))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s for --%s", path, f.Shorthand, f.Name))
			}
		})
	}
	for _, key := range policy.Declared() {
		lines = append(lines, keyLines(key.Name, key.Type)...)
	}
	return lines
}

// keyLines names a key and the keys of its tables, each with the kind of its value.
func keyLines(name string, t reflect.Type) []string {
	shape := ""
	for ; slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()); t = t.Elem() {
		shape += map[reflect.Kind]string{reflect.Slice: "list of ", reflect.Map: "named "}[t.Kind()]
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return []string{"key " + name + " " + shape + "text"}
	}
	lines := []string{"key " + name + " " + shape + t.Kind().String()}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if inner := field.Tag.Get("toml"); inner != "" && inner != "-" {
				lines = append(lines, keyLines(name+"."+inner, field.Type)...)
			}
		}
	}
	return lines
}

// The list only grows: a release adds what is new in it.
func TestNothingThatWasReleasedHasGone(t *testing.T) {
	data, err := os.ReadFile("testdata/released.txt")
	if err != nil || len(data) == 0 {
		t.Fatal("there is no list:", err)
	}
	now := surface()
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); !slices.Contains(now, line) {
			t.Errorf("gone or changed: %s", line)
		}
	}
}
