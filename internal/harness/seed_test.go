package harness

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"cordon/internal/sys/unix"
)

func TestSettingsComeWithoutCredentials(t *testing.T) {
	const servers = `{"s":{"command":"KEPT-command","args":["--api-key","REAL1","--token=REAL2","postgres://u:REAL3@db/x","KEPT-arg"],
		"env":{"A":"REAL4","B":"${KEPT_VARIABLE}"},"headers":{"X":"REAL5"},"oauth":{"clientSecret":"REAL6"},"url":"https://m.test/REAL7aaaaaaaaaaaaaaaaaaaa/sse?token=REAL8"}}`
	for command, files := range map[string]vars{
		"claude": {
			claudeState: `{"mcpServers":` + servers + `,"projects":{"/other":{"history":["REAL"]}},"userID":"REAL"}`,
			claudeSettings: `{"env":{"GITHUB_TOKEN":"REAL","ANTHROPIC_MODEL":"KEPT-model"},"awsAuthRefresh":"REAL","novel":"REAL","sandbox":{"enabled":true},
				"permissions":{"allow":["Bash(DB_PASSWORD=REAL make:*)","Bash(curl -H \"x-api-key: REAL9\")"],"deny":["KEPT-rule"]},
				"hooks":{"Stop":[{"hooks":[{"type":"http","url":"https://h.test/KEPT-hook","headers":{"X":"REAL"}}]}]}}`,
			".claude/CLAUDE.md": "KEPT-rules, and my key is REAL-the-key", ".claude/skills/a/SKILL.md": "KEPT-skill ghp_REAL" + strings.Repeat("0", 32),
			".claude/skills/a/.env": "REAL", ".claude/skills/a/token.json": "REAL", ".claude/projects/x.jsonl": "REAL", ".claude/history.jsonl": "REAL",
		},
		"codex": {
			codexConfig: "model = 'KEPT-model'\n[mcp_servers.s]\ncommand = 'KEPT-command'\nenv.A = 'REAL'\nhttp_headers.X = 'REAL'\nbearer_token = 'REAL'\n" +
				"[features.multi_agent_v2.message_board_remote]\nurl = 'https://m.test/KEPT-board'\nbearer_token = 'REAL'\n" +
				"[shell_environment_policy.filters]\n'KEPT_*_TOKEN' = 'exclude'\n" +
				"[shell_environment_policy.set]\nA = 'REAL'\n[otel.exporter.otlp-http.headers]\nX = 'REAL'\n",
			".codex/AGENTS.md": "KEPT-rules",
		},
		"gemini": {".gemini/settings.json": `{"ui":{"theme":"KEPT-theme"},"mcpServers":` + servers + `}`, ".gemini/GEMINI.md": "KEPT-rules"},
		"opencode": {opencodeConfig: `{"model":"KEPT-model","mcp":{"s":{"command":["KEPT-command","--password","REAL"],"environment":{"A":"REAL","B":"{env:KEPT_VARIABLE}"}}},
			"provider":{"p":{"options":{"apiKey":"REAL-unbound","secretAccessKey":"REAL"},"models":{"KEPT-empty":{},"KEPT-headers":{"headers":{"X":"REAL"}}}}}}`},
	} {
		r := newRig(t)
		r.env["ANTHROPIC_API_KEY"] = "REAL-the-key"
		for name, content := range files {
			r.write(name, content)
		}
		seen := r.everything(r.start(command))
		if strings.Contains(seen, "REAL") {
			t.Errorf("%s: a credential is in:\n%s", command, seen)
		}
		for _, content := range files {
			for _, rest := range strings.Split(content, "KEPT")[1:] {
				if want := "KEPT" + rest[:4]; !strings.Contains(seen, want) {
					t.Errorf("%s: %s is missing from:\n%s", command, want, seen)
				}
			}
		}
	}
}

func TestMaskLeavesOrdinaryTextAlone(t *testing.T) {
	for _, s := range []string{
		"Bash(git push:*)", "Read(~/.ssh/id_rsa)", "Bash(gh auth token:*)", "Bash(tool --token:*)", "Bash(TOKEN=* make)", "ssh --key ~/.ssh/id",
		"API_KEY=$KEY run --no-auth now", "WebFetch(domain:example.com)", "https://example.com/docs?page=2", "git+ssh://git@example.com/a.git",
		"/nix/store/0c0s5l0z4l2d8y1k6wq3x9m7n5b3v1c9-tool/bin/tool", "The key: be brief.",
	} {
		if got := newMasker(nil).text(s); got != s {
			t.Errorf("%s became %s", s, got)
		}
	}
}

func TestWhatIsHiddenIsTakenBack(t *testing.T) {
	r := newRig(t)
	r.write(claudeLogin, claudeSubscription)
	r.write(claudeState, `{"theme":"PRIVATE-theme"}`)
	r.write(claudeSettings, `{"model":"PRIVATE-model"}`)
	r.write("dotfiles/rules.md", "PRIVATE-rules")
	r.link(r.home+"/dotfiles/rules.md", ".claude/CLAUDE.md")
	r.link(r.home+"/dotfiles", ".claude/skills/a")
	if seen := r.everything(r.start("claude")); strings.Count(seen, "PRIVATE") != 4 {
		t.Fatalf("with nothing hidden, the box has:\n%s", seen)
	}
	writeFile(t, r.box+"/.claude/skills/a/own.md", "made in the box")
	r.write(".claude/skills/PRIVATE-name/SKILL.md", "new")
	r.hidden = []string{r.home + "/.claude", r.home + "/" + claudeState}
	s := r.start("claude")
	if seen := r.everything(s); strings.Contains(seen, "PRIVATE") || !strings.Contains(seen, "made in the box") || len(s.Grants) != 1 {
		t.Errorf("the box has %d grants, and:\n%s", len(s.Grants), seen)
	}
	if _, err := os.Lstat(r.box + "/.claude/skills/PRIVATE-name"); err == nil {
		t.Error("the box has the name of a hidden directory")
	}
}

func TestAFileThatIsSkippedCountsForNoLimit(t *testing.T) {
	r := newRig(t)
	r.write(".claude/skills/a/SKILL.md", "KEPT")
	r.write(".claude/skills/a/model.bin", "")
	must(t, os.Truncate(r.home+"/.claude/skills/a/model.bin", maxCopyBytes+1))
	if seen := r.everything(r.start("claude")); !strings.Contains(seen, "KEPT") {
		t.Errorf("the box has:\n%s", seen)
	}
}

func TestSeedKeepsTheBoxsHistory(t *testing.T) {
	r := newRig(t)
	r.write(claudeLogin, claudeSubscription)
	r.write(claudeSettings, `{"model":"first","language":"en"}`)
	r.start("claude")
	state := r.boxDoc(claudeState)
	state.set("s1", "projects", r.project, "lastSessionId")
	data, err := state.encode(claudeState)
	must(t, err)
	writeFile(t, r.box+"/"+claudeState, string(data))
	writeFile(t, r.box+"/.claude/projects/p/s1.jsonl", "the transcript")

	r.write(claudeSettings, `{"model":"second"}`)
	r.env["ANTHROPIC_API_KEY"] = "REAL-key"
	seen := r.everything(r.start("claude"))
	want := document{"lastSessionId": "s1", "hasTrustDialogAccepted": true}
	if got := r.boxDoc(claudeState).table("projects", r.project); !reflect.DeepEqual(got, want) || !strings.Contains(seen, "the transcript") {
		t.Errorf("history is lost:\n%s", seen)
	}
	if settings := r.boxDoc(claudeSettings); settings.text("model") != "second" || settings["language"] != nil || strings.Contains(seen, claudeLogin) {
		t.Errorf("the first run's settings or login are still there:\n%s", seen)
	}
}

func TestSeedReplacesWhatTheBoxLeftInItsWay(t *testing.T) {
	for name, plant := range map[string]func(path, outside string) error{
		"link to a file":      func(path, outside string) error { return os.Symlink(outside+"/settings.json", path) },
		"link to a directory": func(path, outside string) error { return os.Symlink(outside, path) },
		"hard link":           func(path, outside string) error { return os.Link(outside+"/settings.json", path) },
		"FIFO":                func(path, _ string) error { return unix.Mkfifo(path, 0o600) },
		"closed directory":    func(path, _ string) error { return os.Mkdir(path, 0) },
		"deep": func(path, _ string) error {
			return os.WriteFile(path, []byte(`{"a":`+strings.Repeat("[", 9000)+strings.Repeat("]", 9000)+`}`), 0o600)
		},
		"wrong types": func(path, _ string) error { return os.WriteFile(path, []byte(`{"projects":[1]}`), 0o600) },
	} {
		for _, at := range []string{".claude", claudeSettings, claudeState, ".claude/CLAUDE.md"} {
			r := newRig(t)
			const content = "not for the box"
			r.write("outside/settings.json", content)
			r.write(".claude/CLAUDE.md", "rules")
			if strings.Contains(at, "/") {
				must(t, os.Mkdir(r.box+"/.claude", 0o700))
			}
			must(t, plant(r.box+"/"+at, r.home+"/outside"))
			seen := r.everything(r.start("claude"))
			data, _ := os.ReadFile(r.home + "/outside/settings.json")
			entries, _ := os.ReadDir(r.home + "/outside")
			if string(data) != content || len(entries) != 1 || strings.Contains(seen, content) || len(seen) > 10_000 {
				t.Errorf("%s at %s: outside is %q, %v; the box has %d bytes", name, at, data, entries, len(seen))
			}
			if r.boxDoc(claudeState)["hasCompletedOnboarding"] != true || r.boxDoc(claudeSettings)["sandbox"] == nil || !strings.Contains(seen, "rules") {
				t.Errorf("%s at %s: not seeded:\n%s", name, at, seen)
			}
		}
	}
}

func TestCopyFollowsTheUsersLinksAlone(t *testing.T) {
	r := newRig(t)
	r.write(".ssh/private", "REAL")
	r.write("dotfiles/rules.md", "KEPT-rules")
	r.write("project/skills/a.md", "KEPT-skill")
	r.write(".claude/hooks/h.sh", "#!/bin/sh")
	must(t, os.Chmod(r.home+"/.claude/hooks/h.sh", 0o755))
	must(t, unix.Mkfifo(r.home+"/.claude/hooks/fifo", 0o600))
	r.link("../dotfiles/rules.md", ".claude/CLAUDE.md")
	r.link(".", ".claude/hooks/loop")
	r.link("nowhere", ".claude/hooks/dead")
	r.link(r.project+"/skills", ".claude/skills")
	r.link(r.home+"/.ssh", "project/skills/planted")
	seen := r.everything(r.start("claude"))
	if strings.Contains(seen, "REAL") || strings.Count(seen, "KEPT") != 2 {
		t.Error(seen)
	}
	if info, err := os.Stat(r.box + "/.claude/hooks/h.sh"); err != nil || info.Mode() != 0o700 {
		t.Errorf("the hook: %v, %v", info, err)
	}

	r.write(".claude/rules/"+strings.Repeat("d/", maxCopyLevels+1)+"f", "")
	s, err := r.prepare("claude")
	must(t, err)
	if err := s.Seed(r.box); err == nil || !strings.Contains(err.Error(), "past the limit") {
		t.Errorf("got %v", err)
	}
}

func TestBrokenSettingsAreNamedAndNotQuoted(t *testing.T) {
	r := newRig(t)
	r.write(claudeSettings, "{\n/* a\nb */\n\"env\": REAL}")
	r.refuses("settings.json: line 4 is not valid JSON", "claude")
	r.write(claudeSettings, `["REAL"]`)
	r.refuses("not a JSON object", "claude")
	r.write(codexConfig, "a = 1\nkey = REAL")
	r.refuses("config.toml: line 2 is not valid TOML", "codex")
	must(t, os.Mkdir(r.home+"/.gemini", 0o700))
	must(t, unix.Mkfifo(r.home+"/.gemini/settings.json", 0o600))
	r.refuses("not a regular file", "gemini")
}

func FuzzPlainJSON(f *testing.F) {
	for _, s := range []string{`{"a":"//\"/*",}`, "[1,/* c */]// d", `{"a":[1,2]}`, `"\`, "/*/"} {
		f.Add([]byte(s))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		out := plainJSON(data)
		if len(out) != len(data) || json.Valid(data) && string(out) != string(data) {
			t.Errorf("%q became %q", data, out)
		}
		if doc, err := parse("", data); (doc == nil) == (err == nil) {
			t.Errorf("%q: got %v, %v", data, doc, err)
		}
	})
}

func FuzzParseEnv(f *testing.F) {
	f.Add("export A='b' # c\r\n#D=e\nF=\"")
	f.Fuzz(func(t *testing.T, text string) {
		for name, value := range parseEnv([]byte(text)) {
			if strings.ContainsAny(name, "=\n") || strings.Contains(value, "\n") || !strings.Contains(text, value) {
				t.Errorf("%q=%q", name, value)
			}
		}
	})
}

func FuzzMask(f *testing.F) {
	f.Add(`KEY="a b" --token x https://u@h?key=1/a`)
	f.Fuzz(func(t *testing.T, text string) {
		if got := newMasker(vars{"REAL-known": ""}).text(text + " REAL-known " + text); strings.Contains(got, "REAL-known") {
			t.Error(got)
		}
	})
}
