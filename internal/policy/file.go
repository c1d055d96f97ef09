package policy

import (
	"bytes"
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"unicode/utf16"

	"github.com/pelletier/go-toml/v2"

	"cordon/internal/fault"
	"cordon/internal/harness"
)

// MaxFile is the size of the largest configuration file.
const MaxFile = 1 << 20

// Load reads a configuration file. If it is optional and absent, the layer is
// empty; a file that is there and cannot be read is always an error.
func Load(path string, optional bool) (Layer, error) {
	f, err := os.Open(path)
	if err != nil {
		if _, linkErr := os.Lstat(path); optional && errors.Is(linkErr, os.ErrNotExist) {
			return Layer{}, nil
		}
		return Layer{}, fault.Usage("cannot read the configuration: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxFile+1))
	if err != nil {
		return Layer{}, fault.Usage("cannot read the configuration: %w", err)
	}
	return Parse(path, data)
}

// Parse reads the content of a configuration file. Errors begin with name.
func Parse(name string, data []byte) (Layer, error) {
	if len(data) > MaxFile {
		return Layer{}, fault.Usage("%s is over the limit of 1 MB", name)
	}
	data = toUTF8(data)
	l := Layer{Name: name}
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&l)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		key := strings.Join(unknown.Errors[0].Key(), ".")
		return Layer{}, fault.Usage("%s:%d: unknown key %q", name, line, key).Hint("the nearest known key is %q", nearest(key))
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return Layer{}, fault.Usage("%s:%d: %s", name, line, explain(bad))
	}
	if err != nil {
		return Layer{}, fault.Usage("%s: %s", name, strings.TrimPrefix(err.Error(), "toml: "))
	}
	err = check(data, &l)
	return l, err
}

// explain puts a decoder's complaint in the file's terms and not in Go's.
func explain(err *toml.DecodeError) string {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	switch {
	case !strings.HasPrefix(message, "cannot decode") && !strings.HasPrefix(message, "cannot store"):
		return message
	case strings.Contains(message, "[]policy.Rule"):
		return "each rule is a table that starts with [[rule]]"
	case strings.Contains(message, "[]"):
		return `this key takes a list of strings, as in ["a", "b"]`
	case strings.Contains(message, "bool"):
		return "this key takes true or false"
	}
	return "this key takes another kind of value"
}

// toUTF8 drops a byte-order mark, and decodes the UTF-16 that some Windows
// tools write.
func toUTF8(data []byte) []byte {
	high := 0
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		high = 1
	case !bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return bytes.TrimPrefix(data, []byte{0xef, 0xbb, 0xbf})
	}
	var units []uint16
	for i := 2; i+1 < len(data); i += 2 {
		units = append(units, uint16(data[i+high])<<8|uint16(data[i+1-high]))
	}
	return []byte(string(utf16.Decode(units)))
}

func keysOf(table string, t reflect.Type) (keys []string) {
	for field := range t.Fields() {
		if name := field.Tag.Get("toml"); name != "" && name != "-" {
			keys = append(keys, table+"."+name)
		}
	}
	return keys
}

// nearest finds the known key that needs the fewest edits, whether the slip
// is in the table, in the key, or in where the key was put.
func nearest(key string) string {
	key = strings.ToLower(key[:min(len(key), 100)])
	last := key[strings.LastIndexByte(key, '.')+1:]
	keys := append(Keys(), keysOf("rule", reflect.TypeFor[Rule]())...)
	if parts := strings.Split(key, "."); len(parts) > 2 && parts[0] == "harness" {
		keys = keysOf(parts[0]+"."+parts[1], reflect.TypeFor[harness.Profile]())
	}
	best, bestCost := "", len(key)+1000
	for _, known := range keys {
		dot := strings.LastIndexByte(known, '.')
		table, name := known[:max(dot, 0)], known[dot+1:]
		if cost := min(edits(key, known), edits(last, name)+1); cost < bestCost {
			best, bestCost = known, cost
		}
		if cost := edits(key, table) + 1; cost < bestCost && table != "" {
			best, bestCost = table, cost
		}
	}
	return best
}

// edits is the Levenshtein distance.
func edits(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
