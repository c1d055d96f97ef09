//go:build linux

package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func TestANextStepFitsTheCase(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("sub/file", "text\n")
	w.write("bin/planted", "#!/bin/sh\n")
	w.gitInit()
	w.box("echo new > a; rm -r sub", "-b", "o").ok()
	w.host(`chmod +x bin/planted; cd; touch unreadable; chmod 0 unreadable; mkdir -m 555 locked
printf '[[prep]]\nrun = ["false"]\n' > prep.toml; mkdir copy; echo junk > copy/log.jsonl`).ok()
	for _, c := range []struct {
		line        string
		status      int
		cause, step string
	}{
		{"cordon open -b o --editor 'nope -n'", 127, "nope, which --editor names, is not found", "`cordon open -b o --print`"},
		{"VISUAL=~/unreadable cordon open -b o", 126, "which VISUAL names, is not a program", "make it executable"},
		{"PATH=$PATH:$PWD/bin cordon open -b o --diff planted", 127, "where a box may write", "installed elsewhere"},
		{"cordon diff -b o nope", 2, "nothing is pending", "`cordon status -b o` lists"},
		{"cordon review -b o", 2, "needs a terminal", "`cordon diff -b o`, then `cordon apply -b o --digest"},
		{"cordon apply -b o --verified", 1, "not verified", ": cordon check -b o -- make test"},
		{"cordon run -b o --min-free-disk 900T true", 125, "nearly full", "`cordon discard -b o PATH`"},
		{"cordon rm -b o", 1, "pending work", "`cordon status -b o`, or drop it with `cordon rm --force o`"},
		{"cordon log ~/copy", 1, "not a well-formed record", "/copy` names the first bad record"},
		{"cordon log sub", 1, "there is no log in sub", "the folder that holds log.jsonl"},
		{"cordon rm x --project /", 2, "the project at / has no box", "cordon ls --all"},
		{"cordon run ./sub", 126, "is a directory", "name a program"},
		{"cd sub; cordon run -b o true", 125, "is not in the box", "`cordon status -b o` shows"},
		{"cordon run --policy ~/unreadable true", 125, "permission denied", "so that you can read it"},
		{"cordon run --policy ~/prep.toml true", 125, "prep false", "take it out of " + w.home + "/prep.toml"},
		{`printf '[[setup]]\nrun = ["nope"]' > ~/t; cordon run --policy ~/t true`, 125, "setup nope: nope: command not found", "its run key"},
		{`printf '[services.s]\nrun = ["false"]\nready = {port = 1}' > ~/t; cordon up --policy ~/t`, 1, "before it was ready", "mend services.s.run"},
		{`printf '[services.s]\nrun = ["echo", "try: cordon discard"]\nready = {port = 1}' > ~/t; cordon up -b o --policy ~/t`, 1, "before it was ready", "try: cordon discard\n"},
		{"cordon run -b o -- 'ls -b `cordon status`'", 127, "command not found", ": cordon run -b o -- sh -c 'ls -b `cordon status`'"},
		{"cordon run --host-socket ~/none true", 125, "no socket there", "start the program that listens"},
		{"cordon run cordon drop secret NOPE", 1, "no secret called NOPE", "nothing to give up"},
		{"cordon run cordon work blocked why", 2, "cannot ask for that", "tell the user"},
		{"cordon export -b o sub", 2, "not a regular file", "name the file to write"},
		{"cordon mcp --project ~/none", 125, "not a directory", "--project in the harness's settings"},
		{"cordon verify ~/unreadable", 1, "permission denied", "that path and its directory\n"},
		{"XDG_CONFIG_HOME=~/locked cordon secret set A --file < sub/file", 1, "permission denied", "directory; XDG_CONFIG_HOME moves"},
		{"GIT_AUTHOR_NAME= cordon apply -b o --branch b", 1, "git commit-tree", "git config user.name"},
		{"git config gpg.program false; cordon apply -b o --branch b -S", 1, "git commit-tree", "user.signingKey"},
		{"echo 'x = [' > cordon.toml; cordon trust; s=$?; rm cordon.toml; exit $s", 2, "cordon.toml:1", "mend that file"},
	} {
		r := w.host(c.line).exits(c.status)
		if _, rest, _ := strings.Cut(r.stderr, c.cause); !strings.Contains(rest, "\n  ") || !strings.Contains(rest, c.step) {
			r.fail("want %q, and beneath it %q", c.cause, c.step)
		}
	}
	w.cordon("log", "-b", "o", "--type", "netwrk").ok().says(`"netwrk" is not one of the types`, "network")
	for _, editor := range []string{"exec cat", "A=1 cat", "nope 2>/dev/null || cat"} { // all are the shell's to run
		w.cordon("open", "-b", "o", "--editor", editor).ok().prints("new\n")
	}
}

func TestATerminalShowsTheWaitForAWorker(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	f, u := w.worker(), w.sitDown()
	for _, c := range [][2]string{
		{"cordon run --backend remote -- expr 40 + 2", "42\r\n"},
		{"cordon worker pair --name far " + f.address + " " + f.invite("again"), "paired with worker far"},
	} {
		must(t, f.cmd.Process.Signal(syscall.SIGSTOP))
		func() {
			defer f.cmd.Process.Signal(syscall.SIGCONT) //nolint:errcheck // the next line would not come
			u.types(c[0] + "\n").sees("cordon: waiting for the worker (")
		}()
		u.sees(c[1], "host> ")
	}
}
