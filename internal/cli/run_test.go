package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"cordon/internal/policy"
)

func TestEachFlagOfRunHasAKey(t *testing.T) {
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
