//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

// ownCordon copies the binary to a place in the home that no box sees.
func (w *world) ownCordon(dir string) string {
	w.t.Helper()
	w.mkdir(w.home + "/" + dir)
	path := w.home + "/" + dir + "/cordon"
	w.run(w.command("cp", binDir+"/cordon", path)).ok()
	return path
}

func TestInstallAndUninstall(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		settings := w.home + "/.claude/settings.json"
		w.write(settings, "\ufeff{\r\n\t\"model\": \"mine\"\r\n}")
		w.gitInit()
		files := func() string { return w.snapshot(w.home+"/.claude") + w.snapshot(".") }
		before := files()

		w.cordon("install", "claude").ok().shows("added the hook to "+settings, "mode rewrite", "careless agent", "`cordon run claude`").saysNothing()
		w.cordon("install", "claude").ok().shows("already in", "careless agent")
		w.cordon("install", "claude", "--mode", "tool").ok().shows("updated", "claude mcp add --scope user cordon -- "+binDir+"/cordon mcp")
		var report struct {
			Path, Outcome, Mode, Caveat string
			Problems                    []struct{ Effect, Cause string }
		}
		w.cordon("install", "codex", "--project", "--json").ok().decode(&report)
		if report.Path != w.path(".codex/hooks.json") || report.Outcome != "added" || report.Mode != "rewrite" ||
			!strings.Contains(report.Caveat, "cordon run codex") || len(report.Problems) == 0 || report.Problems[0].Effect != "silenced" {
			t.Errorf("got %+v", report)
		}
		w.cordon("uninstall").ok().shows("claude: removed", "gemini: there is no hook").says("codex still has the hook in the project's settings")
		w.cordon("uninstall", "codex", "--project", "--json").ok().shows(`"removed"`)
		if after := files(); after != before || w.exists(w.home+"/.codex") {
			t.Errorf("it was\n%s\nand is\n%s", before, after)
		}
	})
}

func TestInstallRefuses(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("install").exits(2).says("claude, codex, gemini, opencode, copilot")
	w.cordon("install", "emacs").exits(2).says("cordon shim")
	w.cordon("install", "claude", "--mode", "lax").exits(2).says("rewrite")
	w.write(w.home+"/.gemini/settings.json", "{\n,}")
	w.cordon("install", "gemini").exits(1).says("stays as it is", "line 2")
	w.box("cordon install claude").exits(1).says("inside a box")
	w.host(`ln -s ~/.gemini .claude`).ok()
	w.cordon("install", "claude", "--project").exits(1).says("leads out of the project")
	w.dir = w.home
	w.cordon("install", "claude", "--project").exits(2).says("holds your home directory")
	w.cordon("install", "claude").ok()
}

func TestInstallAsRootKeepsTheOwner(t *testing.T) {
	t.Parallel()
	w := asRoot(t)
	w.write(".claude/settings.json", "{}")
	w.host("chown 54321:54322 .claude/settings.json && chmod 640 .claude/settings.json").ok()
	w.cordon("install", "claude", "--project").ok().shows("do not commit it")
	w.host("grep -c 'hook claude' .claude/settings.json; stat -c '%u:%g %a' .claude/settings.json").prints("1\n54321:54322 640\n")
}

func TestInstallNamesTheLinkOnPath(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.host("mkdir ~/bin && ln -s " + binDir + "/cordon ~/bin/cordon").ok()
	w.onPath(w.home + "/bin")
	w.cordon("install", "claude").ok().saysNothing()
	w.host("cat ~/.claude/settings.json").shows(w.home + "/bin/cordon hook claude")
}

func TestDoctorFindsWhatSilencesAHook(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	for _, name := range []string{"claude", "codex", "copilot"} {
		w.cordon("install", name).ok()
	}
	w.cordon("doctor").ok().shows("the hook is in "+w.home+"/.claude/settings.json", "own sandbox is on", "careless agent", "cordon run <harness>")

	gone := w.ownCordon("old")
	w.run(w.command(gone, "install", "opencode")).ok()
	w.cordon("install", "copilot", "--mode", "off").ok().says("warning: the mode is off")
	w.host("rm " + gone + " ~/.codex/config.toml").ok()
	w.write(".claude/settings.json", `{"disableAllHooks": true}`)
	type check struct{ Name, State, Detail, Fix string }
	var report struct {
		OK     bool
		Checks []check
	}
	w.cordon("doctor", "--json").exits(1).decode(&report)
	for name, cause := range map[string]string{"claude": "disableAllHooks", "codex": "not trusted", "opencode": "missing", "copilot": "mode is off"} {
		if report.OK || !slices.ContainsFunc(report.Checks, func(c check) bool {
			return c.Name == name && c.State == "failed" && strings.Contains(c.Detail, cause) && c.Fix != ""
		}) {
			t.Errorf("nothing of %s in %+v", name, report)
		}
	}
}

// pluginDriver calls the plugin as opencode does, and prints what would run.
const pluginDriver = `
const { Cordon } = await import(process.argv[2])
const hooks = await Cordon({ directory: process.cwd() })
const args = { command: "original" }
await hooks["tool.execute.before"]({ tool: "bash", sessionID: "s" }, { args })
console.log("runs: " + args.command)
`

func TestInstalledPluginThrowsOnAnyFailure(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	node, program := testenv.Program(t, "node"), w.ownCordon("it's here")
	w.run(w.command(program, "install", "opencode")).ok()
	w.write(w.home+"/driver.mjs", pluginDriver)
	w.write(w.home+"/.config/opencode/package.json", `{"type": "module"}`)
	call := func() result {
		return w.run(w.command(node, w.home+"/driver.mjs", w.home+"/.config/opencode/plugins/cordon.js"))
	}
	call().ok().shows("runs: ", " contain ", "original")
	w.run(w.command("rm", program)).ok()
	call().exits(1).prints("").says("did not let the command run")
	for _, script := range []string{"exit 1", "kill -KILL $$", "echo garbage", "echo {}", `echo '{"hookSpecificOutput": {}}'`} {
		w.write(program, "#!/bin/sh\n"+script)
		call().exits(1).prints("")
	}
}

func TestInstallGivesANextStep(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("install", "copilot").ok().shows("--allow and --secret")
	w.host("mkdir -m 555 ~/.claude").ok()
	w.cordon("install", "claude").exits(1).says("cannot write", "let your user write")
}
