package harness

import (
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

func configure(t *testing.T, text string) (configured map[string]Profile) {
	must(t, toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&configured))
	return configured
}

func TestBuiltInProfilesPassTheOperatorsChecks(t *testing.T) {
	for _, name := range []string{"claude", "codex", "gemini", "opencode"} {
		p, ok := Find("/opt/bin/"+name, nil)
		if !ok || p.Name != name {
			t.Fatalf("%s: got %v", name, p)
		}
		must(t, p.check())
	}
	for _, command := range []string{"true", "", ".", "..", "claude.toml", "claude/x"} {
		if p, ok := Find(command, nil); ok {
			t.Errorf("%q is taken for %s", command, p.Name)
		}
	}
	if _, err := Named("cluade", nil); err == nil {
		t.Error("found a harness that does not exist")
	}
}

func TestConfigurationExtendsAndAdds(t *testing.T) {
	r := newRig(t)
	r.env = vars{"WORK_KEY": "REAL-work", "TOOL_KEY": "REAL-tool", "TOOL_MODEL": "m"}
	r.write(claudeSettings, `{"model":"opus","novel":1}`)
	r.write(".tool/rules.md", "be brief")
	r.configured = configure(t, `
		[claude]
		commands = ["cc"]
		allow = ["@npm"]
		keys.api = { variables = ["WORK_KEY"], url = "https://work.test", paths = ["POST /v1/files"] }
		settings.".claude/settings.json" = { keep = ["novel"], set.verbose = true }
		[tool]
		env = ["TOOL_MODEL", "TOOL_TELEMETRY=0", "UNSET"]
		copy = [".tool/rules.md"]
		keys.api = { variables = ["TOOL_KEY"], url = "https://tool.test/v1" }`)
	must(t, Check(r.configured))

	s := r.start("cc")
	settings := r.boxDoc(claudeSettings)
	if settings.text("model") != "opus" || settings.number("novel") != 1 || settings["verbose"] != true || settings.get("sandbox", "enabled") != false {
		t.Errorf("settings: %v", settings)
	}
	if !slices.Equal(s.Allow, []string{"@npm", "work.test:443"}) || !slices.Contains(s.Env, "ANTHROPIC_BASE_URL=https://work.test") {
		t.Errorf("allow %v, env %v", s.Allow, s.Env)
	}
	for _, path := range []string{"/v1/files", "/v1/messages"} {
		if got := r.sent(s, "POST https://work.test"+path); got != "REAL-work" {
			t.Errorf("%s gets %q", path, got)
		}
	}

	s = r.start("tool")
	if r.sent(s, "PUT https://tool.test/v1/any") != "REAL-tool" || !slices.Equal(s.Env[1:], []string{"TOOL_MODEL=m", "TOOL_TELEMETRY=0"}) || !strings.Contains(r.everything(s), "be brief") {
		t.Error(r.everything(s))
	}
	r.yolo = true
	r.refuses("set yolo in [harness.tool]", "tool")
}

func TestCheckNamesTheMistake(t *testing.T) {
	for text, want := range (vars{
		`none.note = "x"`: "--harness none", `x.allow = ["a b"]`: "[harness.x]", `x.copy = ["../x"]`: "from the home", `x.copy = ["/etc"]`: "from the home",
		`x.copy = ["~/x"]`: "from the home", `x.settings."../x".state = true`: "from the home", `x.keys.a.url = "x"`: "not an http",
		`x.paths = ["/v1"]`: "methods and a path", `x.moved.a = "b"`: "start with a variable", `x.env = ["a b"]`: "name",
	}) {
		if err := Check(configure(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestCodexOverridesMayHaveSpaces(t *testing.T) {
	r := newRig(t)
	r.env["CODEX_API_KEY"] = "REAL-key"
	if s := r.start("codex", "-c", "openai_base_url = https://work.test/v1"); !strings.Contains(strings.Join(s.Allow, " "), "work.test") {
		t.Errorf("it may reach %q", s.Allow)
	}
}

func TestFlagsGoWhereTheCLITakesThem(t *testing.T) {
	const (
		claude = `--settings {"sandbox":{"enabled":false}} --dangerously-skip-permissions`
		codex  = `-c sandbox_mode="danger-full-access" --dangerously-bypass-approvals-and-sandbox`
	)
	for command, want := range (vars{
		"claude -p update":        "claude " + claude + " -p update",
		"claude mcp list":         "claude mcp list",
		"codex":                   "codex " + codex,
		"codex -m x exec go":      "codex -m x exec " + codex + " go",
		"codex --oss exec go":     "codex --oss exec " + codex + " go",
		"codex --yolo":            `codex -c sandbox_mode="danger-full-access" --yolo`,
		"codex --not-so-yolo e":   "codex --not-so-yolo e " + codex,
		"codex -c a=1 exec go":    `codex -c a=1 -c sandbox_mode="danger-full-access" exec --dangerously-bypass-approvals-and-sandbox go`,
		"codex -ca=1 e -cb=2":     "codex -ca=1 e " + codex + " -cb=2",
		"codex e resume -ca=1":    `codex e --dangerously-bypass-approvals-and-sandbox resume -c sandbox_mode="danger-full-access" -ca=1`,
		"codex exec -- -c":        "codex exec " + codex + " -- -c",
		"gemini -y":               "gemini -y",
		"opencode --pure run a":   "opencode --pure run --auto a",
		"codex login status":      "codex login status",
		"gemini --yolo -p go":     "gemini --yolo -p go",
		"gemini -- --yolo":        "gemini --yolo -- --yolo",
		"opencode run go":         "opencode run --auto go",
		"opencode --port=1 run a": "opencode --port=1 run --auto a",
		"opencode dir run":        "opencode --auto dir run",
	}) {
		r := newRig(t)
		r.yolo = true
		if got := strings.Join(r.start(strings.Fields(command)...).Argv, " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestInstallOffThePath(t *testing.T) {
	r := newRig(t)
	r.write("opt/node_modules/@openai/codex/bin/codex.js", "")
	r.link("../opt/node_modules/@openai/codex/bin/codex.js", "bin/codex")
	s := r.start(r.home + "/bin/codex")
	if !slices.Equal(s.Read, []string{r.home + "/opt/node_modules"}) || !strings.HasSuffix(s.Argv[0], "/codex.js") {
		t.Errorf("reads %v, runs %v", s.Read, s.Argv)
	}
	r.write("private", "")
	r.link(r.home+"/private", "project/codex")
	if s := r.start(r.project + "/codex"); len(s.Read) != 0 {
		t.Errorf("the project's link shows %v", s.Read)
	}
}

func BenchmarkFindNone(b *testing.B) {
	for b.Loop() {
		Find("true", nil)
	}
}
