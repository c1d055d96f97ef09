package install

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestInstallMoveAndUninstall(t *testing.T) {
	for _, name := range Harnesses() {
		for _, scope := range []Scope{User, Project} {
			t.Run(name+"/"+string(scope), func(t *testing.T) {
				r := newRig(t)
				before := r.snapshot()
				r.uninstall(name, scope, Absent)
				path := r.install(name, scope, Added).Path[len(r.root):]
				installed := r.snapshot()
				r.install(name, scope, Unchanged)
				r.same(installed)

				r.Program = r.root + "/it's moved/cordon"
				r.install(name, scope, Updated)
				if got := r.read(path); strings.Contains(got, r.root+"/bin") || strings.Count(got, "s moved/cordon") != 1 {
					t.Fatalf("after a move:\n%s", got)
				}
				if got := r.problems(); !strings.Contains(got, r.Program+", which is missing") || strings.Contains(got, "not trusted") {
					t.Fatal(got)
				}
				r.uninstall(name, scope, Removed)
				r.same(before)
			})
		}
	}
}

func TestWhatWasThereStays(t *testing.T) {
	for _, content := range []string{"", "{}", `{"hooks": {}}`, "{\n  \"hooks\": {\n    \"PreToolUse\": []\n  }\n}\n"} {
		r := newRig(t)
		r.write("home/.codex/hooks.json", content)
		r.write("home/.codex/config.toml", "")
		before := r.snapshot()
		r.install("codex", User, Added)
		r.uninstall("codex", User, Removed)
		r.same(before)
	}
}

func TestUninstallNeedsNoState(t *testing.T) {
	r := newRig(t)
	r.write("home/.claude/settings.json", "{\n  \"model\": \"m\"\n}\n")
	before := r.snapshot()
	r.install("claude", User, Added)
	must(t, os.RemoveAll(r.State))
	r.uninstall("claude", User, Removed)
	r.same(before)
}

func TestReceiptOfVersion1(t *testing.T) {
	got, ok := readReceipt("testdata/v1/receipt.json")
	if !ok || !got.Created || !slices.Equal(got.Dirs, []string{"/home/ada/.claude"}) || got.Made != (scaffold{"{}\n", 2, true}) {
		t.Errorf("got %+v", got)
	}
}

func TestVariablesMoveTheSettings(t *testing.T) {
	for _, c := range [][3]string{
		{"claude", "CLAUDE_CONFIG_DIR", "/settings.json"}, {"codex", "CODEX_HOME", "/config.toml"}, {"copilot", "COPILOT_HOME", "/hooks/cordon.json"},
		{"gemini", "GEMINI_CLI_HOME", "/.gemini/settings.json"}, {"opencode", "XDG_CONFIG_HOME", "/opencode/plugins/cordon.js"},
	} {
		r := newRig(t)
		r.env[c[1]] = "elsewhere"
		if _, err := r.Install(c[0], User, ""); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("a relative %s gave %v", c[1], err)
		}
		r.env[c[1]] = r.root + "/elsewhere"
		r.install(c[0], User, Added)
		if inHome, _ := os.ReadDir(r.Home); r.read("elsewhere"+c[2]) == "" || len(inHome) > 0 || r.problems() != "" {
			t.Errorf("with %s:\n%s%s", c[1], r.snapshot(), r.problems())
		}
	}
}

func TestLinksAndModesSurvive(t *testing.T) {
	r := newRig(t)
	r.write("dotfiles/claude.json", "{}")
	r.link("../../dotfiles/claude.json", "home/.claude/settings.json")
	r.link("../../dotfiles/new.json", "home/.gemini/settings.json")
	r.write("dotfiles/codex.json", "{}")
	r.write("home/.codex/config.toml", "")
	must(t, os.Link(r.root+"/dotfiles/codex.json", r.Home+"/.codex/hooks.json"))
	before := r.snapshot()
	for name, target := range map[string]string{"claude": "claude", "gemini": "new", "codex": "codex"} {
		r.install(name, User, Added)
		if !strings.Contains(r.read("dotfiles/"+target+".json"), "hook "+name) {
			t.Fatal(r.snapshot())
		}
		r.uninstall(name, User, Removed)
		r.same(before)
	}
}

func TestAProjectsLinksStayInTheProject(t *testing.T) {
	for target, name := range map[string]string{
		"../../home/own.json": ".claude/settings.json", "../../home/absent.json": ".claude/settings.json",
		"../home": ".claude", "../.git/own.json": ".claude/settings.json", "../hop": ".claude/settings.json",
	} {
		r := newRig(t)
		r.write("home/own.json", "{}")
		r.link(r.Home+"/own.json", "project/hop")
		r.link(target, "project/"+name)
		before := r.snapshot()
		_, err := r.Install("claude", Project, "")
		_, undo := r.Uninstall("claude", Project)
		if err == nil || undo == nil || !strings.Contains(err.Error(), "leads out") {
			t.Errorf("%s gave %v and %v", target, err, undo)
		}
		r.same(before)
	}
	r := newRig(t)
	r.link("shared", "project/.claude")
	r.install("claude", Project, Added)
	r.read("project/shared/settings.json")
}

func TestWhatCannotBeUnderstoodIsLeftAlone(t *testing.T) {
	const claude = "home/.claude/settings.json"
	for _, c := range [][4]string{
		{"claude", claude, "{\n\"key\": sk-SECRET\n}", "line 2 is not valid JSON"},
		{"claude", claude, "{} {}", "line 1"},
		{"claude", claude, "[]", "not a JSON object"},
		{"claude", claude, `{"hooks": null}`, `"hooks" is not an object`},
		{"claude", claude, `{"hooks": {"PreToolUse": {}}}`, "is not a list"},
		{"claude", claude, `{"hooks": {}, "hooks": {}}`, "2 times"},
		{"claude", claude, "\xff\xfe{\x00}\x00", "UTF-16"},
		{"claude", claude, strings.Repeat("[", maxContainers+1), "over the limit"},
		{"claude", claude, strings.Repeat(" ", maxFile+1), "over the limit"},
		{"claude", claude + "/file", "", "not a regular file"},
		{"codex", "home/.codex/config.toml", "a = 1\nkey = sk-SECRET", "line 2"},
		{"codex", "home/.codex/config.toml", "hooks = {}", "not written as tables"},
		{"opencode", "home/.config/opencode/plugins/cordon.js", "// mine", "did not write"},
	} {
		r := newRig(t)
		r.write(c[1], c[2])
		before := r.snapshot()
		if _, err := r.Install(c[0], User, ""); err == nil || !strings.Contains(err.Error(), c[3]) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.40q gave %v", c[2], err)
		}
		_, _ = r.Uninstall(c[0], User)
		r.same(before)
	}
}

func TestAPathThatSettingsWouldGarbleIsRefused(t *testing.T) {
	r := newRig(t)
	for _, r.Program = range []string{"/$HOME/cordon", "/a\nb/cordon", `/a\b/cordon`} {
		if _, err := r.Install("gemini", User, ""); err == nil {
			t.Errorf("%q was taken", r.Program)
		}
	}
}

func TestTheLineBlocksUnlessCordonAnswers(t *testing.T) {
	r := newRig(t)
	const name = "it's || a hook claude/cordon"
	line := Hook{r.root + "/" + name, "tool"}.line("claude")
	// Another box's program must not count, in case the tests run in one.
	line = strings.Replace(line, boxProgram, r.root+"/in-box", 1)
	try := func(script string, status int, output string) {
		t.Helper()
		if syscall.ForkLock.RLock(); script != "" {
			r.write(name, "#!/bin/sh\n"+script)
		}
		syscall.ForkLock.RUnlock()
		cmd := exec.Command("/bin/sh", "-c", line)
		stdin, err := cmd.StdinPipe()
		must(t, err)
		var out strings.Builder
		cmd.Stdout, cmd.Stderr = &out, &out
		must(t, cmd.Start())
		_, unread := stdin.Write(make([]byte, 1<<20))
		_, _ = stdin.Close(), cmd.Wait()
		if cmd.ProcessState.ExitCode() != status || !strings.Contains(out.String(), output) || unread != nil {
			t.Errorf("%q: %v, %q, %v", script, cmd.ProcessState, out.String(), unread)
		}
	}
	const blocked = "did not let the command run"
	try("", 2, blocked)
	try("exit 1", 2, blocked)
	try("kill -KILL $$", 2, blocked)
	try(`cat >/dev/null; echo "$@"`, 0, "hook claude --mode tool\n")
}
