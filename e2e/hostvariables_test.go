//go:build linux

package e2e

import (
	"strings"
	"testing"

	"cordon/internal/testenv"
)

// wrap puts scripts of the user's own first on PATH, as a version manager does. Bash
// starts each by reading BASH_ENV. They note the library path that they were given.
func (w *world) wrap(programs ...string) {
	for _, name := range programs {
		w.write(w.home+"/own/"+name, "#!"+testenv.Program(w.t, "bash")+"\necho "+name+` "$LD_LIBRARY_PATH" >>~/seen`+"\nPATH=/usr/local/bin:/usr/bin:/bin exec "+name+` "$@"`+"\n")
	}
	w.onPath(w.home + "/own")
}

func TestTheHostsProgramsLoadNothingFromTheProjectThoughVariablesLeadThere(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	mark := w.root + "/loaded"
	w.write("env.sh", "echo $0 >>"+mark+"\n")
	w.gitInit()
	w.wrap("git", "basename", "tac", "ls")
	engine := w.withFalseEngine("ls >/dev/null", ":")
	libraries := ":" + w.project + "/lib:/opt/lib:lib"
	terminal := w.sitDown()
	w.setenv("BASH_ENV", w.project+"/env.sh")
	w.setenv("LD_LIBRARY_PATH", libraries)

	w.cordon("secret", "set", "KEY", "--command", "basename /value-of-the-key").ok()
	w.box("export PATH=/usr/local/bin:/usr/bin:/bin; echo work >file && git add file && git commit -qm work && echo $LD_LIBRARY_PATH",
		"--expose", "KEY", "--env", "LD_LIBRARY_PATH").ok().prints(libraries + "\n")
	w.cordon("open", "--editor", "ls").ok().shows("file")
	terminal.types("BASH_ENV=$PWD/env.sh LD_LIBRARY_PATH=/opt/lib: PAGER=tac cordon diff\n").sees("+work", "host> ")
	w.cordon("apply").ok()
	seen := w.read(w.home + "/seen")
	w.box("true", engine...).exits(125).says("no container today")
	if w.exists(mark) {
		t.Fatalf("the project's script was read by %s", w.read(mark))
	}
	for _, name := range []string{"git", "basename", "tac", "ls"} {
		if !strings.Contains(seen, name+" /opt/lib\n") || strings.Count(seen, " /opt/lib\n") != strings.Count(seen, "\n") {
			t.Fatalf("%s did not run with only the library path outside the project:\n%s", name, seen)
		}
	}
	if w.host("git status"); !w.exists(mark) {
		t.Fatal("without cordon, the script is not read either")
	}
	w.operatorSays("[host]\nenabled = true\n")
	w.box("echo $BASH_ENV $LD_LIBRARY_PATH", "--backend", "host", "--env", "BASH_ENV", "--env", "LD_LIBRARY_PATH").
		ok().prints(w.project + "/env.sh " + libraries + "\n")
}

func TestAPagerEditorOrSettingsInTheProjectAreRefused(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	mark := w.root + "/ran"
	w.write("tools/run", "#!/bin/sh\n: >"+mark+"\n")
	w.write("gitconfig", "[include]\npath = ~/.gitconfig\n[commit]\ngpgSign\n[gpg]\nprogram = tools/run\n")
	w.gitInit()
	w.box("echo work >file").ok()
	refused := func(script, variable string) {
		t.Helper()
		w.host(script).exits(1).says(variable+" names", "not trusted", "env -u "+variable)
	}
	refused("EDITOR=tools/run cordon open", "EDITOR")
	refused(`VISUAL='sh "$PWD/tools/run"' EDITOR=ls cordon open`, "VISUAL")
	refused("GIT_CONFIG_GLOBAL=$PWD/gitconfig cordon apply --commit", "GIT_CONFIG_GLOBAL")
	refused("ln -s $PWD ~/link; GIT_CONFIG_SYSTEM=~/link/gitconfig cordon apply --commit", "GIT_CONFIG_SYSTEM")
	refused("git config --global gpg.program false; GNUPGHOME=keys cordon apply --commit -S", "GNUPGHOME")
	refused("PASSWORD_STORE_DIR=store cordon secret set KEY --command 'pass show key'", "PASSWORD_STORE_DIR")
	w.sitDown().types("PAGER=$PWD/tools/run cordon diff\n").sees("PAGER names", "host> ")
	// What does not depend on such a variable goes on, and cannot fall back on the usual place.
	w.host(`KUBECONFIG=$PWD/kube cordon secret set KEY --command 'test $KUBECONFIG = /dev/null/not-trusted && echo value-of-the-key'`).ok()
	w.host("GIT_CONFIG_GLOBAL=$PWD/gitconfig cordon run -- true").ok()
	if w.exists(mark) {
		t.Fatal("the project's program has run on the host")
	}
	for _, control := range []string{
		"GIT_CONFIG_GLOBAL=$PWD/gitconfig git commit --allow-empty -m signed || :",
		"EDITOR=tools/run git config --edit",
		"cordon open --editor tools/run", // which the user has typed
	} {
		w.host(control + "; rm " + mark).ok()
	}
	w.host("cp gitconfig ~/other; git config -f ~/other commit.gpgSign false; GIT_CONFIG_GLOBAL=~/other cordon apply --commit").ok()
}

func TestCommitsComeOutThoughTheUsersGitSettingsAreInTheProject(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	mark := w.root + "/traced"
	w.write("gitconfig", "[trace2]\nnormalTarget = "+mark+"\n") // which only a global or system file can set
	w.gitInit()
	w.setenv("GIT_CONFIG_GLOBAL", w.path("gitconfig"))
	w.box("echo work >file && git add file && git -c user.name=a -c user.email=a@b.test commit -qm work").ok().says("1 commit")
	w.cordon("apply").ok()
	if w.exists(mark) {
		t.Fatal("the host's git has obeyed the project's file")
	}
	w.host("git log -1 --format=%s; git status --porcelain; test -e " + mark).ok().prints("work\n")
}

func TestTheHomeIsNoProjectToKeepOutOfVariables(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.dir = w.home
	w.host(`PYTHONPATH=~/lib GNUPGHOME=~/keys cordon secret set KEY --command ': gpg; test $PYTHONPATH$GNUPGHOME = ~/lib$HOME/keys && echo value-of-the-key'`).ok()
	w.host(`KUBECONFIG=/dev/null cordon secret set KEY --command ': kubectl; test $KUBECONFIG = /dev/null && echo value-of-the-key'`).ok()
}
