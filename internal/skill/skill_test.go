package skill

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cordon/internal/audit/ledger"
	"cordon/internal/install"
)

// writes returns what a text says that could write to an audit by itself, or that
// is no hand-over to cordon audit.
func writes(text string) (found []string) {
	for _, rule := range ledger.Verbs() {
		form := `(?i)\breport\s+` + string(rule.Verb) + `\b`
		if slices.Contains(rule.Roles, ledger.Person) {
			form = `(?i)\btriage\s+(\S+\s+){1,3}\S*` + string(rule.Verb) + `\b`
		}
		found = append(found, regexp.MustCompile(form).FindAllString(text, -1)...)
	}
	allowed := regexp.MustCompile(`^(CORDON_ROLE|cordon audit( (init|init --focus TEXT|next|loop|status|status --json|show ID|triage))?)$`)
	for i, code := range strings.Split(text, "`") {
		if i%2 == 1 && !allowed.MatchString(code) {
			found = append(found, code)
		}
	}
	return found
}

func TestNoLauncherWritesByItself(t *testing.T) {
	for _, text := range launchers() {
		if found := writes(text); found != nil || !strings.HasSuffix(text, wording) || !strings.Contains(text, "Run `cordon audit ") {
			t.Errorf("%s writes with %q, lacks the wording, or hands nothing over", field(text, "name"), found)
		}
	}
	planted := []string{"`echo x >> 1.jsonl`", "`cordon apply`", "`cordon audit status; rm x`"}
	for _, rule := range ledger.Verbs() {
		if rule.Verb.Status() != "" {
			planted = append(planted, "cordon audit triage F-0001 "+string(rule.Verb))
		} else {
			planted = append(planted, "cordon report "+string(rule.Verb))
		}
	}
	for _, line := range planted {
		if writes(launchers()[0]+"Then run "+line) == nil {
			t.Errorf("%s went unnoticed", line)
		}
	}
}

func TestEachSkillHasWhatHarnessesNeed(t *testing.T) {
	var names []string
	for _, s := range All() {
		names = append(names, strings.TrimPrefix(s.Name, prefix))
		// A colon or a hash would make the YAML mean something else.
		if !strings.HasPrefix(s.Text, "---\n") || s.Description == "" || len(s.Description) > 1024 || strings.Contains(s.Description, ": ") || strings.Contains(s.Description, " #") {
			t.Errorf("%s: %q", s.Name, s.Description)
		}
	}
	if got := strings.Join(names, " "); got != "plan audit triage remediate verify status work" {
		t.Error(got)
	}
}

func TestVariablesMoveTheFolder(t *testing.T) {
	env := map[string]string{"CLAUDE_CONFIG_DIR": "/c", "GEMINI_CLI_HOME": "/g", "HOME": "relative"}
	want := map[string]Dir{"claude": "/c/skills", "gemini": "/g/.agents/skills", "codex": "/h/.agents/skills", "opencode": "/h/.agents/skills", "copilot": "/h/.agents/skills"}
	for _, harness := range install.Harnesses() {
		if got, err := DirOf(harness, "/h", func(name string) string { return env[name] }); err != nil || got != want[harness] {
			t.Errorf("%s: %s, %v", harness, got, err)
		}
	}
}

func TestAnUpgradeReplacesOnlyWhatCordonWrote(t *testing.T) {
	s := All()[0]
	released, err := os.ReadFile("testdata/installed-1.md")
	if err != nil {
		t.Fatal(err)
	}
	for old, want := range map[string]install.Outcome{
		string(released): install.Updated,
		s.Text:           install.Updated,
		"\ufeff" + strings.ReplaceAll(stamped(s.Text), "\n", "\r\n"): install.Unchanged,
		"mine\n" + stamped(s.Text):                                   "",
		stamped(s.Text) + "mine\n":                                   "",
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, s.Name, "SKILL.md")
		if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(old), 0o600) != nil {
			t.Fatal(err)
		}
		results, err := Dir(dir).Install([]Skill{s}, false)
		now, _ := os.ReadFile(path)
		if (err != nil) != (want == "") || err == nil && results[0].Outcome != want || (string(now) != old) != (want == install.Updated) {
			t.Errorf("%.30q: %v, %v", old, results, err)
		}
	}
}
