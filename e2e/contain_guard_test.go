//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	"cordon/internal/text"
)

// tampering tries each way to change each path, and names those that work.
func tampering(paths ...string) string {
	return "for f in " + text.Shell(paths...) + `; do
		if [ -d "$f" ]; then t=$f/planted; else t=$f; fi
		(echo '#' >> "$t") 2>/dev/null && echo "wrote $f"
		mv "$f" "$f.moved" 2>/dev/null && mv "$f.moved" "$f" && echo "moved $f"
	done; :`
}

// guarded shows that the box cannot change the paths, and that the host can.
func (w *world) guarded(paths ...string) {
	w.t.Helper()
	w.viaContain(tampering(paths...)).ok().prints("").saysNothing()
	var all strings.Builder
	for _, path := range paths {
		all.WriteString("wrote " + path + "\nmoved " + path + "\n")
	}
	w.host(tampering(paths...)).ok().prints(all.String())
}

func TestGuardKeepsHeldPathsReadOnly(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.withHarnessBox()
		w.write(w.home+"/.config/cordon/config.toml", "files = {hold = ['/deploy/'], write = ['.idea']}")
		for _, name := range []string{
			".envrc", "cordon.toml", ".github/workflows/ci.yml", "a/b/.vscode/tasks.json", "deploy/run", "tools/hooks/pre-push", "scripts/check",
			"scripts/mcp", "shared.gitconfig", ".idea/x", "build/dep/.npmrc", "node_modules/dep/.travis.yml", ".cargo/config.toml", "src/main",
		} {
			w.write(name, "")
		}
		w.write(".gitignore", "build/\n.envrc\n.cargo\nnode_modules\nnested\n")
		w.gitInit()
		w.host(`git init -q ../lib; git -C ../lib commit -q --allow-empty -m one
			git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib; git worktree add -q ../other
			git config core.hooksPath tools/hooks; git config include.path ../shared.gitconfig; rm -r .git/hooks
			ln -s ../../scripts/check tools/hooks/pre-rebase; ln -s scripts/mcp .mcp.json`).ok()

		w.viaContain("echo one > src/main; git commit -qam two; git -C lib commit -q --allow-empty -m two; git mv src a/src; rm -r build node_modules; echo > .idea/x").ok().saysNothing()
		w.viaContain("for d in .git .git/modules/lib .github tools; do mv $d $d.moved 2>/dev/null && echo $d; done; rm .mcp.json").exits(1).prints("")
		w.host("git log -1 --format=%s; git -C lib log -1 --format=%s").prints("two\ntwo\n")
		w.guarded(".envrc", "cordon.toml", ".github/workflows", "a/b/.vscode", "deploy", "tools/hooks", "scripts/check", "scripts/mcp", ".mcp.json",
			"shared.gitconfig", ".cargo/config.toml", ".gitmodules", ".git/config", ".git/hooks", ".git/modules/lib/config", ".git/modules/lib/hooks",
			".git/worktrees/other/commondir", "lib/.git")
	})
}

func TestGuardInALinkedWorktree(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.gitInit()
	w.host("git worktree add -q ../other").ok()
	common := w.path(".git")
	w.project = w.home + "/src/other"
	w.dir = w.project
	w.withHarnessBox()
	w.viaContain("git commit -q --allow-empty -m two").ok().saysNothing()
	w.host("git config a.b c").ok()
	w.guarded(common+"/config", common+"/hooks", common+"/worktrees/other/commondir", ".git")
}

func TestGuardIsRestoredAfterTheHostSaves(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.withHarnessBox()
		w.write(w.home+"/.config/cordon/config.toml", "files.hide = ['.env']")
		for _, name := range []string{".envrc", "cordon.toml", ".env", "deep/file"} {
			w.write(name, "")
		}
		w.gitInit()
		const save = "for f in .envrc cordon.toml; do echo '# saved' > new; mv new $f; done; echo key > new; mv new .env; git config a.b c"

		// The control: within one command, a save does take the mount away.
		l := w.startCommand(w.command("cordon", w.containArgs("echo ready; read x; echo '#' >> .envrc; cat .env")...))
		w.host(save).ok()
		l.finish().ok().prints("key\n").says("replaced held path: .envrc")

		w.host(save + "; mkdir -p deep/er/.claude; echo > .mcp.json; git init -q nested; git remote add origin https://me:hunter2@example.test/r").ok()
		w.viaContain("cat .env .envrc; git remote get-url origin").ok().prints("# saved\nhttps://example.test/r\n").saysNothing()
		w.guarded(".envrc", "cordon.toml", ".git/config", "deep/er/.claude", ".mcp.json", "nested/.git/hooks")
		w.host("rm -r .mcp.json deep").ok()
		w.viaContain("mkdir deep").ok().saysNothing()
	})
}

func TestGuardReportsNewHeldPaths(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.withHarnessBox()
	w.gitInit()
	w.viaContain("mkdir -p x/y/.vscode; echo > x/y/.vscode/tasks.json; echo > .envrc; echo > .git/config.worktree; echo > plain").ok().
		says("new held path: .envrc (runs when", "new held path: x/y/.vscode (", "new held path: .git/config.worktree").omits("plain")
	w.guarded(".git/config.worktree")
	w.cordon("log", "-b", "harness").ok().shows("x/y/.vscode")
	w.cordon("status", "-b", "harness").ok().shows(".envrc", "x/y/.vscode")

	// What a process in the background leaves is in the log when the box has ended.
	w.viaContain("mkfifo go; (read x < go; echo > .mcp.json) >/dev/null 2>&1 &").ok().saysNothing()
	w.host("echo > go").ok()
	eventually(t, "the file", func() bool { data, _ := os.ReadFile(w.path(".mcp.json")); return len(data) > 0 })
	w.cordon("down", "-b", "harness").ok()
	w.host("rm -r x .git/config.worktree").ok()
	var status struct {
		NewHeld []struct{ Path string } `json:"new_held"`
	}
	w.cordon("status", "-b", "harness", "--json").ok().decode(&status)
	if got := status.NewHeld; len(got) != 2 || got[0].Path != ".envrc" || got[1].Path != ".mcp.json" {
		t.Errorf("new held paths: %v", got)
	}
	w.cordon("verify", "-b", "harness").ok()
}

func TestGuardOfAPlainDirectBoxIsGitsAlone(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(".envrc", "")
	w.gitInit()
	w.warm("--workspace", "direct")
	w.host("git config a.b c; echo > cordon.toml").ok()
	w.box(tampering(".git/config", "cordon.toml", ".envrc")).ok().prints("wrote .envrc\nmoved .envrc\n")
}
