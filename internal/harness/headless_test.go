package harness

import (
	"slices"
	"strings"
	"testing"
)

func TestHeadless(t *testing.T) {
	for given, want := range map[string]string{
		"claude":                   "claude -p --dangerously-skip-permissions",
		"/opt/claude --model opus": "/opt/claude -p --dangerously-skip-permissions --model opus",
		"claude --print --permission-mode=bypassPermissions": "claude --print --permission-mode=bypassPermissions",
		"codex -m o3":          "codex exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox -m o3",
		"codex exec --yolo":    "codex exec --skip-git-repo-check --yolo",
		"codex --oss exec":     "codex --oss exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox",
		"codex --yolo -p exec": "codex exec --skip-git-repo-check --yolo -p exec",
		"gemini":               "gemini --yolo",
		"opencode":             "opencode run --title cordon --auto",
		"sh agent.sh":          "sh agent.sh",
	} {
		got := Headless(strings.Fields(given))
		if strings.Join(got, " ") != want || !slices.Equal(Headless(got), got) {
			t.Errorf("%s: got %q, then %q", given, got, Headless(got))
		}
	}
	if got := strings.Join(Metered([]string{"gemini", "-o", "text"}), " "); got != "gemini --yolo -o text" {
		t.Errorf("the user's format was not kept: %s", got)
	}
	if got := Metered([]string{"codex", "--experimental-json"}); slices.Contains(got, "--json") {
		t.Errorf("one flag is given twice: %q", got)
	}
	if got := Metered([]string{"codex"}); got[1] != "exec" || !slices.Contains(got, "--json") {
		t.Errorf("got %q", got)
	}
}

func TestModel(t *testing.T) {
	for given, want := range map[string]string{"codex -m o3": "o3", "claude --model=opus": "opus", "python -m agent": "", "claude": ""} {
		if got := Model(strings.Fields(given)); got != want {
			t.Errorf("%s: got %q", given, got)
		}
	}
}
