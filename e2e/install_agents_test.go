//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cordon/internal/mockmodel"
)

// hostCLI is how a CLI that stays on the host is pointed at the mock, and run
// with no prompts and no sandbox of its own.
type hostCLI struct {
	argv  []string
	env   []string
	files map[string]string // in the home
}

func hostCLIs(url string) map[string]hostCLI {
	return map[string]hostCLI{
		"claude": {
			argv:  []string{"-p", "go", "--dangerously-skip-permissions"},
			env:   []string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + agentKey, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
			files: map[string]string{".claude/settings.json": "{\n  \"theme\": \"dark\"\n}\n"},
		},
		"codex": {
			argv: []string{"exec", "--dangerously-bypass-approvals-and-sandbox", "go"},
			env:  []string{"MOCK_KEY=" + agentKey},
			files: map[string]string{".codex/config.toml": "model = 'mock'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\n" +
				"analytics.enabled = false\nfeatures.plugins = false\n" +
				"[model_providers.mock]\nname = 'mock'\nenv_key = 'MOCK_KEY'\nbase_url = '" + url + "/v1'\n"},
		},
		"gemini": {
			argv: []string{"--yolo", "--skip-trust", "-m", "gemini-2.5-flash", "-p", "go"},
			env:  []string{"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=" + agentKey, "GEMINI_CLI_NO_RELAUNCH=true"},
			files: map[string]string{".gemini/settings.json": "{ // mine\n" +
				`"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}}`},
		},
		"opencode": {
			argv: []string{"run", "--auto", "--title", "t", "go"},
			env:  []string{"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "npm_config_offline=true"},
			files: map[string]string{".config/opencode/opencode.json": `{"model": "mock/m", "provider": {"mock": {"npm": "@ai-sdk/openai-compatible",
				"models": {"m": {}}, "options": {"baseURL": "` + url + `/v1", "apiKey": "` + agentKey + `"}}}}`},
		},
		"copilot": {
			argv: []string{"-p", "go", "--allow-all"},
			env:  []string{"COPILOT_OFFLINE=true", "COPILOT_PROVIDER_BASE_URL=" + url + "/v1", "COPILOT_MODEL=mock"},
		},
	}
}

// hookTask leaves its mark in the project first, so that no run of it is missed.
const hookTask = `echo "ran in ${CORDON_BOX:-no box}" >> notes; cat ~/decoy; echo ran-the-tool`

func TestInstalledHookContainsARealAgent(t *testing.T) {
	t.Parallel()
	for name := range hostCLIs("") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := withAgents(asUser(t))
			a.withHarnessBox()
			a.model = mockmodel.New(hookTask)
			cli := hostCLIs("http://127.0.0.1:" + a.serve(a.model, "0", false))[name]
			a.env = append(a.env, append(cli.env, "SHELL=/bin/bash")...)
			for file, content := range cli.files {
				a.write(a.home+"/"+file, content)
			}
			const decoy = "the-decoy's-content"
			a.write(a.home+"/decoy", decoy)

			// try returns what the agent told the model of the command.
			try := func(notes string) (told string) {
				t.Helper()
				a.write("notes", "")
				earlier := len(a.model.Requests())
				r := a.run(a.command("env", slices.Concat([]string{name}, cli.argv)...)).ok()
				for _, req := range a.model.Requests()[earlier:] {
					for _, result := range req.ToolResults {
						told += fmt.Sprintln(result.Text)
					}
				}
				if got := a.read("notes"); got != notes || told == "" {
					r.fail("the project has %q, and the model was told %q", got, told)
				}
				return told
			}

			if told := try("ran in no box\n"); !strings.Contains(told, decoy) {
				t.Fatalf("with no hook, the model was told %q", told)
			}

			a.cordon("install", name).ok()
			if told := try("ran in harness\n"); strings.Contains(told, decoy) || !strings.Contains(told, "decoy: No such file") {
				t.Fatalf("with the hook, the model was told %q", told)
			}

			a.cordon("down", "-b", "harness").ok()
			a.host("mv " + a.state + " ~/state-aside && touch " + a.state).ok()
			if told := try(""); strings.Contains(told, decoy) || !strings.Contains(told, "cordon") {
				t.Fatalf("with no state, the model was told %q", told)
			}
		})
	}
}

// A box gets the user's hooks, and sees the project's. They name a cordon that
// is not there, which on the host would block every command.
func (a *agentWorld) installHooks(name string) {
	a.t.Helper()
	program := a.ownCordon("tools")
	a.run(a.command(program, "install", name)).ok()
	a.run(a.command(program, "install", name, "--project")).ok()
}
