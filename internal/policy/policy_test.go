package policy

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"

	"cordon/internal/fault"
	"cordon/internal/sys/unix"
	"cordon/internal/testenv"
)

func init() { testenv.Seed(100) }

func merged(t *testing.T, files ...string) *Policy {
	t.Helper()
	var layers []Layer
	for _, file := range files {
		l, err := Parse("config.toml", []byte(file))
		if err != nil {
			t.Fatal(err)
		}
		layers = append(layers, l)
	}
	p, err := Merge("/project", "/home/u", layers...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func sample(t testing.TB) string {
	data, err := os.ReadFile("testdata/config-v1.toml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheFirstSampleKeepsItsMeaning(t *testing.T) {
	p := merged(t, sample(t))
	want := Limits{Timeout: Duration(2 * time.Hour), Memory: 1536 << 20, CPUs: 1.5, Pids: 512, Tmp: 1 << 30, MinFreeDisk: 1 << 20}
	if p.Limits != want || p.Keep != 7*24*time.Hour || p.Read[0] != "/home/u/data" || p.Hide[0] != "/project/.env" || p.Exposed[0].Path != "/home/u/.pgpass" {
		t.Fatalf("%+v", p)
	}
	const digest = "sha256:e4753b6ed5a0c9790a301059a4eec6900892199fcd73e15b42dec63d02b991ce"
	if p.Digest() != digest {
		t.Fatalf("the digest of an unchanged policy is now %s", p.Digest())
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := sample(t)
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for name, file := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": wide,
		"upper case": strings.ReplaceAll(clean, "example.test", "Example.TEST"),
	} {
		if !reflect.DeepEqual(merged(t, file).Settings(), merged(t, clean).Settings()) {
			t.Errorf("%s reads differently", name)
		}
	}
}

func TestOnlyTheOperatorsFileMayBeIrregular(t *testing.T) {
	if _, err := Load(os.DevNull, false); err != nil {
		t.Error(err)
	}
	root := t.TempDir()
	if err := unix.Mkfifo(filepath.Join(root, ProjectFile), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, _, err := LoadProject(root); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a FIFO: %v", err)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for file, want := range map[string][]string{
		"[network]\nalow = []":                  {":2:", `"network.allow"`},
		"\n[netwrk]\nallow = []":                {":2:", `"network"`},
		"timeout = '1h'":                        {":1:", `"limits.timeout"`},
		"[harness.x]\nalow = []":                {":2:", `"harness.x.allow"`},
		"[limits]\n\nmemory = 'lots'":           {":3:", "not a size"},
		"[limits]\npids = 0":                    {":2:", "not a number of processes"},
		"[limits]\ncpus = -1.0":                 {":2:", "not a number of CPUs"},
		"[limits]\ntimeout = -5":                {":2:", "not a length of time"},
		"[run]\nworkspace = 'rw'":               {":2:", "not a workspace"},
		"[run]\nbox = '../x'":                   {":2:", "not a box's name"},
		"\nRun = {BOX = '../x'}":                {":2:", "not a box's name"},
		"[network]\npublish = [{}]":             {"not [ADDR:]"},
		"[[network.publish]]\nPort = 1":         {":1:"},
		"[run]\nrm = 'yes'":                     {":2:", "true or false"},
		"[network]\nhost_port = 80":             {":2:", "list of ports"},
		"[checks.a]\nexit = '1'":                {":2:", "whole number"},
		"[run]\nharness = 3":                    {":2:", "in quotes"},
		"limits = 3":                            {":1:", "[brackets]"},
		"[limits]\ntimeout = [1]":               {":2:", "policy schema"},
		"[network]\nallow = 'a.test'":           {":2:", "list of strings"},
		"[network]\nallow = [\n'a.test',\n'']":  {":4:"},
		"[network]\nhost_port = [70000]":        {":2:", "not a port"},
		"[run]\nbox =\u00a0'a'":                 {":2:", "no-break space"},
		strings.Repeat("[[rule]]\n", maxKeys+1): {"10000 keys"},
		"[network\n":                            {":1:"},
		"#" + strings.Repeat("x", MaxFile):      {"1 MB"},
	} {
		_, err := Parse("config.toml", []byte(file))
		if !fault.IsUsage(err) {
			t.Errorf("%.40q: %v", file, err)
			continue
		}
		for _, part := range want {
			if said := err.Error() + fault.HintOf(err); !strings.Contains(said, part) {
				t.Errorf("%.40q: want %s in %s", file, part, said)
			}
		}
	}
}

func TestWordsAreReadInAnyLetterCase(t *testing.T) {
	p := merged(t, "run = {backend = 'VM', risk = 'High', workspace = 'ReadOnly'}")
	if p.Backend != VM || p.Config.Run.Risk != HighRisk || p.Workspace != ReadOnly {
		t.Errorf("%+v", p.Config.Run)
	}
}

func TestLaterLayersWinAndListsAddUp(t *testing.T) {
	p := merged(t, "run = {rm = true, env = ['A=1']}\nlimits = {pids = 9, cpus = 2}", "run = {rm = false, env = ['A=2', 'B']}\nlimits.pids = 5\nlimits.timeout = 90")
	a, _ := p.Passes("A", nil)
	if p.Throwaway || p.Limits.Pids != 5 || p.Limits.CPUs != 2 || len(p.Env) != 3 || a != "2" || p.Limits.Timeout != Duration(90*time.Second) {
		t.Fatalf("%+v", p)
	}
}

func TestTheDigestFollowsMeaningAndNotOrder(t *testing.T) {
	lines := []string{
		"network.allow = ['a.test']", "network.allow = ['b.test:22']", "network.deny = ['a.test']", "files.read = ['/a']",
		"files.write = ['/a']", "files.hide = ['/a']", "run.env = ['A']", "limits.memory = '1G'", "network.ssh_agent = true",
	}
	rapid.Check(t, func(r *rapid.T) {
		chosen := rapid.SliceOfNDistinct(rapid.SampledFrom(lines), 1, -1, rapid.ID).Draw(r, "lines")
		digest := merged(t, chosen...).Digest()
		if merged(t, rapid.Permutation(slices.Concat(chosen, chosen)).Draw(r, "shuffled")...).Digest() != digest {
			r.Fatal("order or repetition changed the digest")
		}
		if merged(t, chosen[1:]...).Digest() == digest {
			r.Fatalf("%s does not count", chosen[0])
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample(f)))
	f.Fuzz(func(t *testing.T, data []byte) {
		l, err := Parse("f", data)
		if err != nil && !fault.IsUsage(err) {
			t.Fatal(err)
		}
		if p, err := Merge("/p", "/h", l); err == nil && (p.Limits.Timeout < 0 || p.Limits.Pids < 0 || p.Limits.Memory < 0 || strings.Contains(string(p.Box), "/")) {
			t.Fatalf("%+v", p)
		}
	})
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"1.5G", "2GiB", "90s", "7d", "[::1]:80:3000", "0:80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		readsBack[Size](t, s)
		readsBack[Duration](t, s)
		readsBack[Publish](t, s)
	})
}

func readsBack[T interface {
	comparable
	String() string
}, P interface {
	*T
	UnmarshalText([]byte) error
}](t *testing.T, s string) {
	var first, second T
	if P(&first).UnmarshalText([]byte(s)) != nil {
		return
	}
	if err := P(&second).UnmarshalText([]byte(first.String())); err != nil || first != second {
		t.Fatalf("%q read as %v, and that as %v, %v", s, first, second, err)
	}
}
