//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"cordon/internal/mockmodel"
)

// claudeInTurn has Claude Code run several commands, and keeps their results.
type claudeInTurn struct {
	commands []string
	last     *mockmodel.Model
}

func (c *claudeInTurn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const result = `"type":"tool_result"`
	body, _ := io.ReadAll(r.Body)
	done, model := bytes.Count(body, []byte(result)), c.last
	if done < len(c.commands) {
		body, model = bytes.ReplaceAll(body, []byte(result), []byte(`"type":"text"`)), mockmodel.New(c.commands[done])
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	answerEdited(w, r, model, "toolu_mock", fmt.Sprint("toolu_", done), "msg_tool_use", fmt.Sprint("msg_", done))
}

// claudeRuns returns what Claude Code, with the hook, makes of each command.
func (a *agentWorld) claudeRuns(commands []string, flags ...string) (results []mockmodel.ToolResult) {
	a.t.Helper()
	a.write(a.home+"/.claude/settings.json", `{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "cordon hook claude"}]}]}}`)
	script := &claudeInTurn{commands, mockmodel.New("")}
	r := a.run(a.command("env", append([]string{
		"ANTHROPIC_BASE_URL=http://127.0.0.1:" + a.serve(script, "0", false), "ANTHROPIC_API_KEY=" + agentKey,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "SHELL=/bin/bash", "claude", "-p", "go",
	}, flags...)...)).ok()
	for _, request := range script.last.Requests() {
		if len(request.ToolResults) == len(commands) {
			return request.ToolResults
		}
	}
	r.fail("the model got %+v", script.last.Requests())
	return nil
}

func TestHookKeepsClaudesDirectoryAndItsPrompts(t *testing.T) {
	t.Parallel()
	a := withAgents(asUser(t))
	a.withHarnessBox()
	a.mkdir("sub")
	a.host("git init -q sub/nested").ok()
	got := a.claudeRuns([]string{
		"cd sub/nested && cat <<'END' | tr a b\na 'q' $HOME \\ !\nEND",
		`echo "$CORDON_BOX $PWD"; touch ../../made; exit 3`,
	}, "--permission-mode", "default", "--allowedTools", "Bash")
	if !strings.Contains(got[0].Text, `b 'q' $HOME \ !`) || !strings.Contains(got[1].Text, "Exit code 3\nharness "+a.path("sub/nested")) || !a.exists("made") {
		t.Errorf("the results are %+v", got)
	}
	// With nobody to answer, a prompt is a refusal.
	if got := a.claudeRuns([]string{"touch unasked"}, "--permission-mode", "default"); a.exists("unasked") || !strings.Contains(got[0].Text, "approval") {
		t.Errorf("the hook skipped the prompt: %+v", got)
	}
}

func TestHookKeepsCodexToItsProject(t *testing.T) {
	t.Parallel()
	a := withAgents(asUser(t))
	a.withHarnessBox()
	other := a.home + "/other"
	a.mkdir(other)
	a.mkdir("sub")
	// Codex starts elsewhere, so that only -C names the project.
	a.dir = other
	for workdir, writable := range map[string]bool{a.path("sub"): true, other: false} {
		model := mockmodel.New("touch made")
		cli := hostCLIs("http://127.0.0.1:" + a.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answerEdited(w, r, model, `{\"cmd\":`, `{\"workdir\":\"`+workdir+`\",\"cmd\":`)
		}), "0", false))["codex"]
		for file, content := range cli.files {
			a.write(a.home+"/"+file, content)
		}
		a.cordon("install", "codex").ok()
		r := a.run(a.command("env", slices.Concat(cli.env, []string{"SHELL=/bin/bash", "codex"}, cli.argv, []string{"-C", a.project})...)).ok()
		if told := fmt.Sprint(model.Requests()); a.exists(workdir+"/made") != writable || strings.Contains(told, "code 125") == writable {
			r.fail("with the workdir %s, the model got %s", workdir, told)
		}
	}
}

// answerEdited has a model answer, with each old text replaced by a new one.
func answerEdited(w http.ResponseWriter, r *http.Request, model http.Handler, oldNew ...string) {
	answer := httptest.NewRecorder()
	model.ServeHTTP(answer, r)
	w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
	w.WriteHeader(answer.Code)
	_, _ = io.WriteString(w, strings.NewReplacer(oldNew...).Replace(answer.Body.String()))
}
