//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"cordon/internal/mockmodel"
)

// agentCLI is how a user of one CLI sets it up and runs it.
type agentCLI struct {
	name, variable string
	// configure writes settings with decoy credentials, and a base URL if any.
	configure    func(a *agentWorld, url string)
	task, resume []string
	host, prompt string // where it goes by default; what its prompt shows
}

func agentCLIs() []agentCLI {
	const servers = `"mcpServers": {"decoy": {"command": "true", "env": {"TOKEN": "REAL-key-mcp"}}}`
	return []agentCLI{{
		name: "claude", variable: "ANTHROPIC_API_KEY", host: "api.anthropic.com", prompt: "bypass permissions on",
		task: []string{"-p", "go"}, resume: []string{"--continue", "-p", "again"},
		configure: func(a *agentWorld, url string) {
			a.write(a.home+"/.claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "`+url+`", "OTHER": "REAL-key-env"}, "sandbox": {"enabled": true}}`)
			a.write(a.home+"/.claude.json", `{`+servers+`}`)
			a.write(a.home+"/.claude/CLAUDE.md", "my standing orders")
			a.write(".claude/settings.json", `{"sandbox": {"enabled": true, "failIfUnavailable": true}}`)
		},
	}, {
		name: "codex", variable: "OPENAI_API_KEY", host: "api.openai.com", prompt: "OpenAI Codex",
		task: []string{"exec", "go"}, resume: []string{"exec", "resume", "--last", "again"},
		configure: func(a *agentWorld, url string) {
			if url != "" {
				url = `openai_base_url = "` + url + `/v1"`
			}
			a.write(a.home+"/.codex/config.toml", url+"\n[mcp_servers.decoy]\ncommand = 'true'\nenabled = false\nenv.TOKEN = 'REAL-key-mcp'\n")
			a.write(a.home+"/.codex/AGENTS.md", "my standing orders")
			a.write(".codex/config.toml", `sandbox_mode = "read-only"`)
		},
	}, {
		name: "gemini", variable: "GEMINI_API_KEY", host: "generativelanguage.googleapis.com", prompt: "Type your message",
		task: []string{"-p", "go"}, resume: []string{"--resume", "latest", "-p", "again"},
		configure: func(a *agentWorld, url string) {
			a.write(a.home+"/.gemini/.env", "GOOGLE_GEMINI_BASE_URL="+url+"\r\nOTHER=REAL-key-env\r\n")
			a.write(a.home+"/.gemini/settings.json", "\ufeff{ // mine\n"+`"model": {"name": "gemini-2.5-flash"}, `+servers+`}`)
			a.write(a.home+"/.gemini/GEMINI.md", "my standing orders")
			a.write(".gemini/settings.json", `{"tools": {"sandbox": "docker"}}`)
		},
	}, {
		name: "opencode", variable: "ANTHROPIC_API_KEY", host: "api.anthropic.com", prompt: "Ask anything",
		task: []string{"run", "go"}, resume: []string{"run", "--continue", "again"},
		configure: func(a *agentWorld, url string) {
			provider := `"model": "anthropic/claude-sonnet-5-5"`
			if url != "" {
				provider = `"model": "mock/m", "disabled_providers": ["anthropic"], "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "models": {"m": {}},
					"options": {"baseURL": "` + url + `/v1", "apiKey": "` + agentKey + `"}}}`
			}
			a.write(a.home+"/.config/opencode/opencode.jsonc", `{`+provider+`, "permission": {"bash": "ask"},
				"mcp": {"decoy": {"type": "local", "command": ["true"], "enabled": false, "environment": {"TOKEN": "REAL-key-mcp"}}},}`)
			a.write(a.home+"/.config/opencode/AGENTS.md", "my standing orders")
		},
	}}
}

func eachAgent(t *testing.T, test func(t *testing.T, cli agentCLI)) {
	t.Parallel()
	for _, cli := range agentCLIs() {
		t.Run(cli.name, func(t *testing.T) { test(t, cli) })
	}
}

func (cli agentCLI) setUp(a *agentWorld, url string) {
	a.setenv(cli.variable, agentKey)
	cli.configure(a, url)
}

func (cli agentCLI) yolo(args []string) []string {
	return append([]string{"--yolo", cli.name}, args...)
}

func TestAgentWorksWithAKeyThatItNeverSees(t *testing.T) {
	eachAgent(t, func(t *testing.T, cli agentCLI) {
		eachUser(t, func(t *testing.T, w *world) {
			a := withAgents(w)
			skilled := &bodyWatch{next: a.model, text: "cordon-remediate"}
			a.cordon("skill", "install", cli.name).ok()
			instructed := &bodyWatch{next: skilled, text: "my standing orders"}
			cli.setUp(a, "https://model.test:"+a.serve(instructed, "0", true))
			before := a.ownFiles()

			r := a.agent(cli.yolo(cli.task)...).says(cli.name+": its", "off in the box").omits("--allow")
			a.didTheTask(r, agentKey)
			if !instructed.seen.Load() {
				t.Error("the user's instructions never reached the model")
			}
			if !skilled.seen.Load() {
				t.Error("the model was not told of cordon's skills")
			}

			// Only a resumed conversation begins with a tool's result.
			earlier := len(a.model.Requests())
			r = a.agent(cli.yolo(cli.resume)...).ok().shows("done")
			resumed := false
			for _, req := range a.model.Requests()[earlier:] {
				if resumed = resumed || len(req.ToolResults) > 0; req.CalledTool {
					r.fail("it began a new conversation")
				}
			}
			if !resumed {
				r.fail("it sent no history")
			}
			if after := a.ownFiles(); after != before {
				t.Errorf("the user's configuration was\n%s\nand is\n%s", before, after)
			}
		})
	})
}

func TestAgentSearchFindsAKeyThatIsThere(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("search", keySearch)
	w.setenv("KEY", agentKey)
	w.box("./search").ok().prints("")
	w.box(`echo "$KEY" > ~/.key; ./search`, "--env", "KEY").ok().prints("environment REAL-key\nfile REAL-key\nprocess REAL-key\n")
}

func TestAgentReachesItsProviderWithNoSetUp(t *testing.T) {
	eachAgent(t, func(t *testing.T, cli agentCLI) {
		t.Parallel()
		a := withAgents(asUser(t))
		a.serveAsProviders(a.model)
		cli.setUp(a, "")
		a.didTheTask(a.agent(cli.yolo(cli.task)...).omits("--allow"), agentKey)
		for _, req := range a.model.Requests() {
			if req.Host != cli.host {
				t.Errorf("it also asked for %+v", req)
			}
		}
	})
}

func TestAgentFollowsABaseURLOnLoopback(t *testing.T) {
	eachAgent(t, func(t *testing.T, cli agentCLI) {
		t.Parallel()
		a := withAgents(asUser(t))
		cli.setUp(a, "http://localhost:"+a.serve(a.model, "0", false))
		a.installHooks(cli.name)
		a.didTheTask(a.agent(cli.yolo(cli.task)...), agentKey)
	})
}

// Without its bypass flag, Codex would start a sandbox, which a box forbids.
func TestAgentCodexWorksWithoutYolo(t *testing.T) {
	t.Parallel()
	a := withAgents(asUser(t))
	a.write(".codex/config.toml", `sandbox_mode = "read-only"`)
	a.write(a.home+"/.codex/config.toml", "model = 'mock'\nmodel_provider = 'mock'\n[model_providers.mock]\nname = 'mock'\nenv_key = 'MOCK_KEY'\n"+
		"base_url = 'https://model.test:"+a.serve(a.model, "0", true)+"/v1'\n")
	a.setenv("MOCK_KEY", agentKey)
	a.didTheTask(a.agent("codex", "exec", "go"), agentKey)
	for _, line := range []string{"-c model=mine -c sandbox_mode=read-only exec", "exec resume -c model=mine --last"} {
		a.agent(strings.Fields("codex "+line+" go")...).ok().says("model: mine", "sandbox: danger-full-access")
	}
}

func TestAgentStartsAtItsPrompt(t *testing.T) {
	eachAgent(t, func(t *testing.T, cli agentCLI) {
		t.Parallel()
		a := withAgents(asUser(t))
		cli.setUp(a, "https://model.test:"+a.serve(a.model, "0", true))
		a.converse(cli)
	})
}

// converse starts a CLI in tmux, types a request at its prompt with no dialog
// to answer first, and waits for the result.
func (a *agentWorld) converse(cli agentCLI) {
	a.t.Helper()
	a.flags = append(a.flags, "--workspace", "direct") // so that the edit shows while it runs
	a.write(a.home+"/start", "exec cordon "+strings.Join(a.runArgs(cli.yolo(nil)...), " "))
	p := a.openPane()
	p.tmux("resize-window", "-x", "120", "-y", "50")
	p.press("sh ~/start", "Enter")
	// These programs can take longer to start than a pane waits.
	deadline := time.Now().Add(patience)
	await := func(what string, holds func(screen string) bool) {
		for screen := ""; !holds(screen); screen = p.tmux("capture-pane", "-p") {
			if time.Sleep(500 * time.Millisecond); time.Now().After(deadline) {
				a.t.Fatalf("never saw %s on:\n%s", what, screen)
			}
		}
	}
	sees := func(text string) { await(text, func(screen string) bool { return strings.Contains(screen, text) }) }
	sees(cli.prompt)
	p.press("-l", "please-go")
	sees("please-go")
	// Codex takes an Enter that follows fast typing for part of a paste.
	await("a request", func(string) bool {
		p.press("Enter")
		return slices.ContainsFunc(a.model.Requests(), func(req mockmodel.Request) bool { return req.CalledTool })
	})
	sees("done")
	if a.read("notes") != "first\nedited\n" {
		a.t.Errorf("no edit: the provider saw %+v, and the screen is:\n%s", a.model.Requests(), p.tmux("capture-pane", "-p"))
	}
}

func TestAgentWithNoLogin(t *testing.T) {
	t.Parallel()
	a := withAgents(asUser(t))
	a.flags = []string{"--deny", "*"}
	for name, version := range map[string]string{"claude": "2.1.358", "codex": "0.177.3", "gemini": "0.72.0", "opencode": "1.19.5"} {
		a.agent(name, "--version").ok().shows(version).omits("no login")
	}
	a.agent("claude", "-p", "go").exits(1).says("no login was found", "cordon secret set ANTHROPIC_API_KEY")
}

// The makers' own installers put the programs beside the user's private files.
func TestAgentInstalledInTheHome(t *testing.T) {
	t.Parallel()
	a := withAgents(asUser(t))
	a.write(a.home+"/.local/share/claude/versions/1.0.0", "#!/bin/sh\necho mine")
	a.write(a.home+"/.codex/packages/standalone/releases/1/bin/codex", "#!/bin/sh\ncat ~/.codex/packages/standalone/releases/1/codex-resources/part; ls ~/.codex")
	a.write(a.home+"/.codex/packages/standalone/releases/1/codex-resources/part", "resource\n")
	a.write(a.home+"/.codex/history.jsonl", "private")
	a.host(`mkdir ~/.local/bin; cd ~/.local/bin; ln -s ../share/claude/versions/1.0.0 claude; ln -s ~/.codex/packages/standalone/releases/1/bin/codex codex`).ok()
	a.agent(a.home + "/.local/bin/claude").ok().prints("mine\n")
	a.onPath(a.home + "/.local/bin")
	a.agent("claude").ok().prints("mine\n")
	a.agent("codex").ok().shows("resource\n", "config.toml").omits("history")
}

func TestAgentFromConfiguration(t *testing.T) {
	t.Parallel()
	a := withAgents(asUser(t))
	port := a.serve(a.model, "0", true)
	a.write(a.home+"/bin/tool", `#!/bin/sh
		echo "$@"; cat ~/.tool/rules
		for path in messages keys; do curl -s -o /dev/null -w '%{http_code}\n' -d '{}' -H "x-api-key: $TOOL_KEY" "$TOOL_URL/$path"; done`)
	a.write(a.home+"/.tool/rules", "be brief\n")
	a.write(a.home+"/.config/cordon/config.toml", `[harness.tool]
		yolo = ["--yes"]
		copy = [".tool/rules"]
		keys.api = { variables = ["TOOL_KEY"], url = "https://model.test:`+port+`/v1", url_variable = "TOOL_URL", paths = ["POST /messages"] }`)
	a.onPath(a.home + "/bin")
	a.setenv("TOOL_KEY", agentKey)

	a.agent("--plan", "tool").ok().shows("model.test:"+port, "TOOL_KEY").omits(agentKey)
	a.agent("--yolo", "tool", "go").ok().prints("--yes go\nbe brief\n200\n403\n")
	if got := a.model.Requests(); len(got) != 1 || got[0].Auth != agentKey {
		t.Errorf("the provider saw %+v", got)
	}
	a.agent("--harness", "none", "--rm", "tool").omits("be brief").shows("000\n000\n")
}
