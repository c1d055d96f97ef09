//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

var hookDialects = []string{"claude", "codex", "gemini", "opencode", "copilot"}

// hookString spells s in JSON, but leaves bytes that are not UTF-8 as they are.
func hookString(s string) string {
	var b strings.Builder
	for _, c := range []byte(s) {
		if c < ' ' || c == '"' || c == '\\' {
			fmt.Fprintf(&b, `\u%04x`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return `"` + b.String() + `"`
}

// hookRequest is what a harness sends before it runs line in w.dir.
func (w *world) hookRequest(harness, line string) string {
	event, tool := "PreToolUse", "Bash"
	if harness == "gemini" {
		event, tool = "BeforeTool", "run_shell_command"
	}
	return fmt.Sprintf(`{"hook_event_name": %q, "session_id": "s1", "cwd": %s, "tool_name": %q,
		"tool_input": {"command": %s, "timeout": 9007199254740993, "run_in_background": true, "workdir": "sub"}}`, event, hookString(w.dir), tool, hookString(line))
}

func (w *world) hookCommand(request string, args ...string) *exec.Cmd {
	cmd := w.command("cordon", append([]string{"hook"}, args...)...)
	cmd.Stdin = strings.NewReader(request)
	return cmd
}

func (w *world) askHook(harness, line string, flags ...string) result {
	w.t.Helper()
	return w.run(w.hookCommand(w.hookRequest(harness, line), append([]string{harness}, flags...)...))
}

type hookInput struct {
	Command, Workdir string
	Timeout          int64
	Background       bool `json:"run_in_background"`
}

type hookAnswer struct {
	Decision, Reason string
	Specific         struct {
		PermissionDecision, PermissionDecisionReason string
		UpdatedInput                                 hookInput
		ToolInput                                    hookInput `json:"tool_input"`
	} `json:"hookSpecificOutput"`
}

// rewritten returns the line that the hook has a harness run in place of line.
func (w *world) rewritten(harness, line string, flags ...string) string {
	w.t.Helper()
	var a hookAnswer
	r := w.askHook(harness, line, flags...).ok()
	r.decode(&a)
	input, decision := a.Specific.UpdatedInput, ""
	switch harness {
	case "gemini":
		input = a.Specific.ToolInput
	case "codex":
		decision = "allow"
	}
	if input.Command == "" || input != (hookInput{input.Command, "sub", 9007199254740993, true}) || a.Decision+a.Specific.PermissionDecision != decision {
		r.fail("want a rewrite that keeps the other fields, with the decision %q", decision)
	}
	return input.Command
}

// viaHook runs a line as a harness with the hook would.
func (w *world) viaHook(harness, line string) result {
	w.t.Helper()
	return w.run(w.command("bash", "-c", w.rewritten(harness, line)))
}

// deniedIn wants a denial in that harness's dialect.
func (r result) deniedIn(harness, why string) result {
	r.t.Helper()
	var a hookAnswer
	r.decode(&a)
	decision, reason := a.Specific.PermissionDecision, a.Specific.PermissionDecisionReason
	if harness == "gemini" {
		decision, reason = a.Decision, a.Reason
	}
	if decision != "deny" || !strings.Contains(reason, why) {
		r.fail("want a denial that says %q", why)
	}
	return r
}

type hookRecord struct {
	Type, Mode, Harness, Session, Dir, Line, Path, Rule, Refused string
	Argv                                                         []string
	Uncontained                                                  bool
}

// hookRecords verifies the log of the harness's box, and lists what the hook wrote there.
func (w *world) hookRecords() (records []hookRecord) {
	w.t.Helper()
	w.cordon("verify", "-b", "harness").ok()
	for line := range strings.Lines(w.cordon("log", "-b", "harness", "--json").ok().stdout) {
		var r hookRecord
		if must(w.t, json.Unmarshal([]byte(line), &r)); r.Type == "hook" {
			records = append(records, r)
		}
	}
	return records
}

func TestHookPutsACommandInTheBox(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.withHarnessBox()
		w.write(w.home+"/decoy", "private\n")
		w.setenv("CORDON_BOX", "default") // as a project's settings could
		w.setenv("IS_SANDBOX", "1")
		line := "cat " + w.home + "/decoy 2>/dev/null || echo unseen"
		w.host(line).prints("private\n")
		for _, harness := range hookDialects {
			w.viaHook(harness, line+"; echo edit > "+harness+"; exit 7").exits(7).prints("unseen\n")
			if w.read(harness) != "edit\n" {
				t.Errorf("the edit of %s is %q", harness, w.read(harness))
			}
		}
		// A harness that chains hooks hands ours its own line.
		wrapped := w.rewritten("claude", line)
		if again := w.rewritten("claude", wrapped); again != wrapped {
			t.Errorf("%s\nbecame %s", wrapped, again)
		}
		w.viaHook("copilot", wrapped).ok().prints("unseen\n")
		w.viaHook("claude", w.rewritten("claude", "true")+"; "+line).ok().prints("unseen\n")
		w.viaHook("claude", "cordon contain -- true; "+line).ok().prints("unseen\n")
	})
}

func TestHookKeepsToTheSessionsProject(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.withHarnessBox()
	w.setenv("CLAUDE_PROJECT_DIR", w.project)
	w.setenv("GEMINI_PROJECT_DIR", w.project)
	other := w.home + "/src/other"
	w.mkdir(other)
	var moved hookAnswer
	w.run(w.hookCommand(strings.Replace(w.hookRequest("codex", "touch made"), w.project, other, 1), "codex")).ok().decode(&moved)
	w.dir = other
	for _, line := range []string{w.rewritten("claude", "touch made"), w.rewritten("gemini", "touch made"), moved.Specific.UpdatedInput.Command} {
		if r := w.run(w.command("bash", "-c", line)).exits(125); w.exists(other + "/made") {
			r.fail("it wrote outside the project")
		}
	}
	w.dir = w.project
	w.run(w.command("bash", "-c", w.rewritten("claude", "cd /usr")+"; pwd")).ok().prints(w.project + "\n")
}

func TestHookPassesInsideABoxAndForOtherTools(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("request", w.hookRequest("claude", "ls"))
	w.host("cordon hook claude < request").ok().shows("updatedInput")
	w.box("env -u CORDON_BOX cordon hook claude < request").ok().prints("")
	as := func(tool string) result {
		return w.run(w.hookCommand(strings.Replace(w.read("request"), "Bash", tool, 1), "claude")).ok()
	}
	as("mcp__cordon__run").prints("")
	as("Monitor").shows("updatedInput")
	as("PowerShell").deniedIn("claude", "Use the Bash tool")
}

func TestHookModes(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		const token = "ghp_0123456789abcdefghijklmnopqrstuvwxyz"
		for _, harness := range hookDialects {
			w.askHook(harness, "ls", "--mode", "tool").ok().deniedIn(harness, "`run` of the MCP server")
			w.askHook(harness, "ls", "--mode", "off").ok().prints("")
		}
		if w.exists(w.state) {
			t.Error("a mode that records nothing made the state directory")
		}
		w.operatorSays("[hook]\nmode = \"audit\"\n")
		w.askHook("gemini", "echo \x1b[2J\xff "+token).ok().prints("")
		w.rewritten("gemini", "ls", "--mode", "rewrite")
		got := w.hookRecords()
		if len(got) != 1 || !got[0].Uncontained || got[0].Mode != "audit" || got[0].Harness != "gemini" || got[0].Session != "s1" || got[0].Dir != w.project {
			t.Errorf("the log has %+v", got)
		}
		w.cordon("log", "-b", "harness").ok().shows("uncontained", `echo \x1b[2J\xff [redacted]`).omits(token, "\x1b")
		// What cannot be recorded does not run.
		w.host("echo x > " + w.state + "/boxes/$(ls " + w.state + "/boxes)/harness/seal").ok()
		w.askHook("gemini", "ls").exits(2).deniedIn("gemini", "does not match its seal")
	})
}

func TestAProjectCannotWeakenTheHook(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	for content, why := range map[string]string{
		"[hook]\nmode = \"off\"\n":         "hook.mode cannot be set by a project",
		"[hook]\npassthrough = [\"sh\"]\n": "hook.passthrough cannot be set by a project",
		"[network]\nallow = [\n":           "cordon.toml:",
	} {
		w.write("cordon.toml", content)
		w.cordon("trust", "--yes")
		w.askHook("claude", "sh").exits(2).deniedIn("claude", why).says(why)
		w.askHook("copilot", "sh").ok().deniedIn("copilot", why) // it shows no reason after exit 2
	}
	w.write("cordon.toml", "")
	w.write("conf/cordon/config.toml", "[hook]\nmode = \"off\"\n")
	w.setenv("XDG_CONFIG_HOME", w.path("conf"))
	w.askHook("claude", "sh").exits(2).deniedIn("claude", "holds cordon's configuration")
	w.write(".config/cordon/config.toml", w.read("conf/cordon/config.toml"))
	w.env = append(w.env, "XDG_CONFIG_HOME=", "HOME="+w.project)
	w.askHook("claude", "sh").exits(2).deniedIn("claude", "holds your home directory")
}

func TestEveryFailureOfTheHookBlocks(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		good := w.hookRequest("claude", "ls")
		for request, why := range map[string]string{
			"": "empty", "{": "unexpected end", "[]": "not an object", "null": "no tool", good + "{}": "after top-level value",
			`{"tool_name": "Bash"}`: "tool_input",
			`{"tool_name": "Bash", "tool_input": {"command": ["ls"]}}`: "not a string",
			`{"tool_name": "Bash", "tool_input": {"cmd": "ls"}}`:       "no command",
			`{"tool_name": "Bash", "tool_input": {"command": "ls"}}`:   "cwd",
			strings.Replace(good, w.project, w.project+"/gone", 1):     "gone",
			strings.Replace(good, w.project, w.home, 1):                "home directory",
			w.hookRequest("gemini", "ls"):                              "event",
			w.hookRequest("claude", "a\x00"):                           "NUL",
			w.hookRequest("claude", strings.Repeat("a", 200_000)):      "longer than",
			strings.Repeat("[", 100_000):                               "depth",
			strings.Repeat(" ", 9<<20) + good:                          "larger than",
		} {
			w.run(w.hookCommand(request, "claude")).exits(2).deniedIn("claude", why).says(why)
		}
		for _, args := range [][]string{nil, {"vim"}, {"claude", "codex"}, {"claude", "--frob"}, {"claude", "--mode", "lax"}, {"claude", "--mode"}} {
			w.run(w.hookCommand(good, args...)).exits(2).prints("").says("the command was not run")
		}
		w.write("request", good)
		w.host("cordon hook claude < request >&-").exits(2).says("cannot write the answer")
		w.host("cordon hook claude < request > /dev/full").exits(2).says("cannot write the answer")
		w.host("cordon hook claude <&-").exits(2).says("empty")
		for _, args := range [][]string{{"claude"}, {"vim"}} {
			cmd, pipe := w.hookCommand(good, args...), closedPipe(t)
			cmd.Stdout, cmd.Stderr = pipe, pipe
			if err := cmd.Run(); cmd.ProcessState.ExitCode() != 2 {
				t.Errorf("%q with no reader: %v", args, err)
			}
		}

		w.host("cp " + binDir + "/cordon . && ./cordon hook claude < request").exits(2).says("where the box may write")
		config := w.operatorSays("[hook]\npassthrough = [\"gh pr\"]\n")
		w.askHook("claude", "ls").exits(2).says(config + ":2")
		w.operatorSays("")
		must(t, os.RemoveAll(w.state))
		w.write(w.state, "not a directory")
		for _, mode := range []string{"rewrite", "audit"} {
			w.askHook("gemini", "ls", "--mode", mode).exits(2).deniedIn("gemini", "state")
		}
	})
}

func TestASignalToTheHookBlocks(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT} {
		var stderr strings.Builder
		cmd := w.command("cordon", "hook", "claude")
		cmd.Stderr = &stderr
		stdin, err := cmd.StdinPipe()
		must(t, err)
		must(t, cmd.Start())
		// More than a pipe holds, so the hook is reading when this returns.
		_, _ = stdin.Write(make([]byte, 2<<20))
		_ = cmd.Process.Signal(signal)
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(stderr.String(), "signal") {
			t.Errorf("%v: %v, %s", signal, err, &stderr)
		}
	}
}
