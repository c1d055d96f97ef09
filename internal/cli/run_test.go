package cli

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"cordon/internal/policy"
)

func TestEachFlagOfRunHasADocumentedKey(t *testing.T) {
	doc, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range policy.Keys() {
		spellings := []string{"`" + key + "`", "`[[" + key + "]]`", "`[" + key + "]`", "`[" + key + ".NAME]`"}
		if !slices.ContainsFunc(spellings, func(s string) bool { return strings.Contains(string(doc), s) }) {
			t.Errorf("docs/configuration.md lacks %s", key)
		}
	}
	new(app).runCommand().Flags().VisitAll(func(f *pflag.Flag) {
		name := strings.ReplaceAll(f.Name, "-", "_")
		switch name {
		case "policy", "json", "last": // these choose the file, a form of output, and the command
			return
		case "secret":
			name = "bind"
		}
		if !slices.ContainsFunc(policy.Keys(), func(key string) bool { return strings.HasSuffix(key, "."+name) }) {
			t.Errorf("--%s has no key", f.Name)
		}
	})
}
