package install

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "7") // the command line, which is parsed later, outranks these
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

type failer interface {
	Fatalf(format string, args ...any)
}

// roundTrip checks all that must hold of a file that add accepts.
func roundTrip(t failer, before []byte) {
	s, first, moved := codexHooks(), Hook{Program: "/usr/bin/cordon"}, Hook{"/it's here/cordon", "audit"}
	var made scaffold
	added, err := s.add(before, first, &made)
	if err != nil {
		t.Fatalf("%q: %v", before, err)
	}
	if !subsequence(before, added) || json.Valid(before) && !json.Valid(added) {
		t.Fatalf("%q became %q", before, added)
	}
	if again, err := s.add(added, first, &made); err != nil || !bytes.Equal(again, added) {
		t.Fatalf("%q became %q the second time (%v)", added, again, err)
	}
	updated, _ := s.add(added, moved, &made)
	for hook, data := range map[Hook][]byte{first: added, moved: updated} {
		if found, err := s.find(data); err != nil || len(found) != 1 || found[0] != (entry{Hook: hook}) {
			t.Fatalf("%q holds %+v (%v)", data, found, err)
		}
		if after, err := s.remove(data, made); err != nil || !bytes.Equal(after, before) {
			t.Fatalf("%q became %q, and then %q (%v)", before, data, after, err)
		}
	}
}

func subsequence(part, whole []byte) bool {
	for _, c := range whole {
		if len(part) > 0 && part[0] == c {
			part = part[1:]
		}
	}
	return len(part) == 0
}

// anySettings writes a file in any layout, with any part of the scaffold.
func anySettings(t *rapid.T) string {
	pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "") }
	gap := func() string {
		return pick("", "", " ", "\n", "\n  ", "\r\n\t", "\n\n", " \n    ", "\r") + pick("", "", "", "/* ] , */", "// \"}, \n", "// é\r\n")
	}
	join := func(opening, closing string, items ...string) string {
		var kept []string
		for _, item := range rapid.Permutation(items).Draw(t, "") {
			if rapid.IntRange(0, 3).Draw(t, "") > 0 {
				kept = append(kept, gap()+item+gap())
			}
		}
		inside := strings.Join(kept, ",")
		if len(kept) > 0 {
			inside += pick("", "", ",")
		}
		return opening + inside + gap() + closing
	}
	member := func(key, value string) string { return `"` + key + `"` + gap() + ":" + gap() + value }
	other := `{"matcher": "Bash", "hooks": [{"type": "command", "command": "cordon hook codex"}]}`
	hooks := join("{", "}", member("PreToolUse", join("[", "]", other, "{}")), member("Stop", "[]"))
	root := join("{", "}", member(pick("hooks", `\u0068ooks`), hooks), member("a", `"//, }"`), member("n", "1.50e3"))
	return pick("", bom) + gap() + pick(root, root, root, root, "") + gap() + pick("", "// end")
}

func TestAnyLayoutComesBackByteForByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			roundTrip(t, []byte(anySettings(t)))
		}
	})
}

func FuzzSettings(f *testing.F) {
	for _, seed := range []string{"", "{}", "// c", `{"hooks":{"PreToolUse":[{},]} /**/}`, "{\r\n\t\"hooks\": {\r\n\t}\r\n}", `{"hooks":1}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		found, _ := codexHooks().find(data)
		_, _ = plugin{}.find(data)
		if _, err := codexHooks().add(data, Hook{Program: "/c"}, new(scaffold)); err == nil && len(found) == 0 {
			roundTrip(t, data)
		}
	})
}

func TestTheHookTakesTheFilesStyle(t *testing.T) {
	s := settings{harness: "x", event: "E", tools: "T", timeout: 1}
	hook := Hook{Program: "/c"}
	got, err := s.add([]byte("{\r\n\t\"a\": 1 // mine\r\n}\r\n"), hook, new(scaffold))
	must(t, err)
	want := strings.ReplaceAll(`{
	"a": 1, // mine
	"hooks": {
		"E": [
			{
				"matcher": "T",
				"hooks": [
					{
						"type": "command",
						"command": `+string(encode(hook.line("x"), "", ""))+`,
						"timeout": 1
					}
				]
			}
		]
	}
}
`, "\n", "\r\n")
	if string(got) != want {
		t.Errorf("got\n%s", got)
	}
}

func TestLaterEditsOutliveTheHook(t *testing.T) {
	s, hook := codexHooks(), Hook{Program: "/c"}
	ours := string(encode(s.group(hook).Hooks[0], "", ""))
	group := `{"matcher":"Bash","hooks":[` + ours + `]}`
	for edited, want := range map[string]string{
		`{"hooks":{"PreToolUse":[G,{}]}}`:               `{"hooks":{"PreToolUse":[{}]}}`,
		`{"hooks":{"PreToolUse":[G],"Stop":[]}}`:        `{"hooks":{"Stop":[]}}`,
		`{"hooks":{"PreToolUse":[G,G]},"a":1}`:          `{"a":1}`,
		"{\"hooks\":{\"PreToolUse\":[// why\nG]}}":      "{\"hooks\":{\"PreToolUse\":[// why\n]}}",
		`{"hooks":{"PreToolUse":[{"hooks":[H,{}]}]}}`:   `{"hooks":{"PreToolUse":[{"hooks":[{}]}]}}`,
		`{"hooks":{"PreToolUse":[],"PreToolUse":[G]}}`:  `{"hooks":{"PreToolUse":[],"PreToolUse":[]}}`,
		`{"hooks":{"PreToolUse":[]},"never":"install"}`: `{"hooks":{"PreToolUse":[]},"never":"install"}`,
	} {
		got, err := s.remove([]byte(strings.NewReplacer("G", group, "H", ours).Replace(edited)), scaffold{Keys: 2})
		if err != nil || string(got) != want {
			t.Errorf("%s became %s (%v)", edited, got, err)
		}
	}
}
