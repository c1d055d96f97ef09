//go:build linux

package e2e

import (
	"strings"
	"testing"

	"cordon/internal/testenv"
)

func TestContainRefusesABoxThatCouldReplaceItsCaller(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.withHarnessBox()
	refused := func(script, cause string) {
		t.Helper()
		w.host(script).exits(125).prints("").says(cause, "where the box may write")
	}
	w.host(`mkdir bin; cp "$(command -v cordon)" bin/copy; ln -s "$(command -v cordon)" bin/link`).ok()
	refused(`bin/copy contain echo ran`, "bin/copy")
	refused(`"$PWD/bin/link" contain echo ran`, "bin/link")

	const shell = "/cordon/shims/cordon-shell/bash -c 'echo ran'"
	refused(`XDG_DATA_HOME=$PWD/data cordon shim install >/dev/null; data`+shell, "the shim")
	w.host(`XDG_DATA_HOME=~/data cordon shim install >/dev/null; ~/data` + shell).ok().prints("ran\n")
	w.write(w.home+"/.config/cordon/config.toml", "[files]\nwrite = [\"~/data\"]\n")
	refused("~/data"+shell, "the shim")
}

func TestContainAdvisesWhatFitsItsBox(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.withHarnessBox()
	w.gitInit()
	testenv.Program(t, "curl")
	w.viaContain("echo new > file; curl -s http://site.test/").says("`cordon allow -b harness site.test`")
	w.cordon("allow", "-b", "harness", "site.test").ok()
	w.cordon("status", "-b", "harness").ok().shows("straight to the project", "git status").omits("no changes")
	w.cordon("diff", "-b", "harness").ok().says("straight to the project").omits("no changes")
}

func TestHelpLeadsWithTheMainCommands(t *testing.T) {
	t.Parallel()
	r := asUser(t).cordon("--help").ok()
	var names []string
	_, listed, _ := strings.Cut(r.stdout, "\n\n")
	for line := range strings.Lines(listed) {
		if words := strings.Fields(line); len(words) > 0 && line[0] == ' ' {
			names = append(names, words[0])
		}
	}
	if !strings.HasPrefix(strings.Join(names, " "), "run diff apply ") {
		r.fail("want run, diff and apply first")
	}
}
