package keeper

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"cordon/internal/wire"
)

var record = flag.Bool("record", false, "write the shape of a protocol version that has none yet")

// The encoding has no names or tags, so two binaries that disagree on any field
// misread each other. Only the version can tell them.
func TestAMessageChangesOnlyWithItsVersion(t *testing.T) {
	for _, p := range []struct {
		name    string
		version int
		message reflect.Type
	}{
		{"keeper", Version, reflect.TypeFor[Message]()},
		{"wire", wire.Version, reflect.TypeFor[wire.Message]()},
	} {
		file, now := fmt.Sprintf("testdata/%s-v%d.shape", p.name, p.version), shape(p.message, "")+"\n"
		pinned, err := os.ReadFile(file)
		if os.IsNotExist(err) && *record {
			pinned, err = []byte(now), os.WriteFile(file, []byte(now), 0o644)
		}
		if err != nil {
			t.Errorf("%v; for a new version, run: go test ./internal/keeper -record", err)
		} else if string(pinned) != now {
			t.Errorf("%s.Message has changed, so raise %[1]s.Version:\n%s", p.name, udiff.Unified(file, "now", string(pinned), now))
		}
	}
}

// shape spells a type down to its numbers and strings. It names the fields, so
// that two of one kind cannot change places unseen.
func shape(t reflect.Type, indent string) string {
	switch t.Kind() {
	case reflect.Pointer:
		return "*" + shape(t.Elem(), indent)
	case reflect.Slice:
		return "[]" + shape(t.Elem(), indent)
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), shape(t.Elem(), indent))
	case reflect.Struct:
		var b strings.Builder
		for f := range t.Fields() {
			fmt.Fprintf(&b, "%s\t%s %s\n", indent, f.Name, shape(f.Type, indent+"\t"))
		}
		return "{\n" + b.String() + indent + "}"
	}
	return t.Kind().String()
}
