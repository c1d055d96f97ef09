package schema

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"cordon/internal/policy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func generated(t *testing.T) []byte {
	data, err := json.MarshalIndent(Config(), "", "  ")
	must(t, err)
	return append(data, '\n')
}

// validator checks TOML against the schema, and that against its meta-schema.
func validator(t *testing.T) func(sample string) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(generated(t)))
	must(t, err)
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("schema.json", document))
	compiled, err := compiler.Compile("schema.json")
	must(t, err)
	return func(sample string) error {
		var value any
		must(t, toml.Unmarshal([]byte(sample), &value))
		return compiled.Validate(value)
	}
}

func TestTheSchemaAgreesWithTheParser(t *testing.T) {
	validate := validator(t)
	const rule = "[[rule]]\naction = 'exec'\nmatch = 'git push*'\n"
	samples := map[string]bool{
		rule + "decision = 'ask'": true, rule + "decision = 'maybe'": false, rule: false,
		"network.allow = ['@npm']": true, "network.allow = '@npm'": false, "network.alow = []": false, "[nope]": false,
		"network.host_port = [80, '81']": true, "network.host_port = [70000]": false, "network.publish = [80, '0:80']": true,
		"network.unlisted = 'ask'": true, "network.unlisted = 'allow'": false,
		"run.workspace = 'readonly'": true, "run.workspace = 'rw'": false, "run.rm = true": true, "run.rm = 'yes'": false,
		"limits = {timeout = 90, memory = '2G', cpus = 1.5, pids = 512}": true, "limits.pids = 0": false,
		"seal.key = '~/key.pub'": true, "harness.mine.nope = 1": false,
	}
	profiles, _ := filepath.Glob("../harness/profiles/*.toml")
	stored, _ := filepath.Glob("../policy/testdata/*.toml")
	if len(profiles) == 0 || len(stored) == 0 {
		t.Fatal("the samples have moved")
	}
	for _, path := range append(stored, profiles...) {
		data, err := os.ReadFile(path)
		must(t, err)
		if strings.Contains(path, "profiles") {
			var profile any
			must(t, toml.Unmarshal(data, &profile))
			data, err = toml.Marshal(map[string]map[string]any{"harness": {"mine": profile}})
			must(t, err)
		}
		samples[string(data)] = true
	}
	for sample, want := range samples {
		_, parsed := policy.Parse("sample", []byte(sample))
		if validated := validate(sample); (validated == nil) != want || (parsed == nil) != want {
			t.Errorf("%s\nwant %v; schema: %v; parser: %v", sample, want, validated, parsed)
		}
	}
}

func TestEachDefaultAndChoiceIsAValue(t *testing.T) {
	validate := validator(t)
	for name, section := range Config().Properties {
		for key, n := range section.Properties {
			values := []string{string(n.Default)}
			for _, word := range n.Enum {
				values = append(values, "'"+word+"'")
			}
			for _, value := range values {
				if value == "" {
					continue
				}
				sample := name + "." + key + " = " + value
				if _, err := policy.Parse("sample", []byte(sample)); err != nil || validate(sample) != nil {
					t.Errorf("%s: %v, %v", sample, err, validate(sample))
				}
			}
		}
	}
}
