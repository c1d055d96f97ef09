//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"cordon/internal/mockmodel"
)

func TestRunContainsAnotherMCPServer(t *testing.T) {
	built := t.TempDir() + "/server"
	build := exec.Command("go", "build", "-ldflags=-s", "-o", built, "cordon/e2e/mcpserver")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	must(t, build.Run())
	eachUser(t, func(t *testing.T, w *world) {
		program, err := os.ReadFile(built)
		must(t, err)
		w.write("server", string(program))
		must(t, os.Chmod(w.path("server"), 0o755))
		w.write("notes", "shared\n")
		w.write(w.home+"/decoy", "private\n")
		decoy := toolArgs{"path": w.home + "/decoy"}
		w.connect(w.command(w.path("server")), "").call("read", decoy).ok().prints("private\n")

		c := w.connect(w.command("cordon", "run", "--", "./server"), "")
		c.call("read", decoy).exits(1).shows("no such file")
		c.call("read", toolArgs{"path": "notes"}).ok().prints("shared\n")
		c.call("write", toolArgs{"path": "made"}).ok()
		c.hangUp().ok().says("added     made").omits("private")
		if w.exists("made") {
			t.Error("the server wrote to the project")
		}
	})
}

func TestMCPServesClaudeCode(t *testing.T) {
	t.Parallel()
	a := withAgents(asUser(t))
	a.downAfterwards()
	const tool = "mcp__cordon__run"
	a.model = mockmodel.NewCalling(tool, `cat ~/decoy; echo edited >> notes; echo "ran-the-tool in $CORDON_BOX with key [$ANTHROPIC_API_KEY]"`)
	a.write(a.home+"/decoy", "private\n")
	a.write(a.home+"/servers.json", `{"mcpServers": {"cordon": {"command": "cordon", "args": ["mcp"]}}}`)
	a.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:"+a.serve(a.model, "0", false))
	a.setenv("ANTHROPIC_API_KEY", agentKey)
	a.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
	a.setenv("MCP_TIMEOUT", "120000")
	r := a.host("claude -p go --mcp-config ~/servers.json --allowedTools " + tool).ok().shows("done")
	var told string
	for _, req := range a.model.Requests() {
		for _, result := range req.ToolResults {
			told = result.Text
		}
	}
	if !strings.Contains(told, "ran-the-tool in harness with key []") || strings.Contains(told, "private") || a.read("notes") != "first\nedited\n" {
		r.fail("the model was told %q, and the project has %q", told, a.read("notes"))
	}
}
