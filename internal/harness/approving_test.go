package harness

import (
	"strings"
	"testing"
)

func TestApprovingFlags(t *testing.T) {
	a := NewApproving(map[string]Profile{"mine": {Commands: []string{"my"}, Yolo: []string{"--trust", "all"}}})
	for line, want := range map[string]bool{
		"/opt/claude -p x --dangerously-skip-permissions":                     true,
		"npx @anthropic-ai/claude-code@2 --permission-mode bypassPermissions": true,
		"codex exec -anever":                         true,
		`codex -c sandbox_mode="danger-full-access"`: true,
		"env A=b gemini -dy":                         true,
		"gemini --approval-mode=yolo":                true,
		"my --trust=all":                             true,
		"my --trust none":                            false,
		"gemini --yolo=false":                        false,
		"gemini -- --yolo":                           false,
		"claude --permission-mode plan":              false,
		"codex -s read-only":                         false,
		"apt-get -y install gemini":                  false,
	} {
		if _, flag := a.Find(strings.Fields(line)); (flag != "") != want {
			t.Errorf("%s: found %q", line, flag)
		}
	}
	files, _ := builtIn.ReadDir("profiles")
	for _, f := range files {
		p, _ := load(strings.TrimSuffix(f.Name(), ".toml"), nil)
		if _, flag := a.Find(append([]string{p.Name}, p.Yolo...)); flag == "" {
			t.Errorf("the yolo of %s is not known", p.Name)
		}
	}
}

func FuzzApproving(f *testing.F) {
	f.Add("codex -c -a= -s")
	a := NewApproving(nil)
	f.Fuzz(func(t *testing.T, line string) {
		argv := strings.Split(line, " ")
		a.Find(argv)
		if _, flag := a.Find(append([]string{"gemini", "--yolo"}, argv...)); flag == "" {
			t.Error("later words hid the flag")
		}
	})
}
