package policy

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/harness"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
)

// MaxFile is the size of the largest configuration file.
const MaxFile = 1 << 20

// ProjectFile is the name of a project's own configuration, at its top.
const ProjectFile = "cordon.toml"

// Load reads a configuration file. If it is optional and absent, the layer is
// empty and has no Name; a file that is there and cannot be read, such as a
// link that leads nowhere, is always an error.
func Load(path string, optional bool) (Layer, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW, 0) // it may be /dev/null, or a pipe
	switch {
	case optional && errors.Is(err, os.ErrNotExist):
		return Layer{}, nil
	case errors.Is(err, syscall.ELOOP):
		f, err = os.Open(path)
	}
	if err != nil {
		return Layer{}, fault.Usage("cannot read the configuration: %w", err)
	}
	defer f.Close()
	data, err := readBounded(f)
	if err != nil {
		return Layer{}, err
	}
	return Parse(path, data)
}

// LoadProject reads the file of the project at root, as Untrusted, and returns
// the digest of the very bytes that it read. Both are empty if there is no file.
func LoadProject(root string) (l Layer, digest string, err error) {
	path := filepath.Join(root, ProjectFile)
	// The repository chooses what is there: a link could lead to any file of the
	// user's, and opening a FIFO would wait for ever.
	f, _, err := fsx.OpenRegular(path, fsx.NoFollow)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return l, "", nil
	case errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENXIO), errors.Is(err, fsx.ErrIrregular):
		return l, "", fault.Usage("%s is not a regular file", path).Hint("put the settings in a plain file of that name, not behind a link, or remove it")
	case err != nil:
		return l, "", fault.Usage("cannot read the project's configuration: %w", err)
	}
	defer f.Close()
	data, err := readBounded(f)
	if err != nil {
		return l, "", err
	}
	l, err = Parse(path, data)
	l.Role = Untrusted
	return l, fmt.Sprintf("sha256:%x", sha256.Sum256(data)), err
}

func readBounded(f *os.File) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(f, MaxFile+1))
	if err != nil {
		return nil, fault.Usage("cannot read the configuration: %w", err)
	}
	return data, nil
}

// Parse reads the content of a configuration file. Errors begin with name.
func Parse(name string, data []byte) (Layer, error) {
	if len(data) > MaxFile {
		return Layer{}, fault.Usage("%s is over the limit of 1 MB", name)
	}
	data = text.UTF8(data)
	if tooManyKeys(data) {
		return Layer{}, fault.Usage("%s is over the limit of %d keys and tables", name, maxKeys)
	}
	l := Layer{Name: name}
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&l)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		key := strings.Join(unknown.Errors[0].Key(), ".")
		return Layer{}, fault.Usage("%s:%d: unknown key %.100q", name, line, key).Hint("the nearest known key is %q", nearest(key))
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return Layer{}, fault.Usage("%s:%d: %s", name, line, explain(bad)).Hint("%s", pasted(data, line))
	}
	if err != nil {
		return Layer{}, fault.Usage("%s: %s", name, strings.TrimPrefix(err.Error(), "toml: "))
	}
	err = check(data, &l)
	return l, err
}

// maxKeys bounds the decoder's time, which grows with the square of their number.
const maxKeys = 10_000

func tooManyKeys(data []byte) bool {
	if len(data) < 2*maxKeys {
		return false
	}
	var p unstable.Parser
	keys := 0
	for p.Reset(data); keys <= maxKeys && p.NextExpression(); {
		keys += countKeys(p.Expression())
	}
	return keys > maxKeys
}

func countKeys(node *unstable.Node) (n int) {
	if node.Kind == unstable.Key {
		return 1
	}
	for children := node.Children(); children.Next(); {
		n += countKeys(children.Node())
	}
	return n
}

// pasted names what a web page or a word processor has left in a line, and the
// eye does not see.
func pasted(data []byte, line int) string {
	for content := range bytes.Lines(data) {
		if line--; line == 0 && bytes.ContainsAny(content, "\u00a0\u202f\u2018\u2019\u201c\u201d") {
			return "that line has a no-break space or a curly quote; type a plain one"
		}
	}
	return ""
}

// explain puts a decoder's complaint in the file's terms and not in Go's.
func explain(err *toml.DecodeError) string {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	switch {
	case !strings.HasPrefix(message, "cannot decode") && !strings.HasPrefix(message, "cannot store"):
		return message
	case strings.Contains(message, "policy.Rule"):
		return "each rule is a table that starts with [[rule]]"
	case strings.Contains(message, "[]policy.Step"), strings.HasSuffix(message, " policy.Step"):
		return `each step is a table that starts with [[setup]], and has run = ["program", "argument"]`
	case strings.Contains(message, "[]policy.Prep"), strings.HasSuffix(message, " policy.Prep"):
		return `each command is a table that starts with [[prep]], and has run = ["program", "argument"]`
	case strings.Contains(message, "[]policy.Port"):
		return "this key takes a list of ports, as in [5432, 8080]"
	case strings.Contains(message, "[]"):
		return `this key takes a list of strings, as in ["a", "b"]`
	case strings.Contains(message, "bool"):
		return "this key takes true or false"
	case strings.HasSuffix(message, " int"):
		return "this key takes a whole number, without quotes"
	case strings.HasSuffix(message, " string"):
		return "this key takes text in quotes"
	case strings.Contains(message, " field policy.Layer."):
		return "this is a table: write its name in [brackets], and its keys on the lines below"
	}
	return "this key takes another kind of value; `cordon policy schema` has the kind of each"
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
	if own := environmentKeys(key); own != nil {
		keys = own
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
