package install

import (
	"os"
	"strings"
	"testing"
)

func TestExamineFindsWhatSilencesAHook(t *testing.T) {
	file := func(name, content string) func(*rig) {
		return func(r *rig) { r.write(name, strings.ReplaceAll(content, "ROOT", r.root)) }
	}
	edit := func(name, old, with string) func(*rig) { return func(r *rig) { r.edit(name, old, with) } }
	env := func(name, value string) func(*rig) { return func(r *rig) { r.env[name] = value } }
	folders := func(content string) func(*rig) {
		return func(r *rig) {
			clear(r.env)
			file("home/.gemini/trustedFolders.json", content)(r)
		}
	}
	onMac := func(name, content string) func(*rig) {
		return func(r *rig) {
			r.MacSupport = r.root + "/support"
			r.write("support/"+name, content)
		}
	}
	const managed, copilot = "etc/claude-code/managed-settings.json", "home/.copilot/hooks/cordon.json"
	const off, claude, codex = `{"disableAllHooks": true}`, "home/.claude/settings.json", "home/.codex/config.toml"
	for _, c := range []struct {
		harness string
		change  func(*rig)
		effect  Effect // none if the change does no harm
		cause   string
	}{
		{"claude", file("project/.claude/settings.json", off), Silenced, "project/.claude/settings.json sets disableAllHooks"},
		{"claude", file("project/.claude/settings.local.json", `{"disableAllHooks": true, "DisableAllHooks": false}`), Silenced, "local.json"},
		{"claude", func(r *rig) {
			r.write("project/.claude/settings.json", off)
			r.write("project/.claude/settings.local.json", `{"disableAllHooks": false}`)
		}, "", ""},
		{"claude", file("etc/claude-code/managed-settings.d/a.json", `{"allowManagedHooksOnly": true}`), Silenced, "allowManagedHooksOnly"},
		{"claude", file("project/.claude/settings.json", `{"env": {"CLAUDE_CODE_SIMPLE": "1"}}`), Silenced, "env.CLAUDE_CODE_SIMPLE"},
		{"claude", env("CLAUDE_CODE_SIMPLE", "1"), Silenced, "CLAUDE_CODE_SIMPLE is set"},
		{"claude", env("CLAUDE_CODE_SAFE_MODE", "1"), Silenced, "CLAUDE_CODE_SAFE_MODE is set"},
		{"claude", env("CLAUDE_CODE_RESTRICTED", "1"), Silenced, "CLAUDE_CODE_RESTRICTED is set"},
		{"claude", func(r *rig) {
			edit(claude, "{", `{"env": {"CLAUDE_CODE_SAFE_MODE": "1"},`)(r)
			r.write("project/.claude/settings.json", `{"env": {"CLAUDE_CODE_SAFE_MODE": "0"}}`)
		}, Silenced, "env.CLAUDE_CODE_SAFE_MODE"},
		{"claude", file(managed, `{"strictPluginOnlyCustomization": true}`), Silenced, "sets strictPluginOnly"},
		{"claude", file(managed, `{"strictPluginOnlyCustomization": ["mcp", "hooks"]}`), Silenced, "lists hooks"},
		{"claude", file(managed, `{"strictPluginOnlyCustomization": ["skills"]}`), "", ""},
		{"claude", onMac("ClaudeCode/managed-settings.json", off), Silenced, "ClaudeCode/managed"},
		{"claude", edit(claude, "{", "{ // mine"), Silenced, "a comment"},
		{"claude", edit(claude, "{", bom+"{"), "", ""},
		{"claude", edit(claude, "{", "{{"), Silenced, "cannot be loaded"},
		{"claude", edit(claude, "Bash|", ""), Silenced, "not as this cordon writes it"},
		{"claude", edit(claude, `"type"`, `"async": true, "type"`), Silenced, "not as this cordon writes it"},
		{"claude", edit(claude, "hook claude", "hook claude --mode off"), Silenced, "the mode is off"},
		{"claude", func(r *rig) { r.Mode = "off" }, Silenced, "the mode is off"},
		{"claude", func(r *rig) { r.Mode = "audit" }, Weakened, "only records"},
		{"claude", func(r *rig) { must(t, os.Remove(r.Program)) }, Blocked, "missing"},
		{"claude", func(r *rig) { r.Program = "/bin/sh" }, Weakened, "not this cordon"},
		{"claude", func(r *rig) { r.Project, r.Dir = r.root+"/bin", r.root+"/bin" }, Blocked, "could replace"},
		{"claude", file("project/.claude/settings.json", `{"sandbox": {"enabled": true}}`), Hindered, "own sandbox"},
		{"claude", file("project/.claude/settings.json", `{"permissions": {"deny": ["Bash(rm:*)"]}}`), Unruled, "Bash(...) rules"},
		{"codex", file("etc/codex/config.toml", ""), Hindered, "own sandbox"},
		{"codex", func(r *rig) {
			r.write("etc/codex/config.toml", "")
			r.Mode = "tool"
		}, "", ""},
		{"codex", file(codex, ""), Silenced, "not trusted"},
		{"codex", edit("home/.codex/hooks.json", `"PreToolUse": [`, `"PreToolUse": [{},`), Silenced, "not trusted"},
		{"codex", edit(codex, "trusted_hash", "enabled = false\ntrusted_hash"), Silenced, "switched off"},
		{"codex", edit("home/.codex/hooks.json", "{", bom+"{"), Silenced, "byte-order mark"},
		{"codex", file("project/.codex/config.toml", "features.hooks = false"), Silenced, "features.hooks"},
		{"codex", file("etc/codex/requirements.toml", "allow_managed_hooks_only = true"), Silenced, "allow_managed_hooks_only"},
		{"gemini", file("project/.gemini/settings.json", `{"hooksConfig": {"enabled": false}}`), Silenced, "hooksConfig.enabled"},
		{"gemini", file("etc/gemini-cli/settings.json", `{"hooksConfig": {"disabled": ["cordon"]}}`), Silenced, "hooksConfig.disabled"},
		{"gemini", file("project/.gemini/settings.json", `{"hooksConfig": {"disabled": ["other"]}}`), "", ""},
		{"gemini", onMac("GeminiCli/settings.json", `{"hooksConfig": {"enabled": false}}`), Silenced, "GeminiCli"},
		{"gemini", env("GEMINI_RESTRICTED_MODE", "true"), Silenced, "trust no folder"},
		{"gemini", folders(`{"ROOT": "TRUST_FOLDER", "ROOT/project": "DO_NOT_TRUST"}`), Silenced, "does not trust"},
		{"gemini", folders(`{"ROOT/home": "TRUST_FOLDER"}`), Weakened, "until you trust"},
		{"gemini", folders(`{"ROOT/home": "TRUST_PARENT"}`), "", ""},
		{"opencode", env("OPENCODE_PURE", "true"), Silenced, "OPENCODE_PURE"},
		{"opencode", edit("home/.config/opencode/plugins/cordon.js", `"bash"`, `"none"`), Silenced, "not as this cordon writes it"},
		{"copilot", file("project/.github/copilot/settings.json", off), Silenced, "disableAllHooks"},
		{"copilot", edit(copilot, "{", `{"disableAllHooks": true,`), Silenced, "disableAllHooks"},
		{"copilot", edit(copilot, "{", "{ // mine"), Silenced, "a comment"},
		{"copilot", edit(copilot, "{", bom+"{"), Silenced, "byte-order mark"},
		{"copilot", edit(copilot, `"version": 1`, `"version": 2`), Silenced, "another version"},
		{"copilot", edit(copilot, `"version": 1,`, ""), "", ""},
	} {
		t.Run(c.harness+"/"+c.cause, func(t *testing.T) {
			r := newRig(t)
			if r.install(c.harness, User, Added); r.problems() != "" {
				t.Fatal("before the change:", r.problems())
			}
			c.change(r)
			if got := r.problems(); (got == "") != (c.effect == "") || !strings.HasPrefix(got, string(c.effect)) || !strings.Contains(got, c.cause) {
				t.Fatalf("got %q", got)
			}
			if fix := r.Examine()[0].Problems; c.effect == Silenced && strings.HasPrefix(fix[0].Fix, "run `cordon install "+c.harness+"`") {
				if r.install(c.harness, User, Updated); r.problems() != "" {
					t.Fatal("after its fix:", r.problems())
				}
			}
		})
	}
}

func TestAProjectsHookIsMissedFromBelow(t *testing.T) {
	r := newRig(t)
	r.install("claude", Project, Added)
	if r.Dir += "/sub"; !strings.Contains(r.problems(), "does not read") {
		t.Errorf("got %q", r.problems())
	}
}

func TestAProjectsHookNeedsTheHarnesssTrust(t *testing.T) {
	for name, trust := range map[string][2]string{
		"codex":   {"home/.codex/config.toml", "[projects.'PROJECT']\ntrust_level = 'trusted'\n"},
		"copilot": {"home/.copilot/config.json", `{"trustedFolders": ["PROJECT"]}`},
	} {
		r := newRig(t)
		if r.install(name, Project, Added); !strings.Contains(r.problems(), "trust") {
			t.Errorf("%s: got %q", name, r.problems())
		}
		r.uninstall(name, Project, Removed)
		r.write(trust[0], strings.ReplaceAll(trust[1], "PROJECT", r.Project))
		if r.install(name, Project, Added); r.problems() != "" {
			t.Errorf("%s: got %q", name, r.problems())
		}
	}
}
