//go:build linux

package e2e

import (
	"fmt"
	"testing"
)

func TestVolumesOutliveABox(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		const config = "volumes.cache.path = '~/.cache/build'\nvolumes.mods.path = 'web/mods'\nvolumes.db.path = '/data/db'\n" +
			"[[setup]]\nrun = ['sh', '-c', 'echo filling; touch /data/db/filled']\n"
		w.write(".gitignore", "mods\n")
		w.write("web/mods/hosts", "")
		w.write(w.home+"/precious", "kept")
		w.write("cordon.toml", config)
		w.gitInit()
		w.box("test ! -e /data/db").ok().says("held back")
		w.trusted(config)
		before := w.snapshot(".")
		w.box("test ! -e web/mods/hosts; echo 1 > ~/.cache/build/f; echo 2 > web/mods/f; echo 3 > /data/db/f", "-b", "old").ok()
		w.cordon("status", "-b", "old", "--ignored").ok().shows("no changes")
		w.cordon("rm", "old").ok()
		const read = "cat ~/.cache/build/f web/mods/f /data/db/f"
		w.box(read, "--rm").ok().prints("1\n2\n3\n")
		w.box(read, "--workspace", "direct", "-b", "through").ok().prints("1\n2\n3\n")
		if w.snapshot(".") != before {
			t.Error("the project has changed")
		}

		w.warm()
		w.write("web/mods/more", "")
		w.write("web/new", "4\n")
		w.box(read + " web/new").ok().prints("1\n2\n3\n4\n")
		w.cordon("volume", "ls").ok().shows("cache", w.project+"/web/mods", "in use")
		w.cordon("volume", "rm", "db").exits(1).says("in use")
		w.box("cd /data/db; ln -s ~ home; ln -s ~/precious link; mkfifo fifo; mkdir d; touch d/f; chmod 0 d .").ok()
		w.cordon("down").ok()
		w.box("cat /data/db/f").ok().omits("filling")
		w.cordon("volume", "ls", "--json").ok().shows(`"bytes": 2`, `"in_use": false`)
		w.cordon("volume", "rm", "../db").exits(2).says("the nearest is db")
		w.cordon("volume", "rm", "db").ok()
		w.box("ls /data/db; cat web/mods/f").ok().prints("filled\n2\n").says("filling")
		if w.read(w.home+"/precious") != "kept" {
			t.Error("rm followed a link")
		}

		w.project = w.home + "/other/project"
		w.dir = w.project
		w.trusted("volumes.cache.path = '~/.cache/build'")
		w.box("ls ~/.cache/build").ok().prints("")
	})
}

func TestAVolumeCoversNothingThatMatters(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	for _, file := range []string{"src/main.go", ".github/x", "deploy/x"} {
		w.write(file, "")
	}
	w.host("mkdir .vscode free; ln -s free link").ok()
	w.gitInit()
	for path, why := range map[string]string{
		".git": "held path", ".git/hooks": "held path", ".vscode": "held path", ".github": "held path", "cordon.toml": "held path",
		"deploy": "held by the configuration", "src": "git tracks", "missing": "makes none", "link": "a link", "link/in": "a link",
		".": "overlaps", "..": "overlaps", "~": "overlaps", "/": "the system's", "/proc/x": "the system's", "/etc/x": "the system's", "/usr/lib/x": "it lies in /usr",
		"~/.claude": "held path", "/run": "cordon's own", "/run/cordon/x": "cordon's own", "~/.local/state/cordon/x": "cordon's own",
	} {
		w.trusted(fmt.Sprintf("files.hold = ['deploy']\nvolumes.v.path = %q", path))
		w.box("true").exits(125).says("volume v cannot be at", why)
	}
	if w.exists("missing") {
		t.Error("there is a placeholder")
	}
	w.trusted("volumes.v.path = 'free'")
	w.box("touch free/x").ok()
}
