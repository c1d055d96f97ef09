//go:build linux

package e2e

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/change/changetest"
	"cordon/internal/testenv"
)

// hookDirs are in the project, and each step that enters one starts from there.
var hookDirs = []string{"a", "a/b", "it's $(here)", "-x\ny", "\xff*"}

// shellLine draws a line whose effects show in its output, status and directory.
func shellLine(t *rapid.T, project string) string {
	pieces := []string{"a", " ", "'", `"`, `\`, "\n", "\\\n", "\r", "\t", "$HOME", "$(echo x)", "`echo y`", "!", "*", "#", ")", "}", "é", "\xff", "\xc3", "\x01", "\x7f"}
	data := func() string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "data"), "")
	}
	quoted := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	steps := []func() string{
		func() string { return "printf '[%s]' " + quoted(data()) },
		func() string { return "printf %s " + quoted(data()) + " | tr a b >&2" },
		func() string { return "{ cat <<'END'\n" + data() + "\nEND\n}" },
		func() string { return "{ cat <<END | tr a b\na $((1+2)) $(echo \"'\") \\$x\nEND\n}" },
		func() string { return "v=" + quoted(data()) + `; printf %s "$v" "$#" "$(pwd)"` },
		func() string { return "cd " + quoted(project+"/"+rapid.SampledFrom(hookDirs).Draw(t, "dir")) },
		func() string { return "(cd /)" },
		func() string { return "{ : # '\"\n}" },
		func() string { return "cat" },
		func() string {
			return "(exit " + rapid.SampledFrom([]string{"0", "1", "2", "125", "255"}).Draw(t, "status") + ")"
		},
		// The host's shell would leave this where the test finds it.
		func() string { return `: "$(: > ~/evaluated)"` },
	}
	var line string
	for i := range rapid.IntRange(1, 5).Draw(t, "steps") {
		if i > 0 {
			line += rapid.SampledFrom([]string{"; ", "\n", " && ", " || "}).Draw(t, "separator")
		}
		line += steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")]()
	}
	return line
}

func TestPropertyAWrappedLineDoesWhatTheLineDoes(t *testing.T) {
	for _, name := range []string{"bash", "zsh", "dash"} {
		t.Run(name, func(outer *testing.T) {
			shell, inner := testenv.Program(outer, name), testenv.Program(outer, "bash")
			if name == "zsh" {
				inner = shell
			}
			w := asUser(outer)
			w.withHarnessBox()
			w.setenv("SHELL", shell)
			for _, dir := range hookDirs {
				w.mkdir(dir)
			}
			w.viaHook("claude", "true").ok() // the first command may have notes
			// As a harness that keeps its directory does.
			play := func(shell, line string) [2]string {
				cmd := w.command(shell, "-c", `line=$1; shift; eval "$line"; printf '|%s|' $?; pwd`, "sh", line)
				cmd.Stdin = strings.NewReader("input\n")
				r := w.run(cmd).ok()
				return [2]string{r.stdout, r.stderr}
			}
			changetest.Check(outer, 30, func(t *rapid.T) {
				line := shellLine(t, w.project)
				wrapped := w.rewritten("claude", line)
				got := play(shell, wrapped)
				if w.exists(w.home + "/evaluated") {
					t.Fatalf("the host's shell evaluated a part of %q", wrapped)
				}
				if want := play(inner, line); got != want {
					t.Fatalf("%q\n got %q\nwant %q", wrapped, got, want)
				}
				if w.exists(w.home + "/evaluated") {
					w.host("rm ~/evaluated").ok()
				}
			})
		})
	}
}
