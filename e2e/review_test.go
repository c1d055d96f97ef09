//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

// pane is a shell in a tmux server of the test's own.
type pane struct{ *world }

func (w *world) openPane() pane {
	p := pane{w}
	w.setenv("SHELL", "/bin/sh")
	w.setenv("PS1", "$ ")
	p.tmux("-f", "/dev/null", "new-session", "-d", "-x", "80", "-y", "24", "exec sh -i")
	w.t.Cleanup(func() { p.tmux("kill-server") })
	return p
}

func (p pane) tmux(args ...string) string {
	p.t.Helper()
	return p.run(p.command(testenv.Program(p.t, "tmux"), append([]string{"-u", "-S", p.root + "/tmux"}, args...)...)).ok().stdout
}

func (p pane) press(keys ...string) { p.tmux(append([]string{"send-keys"}, keys...)...) }

// sees waits until the screen shows all the parts.
func (p pane) sees(parts ...string) {
	p.t.Helper()
	var screen string
	defer func() {
		if p.t.Failed() {
			p.t.Log("the screen:\n" + screen)
		}
	}()
	eventually(p.t, strings.Join(parts, ", "), func() bool {
		screen = p.tmux("capture-pane", "-p")
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(screen, part) })
	})
}

// startReview also has the shell say how the review ended, and whether the
// terminal is as it was.
func (p pane) startReview() {
	p.write(p.home+"/review", `before=$(stty -g); cordon review; echo "status $?"; [ "$(stty -g)" = "$before" ] && echo restored`)
	p.press("clear; sh ~/review", "Enter")
	p.sees("Enter apply")
}

func TestReviewByFileAndByHunk(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.host("seq 100 > numbers; echo old > old").ok()
		w.gitInit()
		w.box(`sed -i 's/^10$/ten/; s/^50$/fifty/; s/^90$/ninety/' numbers; rm old; echo evil > .envrc
			printf '\033]2;pwned\a\033[2J\n' > "$(printf 'z\033[31m')"`).ok()
		p := w.openPane()
		p.startReview()
		p.sees("4 files, 0 accepted", "> [ ] A .envrc  held +1", "M numbers  +3 -3", "D old  -1", `$'z\033[31m'`, "+evil")
		p.press("a")
		p.sees("This is held")
		p.press("Right")
		p.sees("hunk 1/3", "-10", "+ten")
		if screen := p.tmux("capture-pane", "-p", "-e"); !strings.Contains(screen, "\x1b[32m│  +ten") {
			t.Errorf("an added line is not green:\n%q", screen)
		}
		p.press("y", "n", "y", "d")
		p.sees("[~] M numbers", "[n] D old", `+\x1b]2;pwned\a\x1b[2J`)
		if title := p.tmux("display-message", "-p", "#{pane_title}"); strings.Contains(title, "pwned") {
			t.Error("a file's content has set the title")
		}
		p.press("Enter")
		p.sees("Apply 1 file, 1 in part?")
		w.host("git status --short").prints("")
		p.press("y")
		p.sees("applied 1 change", "still pending: 4 changes", "status 0", "restored")

		w.host("git status --short; grep '[a-z]' numbers").prints(" M numbers\nten\nninety\n")
		w.cordon("diff", "numbers").ok().shows("+fifty").omits("+ten")
		w.box("grep '[a-z]' numbers").ok().prints("ten\nfifty\nninety\n")
		w.cordon("log").ok().shows("apply", "numbers")
		w.cordon("undo").ok()
		w.host("git status --short").prints("")
		w.cordon("diff", "numbers").ok().shows("+ten", "+fifty", "+ninety")
		w.cordon("verify").ok()
	})
}

func TestReviewAppliesOnlyWhatItShowed(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("echo good > a").ok()
	p := w.openPane()
	for _, meanwhile := range []string{"echo evil > a", "echo more > b"} {
		p.startReview()
		p.press("a", "Enter")
		p.sees("Apply 1 file?")
		w.box(meanwhile).ok()
		p.press("y")
		p.sees("have changed since they were shown", "status 1", "restored")
		w.host("ls").prints("")
	}
	p.startReview()
	w.write("a", "mine\n")
	p.press("a", "Enter", "y")
	p.sees("conflict in a", "status 1")
	w.host("cat a").prints("mine\n")
}

func TestReviewMindsItsTerminal(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("printf '%0100d' 0 > a; echo end >> a").ok()
	w.cordon("review").exits(2).says("needs a terminal")
	p := w.openPane()
	p.startReview()
	p.tmux("resize-window", "-x", "40", "-y", "14")
	p.sees("↳"+strings.Repeat("0", 28)+"end", "y/n hunk")
	p.press("C-z")
	p.sees("Stopped")
	p.press("fg", "Enter")
	p.sees("y/n hunk")
	p.press("a", "C-c")
	p.sees("nothing was applied", "status 0", "restored")
	w.host("ls").prints("")
}

func TestReviewWhileTheAgentCarriesOn(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	agent, p := w.resident(), w.openPane()
	agent.prints("echo 1 > a; echo 1 > b", "")
	p.startReview()
	agent.prints("echo unseen > a", "")
	p.press("a", "Enter", "y")
	p.sees("have changed since they were shown", "status 1")

	p.startReview()
	agent.prints("echo 2 > b", "")
	p.press("a", "Enter", "y")
	p.sees("applied 1 change", "status 0")
	w.host("ls; cat a").prints("a\nunseen\n")
	agent.leave().ok()
	w.expectPending("added b")
}

func TestOpenHandsOverInertCopies(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("src/a", "1\n")
		w.gitInit()
		w.write(w.home+"/secret", "hunter2\n")
		w.write(w.home+"/editor", "#!/bin/sh\nfor f; do echo \"${f##*/new/}: $(cat \"$f\")\"; chmod u+w \"$f\"; echo edited > \"$f\"; done\n")
		w.cordon("open").exits(2).says("no editor is set")
		w.setenv("EDITOR", "~/editor")
		w.cordon("open").ok().says("no changes")
		w.box(`echo 2 > src/a; echo 3 > '-$(touch x)'; mkdir .vscode; echo evil > .vscode/tasks.json; ln -s ~/secret out; ln -s src/a in`).ok()

		w.cordon("open").ok().prints("-$(touch x): 3\nsrc/a: 2\n").says("left out .vscode/tasks.json (held", "left out out", "left out in (a link)")
		w.cordon("open", "--diff", "diff -ruN").exits(1).shows("-1\n+2\n").omits("evil", "hunter2", "edited")
		w.host("cd src; cordon open --print a | xargs -I% cat %/src/a").ok().prints("1\n2\n")
		w.cordon("diff").ok().omits("edited")
		w.host("ls").prints("src\n")
	})
}
