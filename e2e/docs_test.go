//go:build linux

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// TestDocs holds the manual to the product. See testdata/docs/README.md.
func TestDocs(t *testing.T) {
	t.Parallel()
	m, err := readManual(os.DirFS(".."))
	must(t, err)
	m.proofread()
	counts := map[string]int{}
	for _, p := range m.inOrder() {
		runs := false
		for _, e := range p.examples {
			kind := "other blocks"
			if e.isCommand() {
				kind = "commands"
			}
			counts[kind+" "+p.fate(e)]++
			runs = runs || p.fate(e) == docRun
		}
		t.Run(docName(p.path), func(t *testing.T) {
			t.Parallel()
			defer func() { // also after a skip
				for _, fault := range p.faults {
					t.Error(fault)
				}
			}()
			if runs {
				m.follow(asReader(t), p)
			}
		})
	}
	t.Log(counts)
}

func fenced(language, body string) string { return "```" + language + "\n" + body + "\n```\n" }

// spoiledPage is a page with one fault, and the same page without it.
type spoiledPage struct{ name, page, rules, right, wrong, fault string }

// judge wants the page to pass, and to fail once right is replaced by wrong.
func (s spoiledPage) judge(t *testing.T, check func(*manual)) {
	faultsOf := func(edit *strings.Replacer) (faults []string) {
		repo := fstest.MapFS{}
		for name, content := range map[string]string{
			"README.md": "[a](ARCHITECTURE.md) [b](docs/page.md)", "ARCHITECTURE.md": "# The `map`, whole",
			"internal/box/box_test.go": "func TestSound(t *testing.T) {}",
			docRulesDir + "/all.sh":    "", docRulesDir + "/page.sh": s.rules, "docs/page.md": s.page,
		} {
			repo[name] = &fstest.MapFile{Data: []byte(edit.Replace(content))}
		}
		m, err := readManual(repo)
		must(t, err)
		check(m)
		return m.pages["docs/page.md"].faults
	}
	if faults := faultsOf(strings.NewReplacer()); faults != nil {
		t.Errorf("the sound page has %q", faults)
	}
	faults := faultsOf(strings.NewReplacer(s.right, s.wrong))
	if !slices.ContainsFunc(faults, func(f string) bool { return strings.Contains(f, s.fault) }) {
		t.Errorf("want %q among %q", s.fault, faults)
	}
}

func TestDocsProofreadingCanFail(t *testing.T) {
	t.Parallel()
	for _, s := range []spoiledPage{
		{"new block", fenced("json", "1"), "", "json", "yaml", "page.md:2: this block is neither run"},
		{"no reason", fenced("", "a"), "#: excuse a picture @ a", "a picture ", "", "needs its reason"},
		{"stale rule", fenced("sh", "true"), "#: exits 0 @ true", "@ true", "@ gone", "nothing on the page fits"},
		{"shell", fenced("sh", "echo 'a'"), "", "'a'", "'a", "not shell"},
		{"command", fenced("sh", "true && cordon diff"), "", "diff", "dif", "unknown command"},
		{"verb", fenced("sh", "cordon secret ls"), "", " ls", " lst", "lst"},
		{"flag", fenced("console", "$ sudo cordon run --yolo make -k"), "", "yolo", "yoyo", "unknown flag"},
		{"value", fenced("sh", "cordon run --timeout 1m make"), "", "1m", "soon", "soon"},
		{"argument", fenced("sh", "cordon volume rm build"), "", " build", "", "cordon volume rm:"},
		{"inline command", "See `cordon diff`.", "", "diff", "dif", "unknown command"},
		{"inline verb", "See `cordon secret set NAME`.", "", " set", " put", "no command"},
		{"inline flag", "\n| a |\n|---|\n| `cordon log [--json\\|--output]` |", "", "output", "outlet", "page.md:4: `cordon log"},
		{"synopsis", fenced("", "cordon log\n  [--json]"), "#: parse a synopsis @", "json", "yaml", "no flag --yaml"},
		{"toml", fenced("toml", "[network]\nallow = []"), "", "allow", "alow", "unknown key"},
		{"json", fenced("json", `{"a": 1}`), "", "1}", "1,}", "invalid character"},
		{"call in a list", fenced("json", `{"command": "cordon", "args": ["mcp"]}`), "", "mcp", "mpc", "unknown command"},
		{"link", "[a](../README.md)", "", "../", "", "no file"},
		{"anchor", "[a](../ARCHITECTURE.md#the-map-whole)", "", "-whole", "", "no heading"},
		{"orphan", "", "", "[b](docs/page.md)", "", "no link to this page"},
		{"test", "`TestSound`", "", "`TestSound", "`TestSoun", "there is no TestSoun"},
		{"selector", fenced("sh", "go test -run Soun ./..."), "", "run Soun", "run Gone", "selects no test"},
		{"path", "`internal/box/`", "", "box/`", "crate/`", "has no internal/crate/"},
		{"package", "| Packages |\n|---|\n| `box`, `internal/{box,box}` |", "", ",box}", ",lid}", "no package internal/lid"},
		{"package path", "`box/*_test.go`", "", "*_test", "lid", "has no box/lid.go"},
	} {
		t.Run(s.name, func(t *testing.T) { s.judge(t, (*manual).proofread) })
	}
}

func TestDocsRunningCanFail(t *testing.T) {
	t.Parallel()
	transcript := fenced("console", "$ cordon run -- touch a\n…\n$ cordon status\n…\n  added a\n…\n$ echo took 5ms for 0123abc9\ntook 1.2s for 99999999")
	for _, s := range []spoiledPage{
		{"status", fenced("sh", "a=0\ncordon run -- sh -c \"exit $a\""), "", "a=0", "a=4", "exits 4, want 0"},
		{"no stand-in for a command", fenced("sh", "true # a") + fenced("", "a"), "#: prints @ a\necho a", "true", "false", "exits 1, want 0"},
		{"pipe", fenced("sh", "true | cat"), "", "true", "false", "exits 1, want 0"},
		{"stated status", fenced("sh", "false"), "#: exits 1 @ false", "false", "true", "exits 0, want 1"},
		{"set-up", fenced("sh", "true"), "test 1", "test 1", "false", "the set-up"},
		{"output", transcript, "", "added", "modified", "the page shows"},
		{"length of an id", transcript, "", "99999999", "9999999", "the page shows"},
		{"line left out", fenced("console", "$ seq 2\n1\n2"), "", "\n2", "", "the page shows"},
		{"excerpt", fenced("", "2"), "#: prints @ 2\nseq 3", "seq 3", "seq 1", "the page shows"},
		{"json", fenced("json", `{"box": "b"}`), "#: prints @\ncordon run true 2>/dev/null; cordon status --json", `"box"`, `"crate"`, "has .crate"},
		{"prompt", fenced("sh", "echo sure; read a"), "#: types @ read\nsure => \"y\\n\"", "sure; read a", "gone # read", "never asked"},
	} {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.judge(t, func(m *manual) { m.follow(asReader(t), m.pages["docs/page.md"]) })
		})
	}
}
