package backend

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/policy"
)

func TestEachKeyNeedsItsFeature(t *testing.T) {
	for line, want := range map[string]Features{
		"network.allow = ['a.test']": Allowlist,
		"network.deny = ['a.test']":  Allowlist,
		"network.unlisted = 'ask'":   Allowlist,
		"network.publish = ['80']":   Forwarding,
		"network.ssh_agent = true":   Forwarding,
		"secrets.expose = ['KEY']":   Secrets,
		"files.hide = ['.env']":      Hiding,
		"files.read = ['/opt']":      Viewing,
		"run.workspace = 'review'":   HeldChanges,
		"run.copy = true":            HeldChanges,
		"run.workspace = 'readonly'": ReadOnly,
		"limits.pids = 100":          ResourceLimits,
		"limits.tmp = '1G'":          ResourceLimits,
		"setup = [{run = ['make']}]": Environments,
		"rule = [{action = 'network', match = 'a.test', decision = 'ask'}]": Allowlist,
		"rule = [{action = 'exec', match = 'rm *', decision = 'deny'}]":     ExecRules,
		"network.ssh_agent = false":                                         0,
		"run.workspace = 'direct'":                                          WriteThrough,
		"limits.timeout = '1m'":                                             0,
	} {
		path := filepath.Join(t.TempDir(), "config.toml")
		if err := os.WriteFile(path, []byte(line), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := policy.Load(path, false)
		if err != nil {
			t.Fatal(err)
		}
		p, err := policy.Merge("/project", "/home", file)
		if err != nil {
			t.Fatal(err)
		}
		if err := want.Check(p); err != nil {
			t.Errorf("%s with its feature: %v", line, err)
		}
		if want != 0 && (Everything&^want).Check(p) == nil {
			t.Errorf("%s passes without its feature", line)
		}
	}
}

func TestTheTableIsWholeAndNamesRealKeys(t *testing.T) {
	var all Features
	for _, row := range table() {
		all |= row.Features
		for key := range strings.FieldsSeq(row.keys) {
			key, _, _ = strings.Cut(strings.TrimSuffix(strings.TrimSuffix(key, ".network"), ".exec"), "=")
			if !slices.ContainsFunc(policy.Keys(), func(k string) bool { return k == key || strings.HasSuffix(key, ".") && strings.HasPrefix(k, key) }) {
				t.Errorf("there is no key %s", key)
			}
		}
	}
	if all != Everything {
		t.Errorf("features with no row: %b", Everything&^all)
	}
}
