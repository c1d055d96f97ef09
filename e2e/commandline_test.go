//go:build linux

package e2e

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"testing"
)

// printingTo runs cordon with its stdout, and if both is set its stderr, led to a file.
func (w *world) printingTo(out *os.File, both bool, line string) result {
	w.t.Helper()
	var stderr bytes.Buffer
	cmd := w.command("cordon", strings.Fields(line)...)
	if cmd.Stdout, cmd.Stderr = out, &stderr; both {
		cmd.Stderr = out
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.t.Fatal(err)
	}
	return result{w.t, cmd.Args, cmd.ProcessState.ExitCode(), "", stderr.String()}
}

func closedPipe(t *testing.T) *os.File {
	r, w, err := os.Pipe()
	must(t, err)
	must(t, r.Close())
	t.Cleanup(func() { _ = w.Close() })
	// A child forked meanwhile would hold the pipe open until it starts.
	eventually(t, "a pipe with no reader", func() bool { _, err := w.WriteString("x"); return err != nil })
	return w
}

func TestLostOutputIsNoSuccessAndLosesNothingElse(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("echo new > a").ok()
	closed := closedPipe(t)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	must(t, err)
	defer full.Close()
	for _, line := range []string{
		"--help", "--version", "version", "help --all", "diff --help", "completion bash", "status", "status --json", "diff", "diff --stat", "ls", "log", "log -f",
		"verify", "open --print", "apply -n", "policy explain", "policy schema", "skill show audit", "telemetry", "uninstall", "shim list --json", "worker invite",
	} {
		if r := w.printingTo(closed, false, line).exits(141); strings.Contains(r.stderr, "pipe") {
			r.fail("want it quiet")
		}
		if r := w.printingTo(full, false, line).exits(1).says("cannot write the output: no space"); strings.Count(r.stderr, "no space") != 1 {
			r.fail("want it said once")
		}
	}
	w.printingTo(full, false, "run --plan").exits(125).says("cannot write the output")
	w.printingTo(closed, false, "approve --wait").exits(141) // with nothing to print

	// Each is in the log, and sealed, before any other command could make up for it.
	var status struct{ Log string }
	w.cordon("status", "--json").ok().decode(&status)
	for _, line := range []string{"check -- true", "discard", "undo", "apply"} {
		w.printingTo(closed, true, line).exits(141)
		if record := `"type":"` + strings.Fields(line)[0] + `"`; !strings.Contains(w.read(status.Log), record) {
			t.Errorf("after %s, the log lacks %s", line, record)
		}
		w.cordon("verify").ok().omits("unattested", "not sealed")
	}
	w.host("cat a").prints("new\n")
	w.printingTo(full, false, "undo").exits(1).says("took back", "cannot write the output")
	w.printingTo(full, false, "apply").exits(1).says("applied 1 change", "cannot write the output")

	w.write("flake.nix", "{}")
	w.printingTo(closed, false, "trust --nix --yes").exits(141)
	w.cordon("trust", "--nix").exits(3) // what was not shown is not accepted
}

func TestAMistakeGetsANextStep(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("true").ok()
	w.mkdir("locked")
	must(t, os.Chmod(w.path("locked"), 0o555))
	for line, want := range map[string][2]string{
		"stats":                    {"unknown command", "did you mean `cordon status`?"},
		"claude":                   {"unknown command", "cordon run PROGRAM"},
		"note shw":                 {"unknown command", "did you mean `cordon note show`?"},
		"help nonesuch":            {"unknown command", "cordon --help"},
		"completion csh":           {"unknown command", "cordon completion"},
		"down other":               {"takes no arguments", "-b NAME"},
		"export":                   {"`cordon export` takes FILE", "as in: cordon export evidence"},
		"export locked/x.tar":      {"permission denied", "you may write to"},
		"diff --stt":               {"unknown flag", "did you mean --stat?"},
		"diff ../x":                {"outside the project", "name a path inside it"},
		"diff -b nonesuch":         {"no box called", "cordon ls"},
		"log -n few":               {"--last takes a whole number", "cordon log --help"},
		"gc --undo --dry-run":      {"--dry-run and --undo do not go together", "leave one out"},
		"apply --overwrite":        {"needs the paths", "cordon apply --help"},
		"secret set A":             {"not stored", "on stdin"},
		"check --policy nonesuch":  {"cannot read the configuration", "leave --policy out"},
		"verify --signers nowhere": {"cannot read the signers", "allowed_signers"},
	} {
		r := w.cordon(strings.Fields(line)...).exits(2).prints("")
		if cause, step, _ := strings.Cut(r.stderr, "\n  "); !strings.Contains(cause, want[0]) || !strings.Contains(step, want[1]) {
			r.fail("want %q, and beneath it %q", want[0], want[1])
		}
	}
	w.cordon("undo").exits(1).says("nothing to undo", "cordon discard")
	w.host("XDG_STATE_HOME=$PWD/locked cordon worker invite").exits(1).says("permission denied", "XDG_STATE_HOME")
	w.host("mkdir gone; cd gone; rmdir ../gone; cordon status").exits(2).says("change to the project's directory")
	w.write("cordon.toml", "x = [")
	w.box("true").exits(125).says("cordon.toml:1", "mend that file")
}

func TestCommandsThatActAnswerInJSON(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("echo new > a", "-b", "other").ok()
	for _, c := range [][2]string{
		{"cordon open -b other --json", "/open/new/a\""},
		{"cordon remove -f other other --json", `"removed":["other"]`},
		{"echo value | cordon secret set A --file --json", `"name":"A"`},
		{"cordon secret remove A --json", `"removed":["A"]`},
		{"cordon worker invite laptop >/dev/null; cordon worker revoke laptop --json", `"revoked":1`},
		{"cordon serve --stop --json", `"was_running":false`},
		{"cordon trust --devcontainer --revoke --json", `"trusted":false`},
	} {
		r := w.host(c[0]).ok()
		if r.decode(new(struct{})); !strings.Contains(strings.Join(strings.Fields(r.stdout), ""), c[1]) {
			r.fail("want %s", c[1])
		}
	}
}

func TestAShellCompletesNames(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("cordon.toml", "[tasks.lint]\nrun = ['true']\n")
	w.box("true", "-b", "trial").ok()
	for line, want := range map[string]string{
		"diff -b t": "trial", "run --box t": "trial", "rm t": "trial", "task l": "lint", "run --allow @np": "@npm",
		"run --backend land": "landlock", "up --workspace d": "direct", "run --engine p": "podman", "skill install co": "codex",
		"run cl": "claude", "run ./": ":0", "run cat cl": ":0", "up --harness ge": "gemini", "audit export --format s": "sarif", "rm trial t": ":4",
		"log --type net": "network", "log --type start,comp": "start,compact", "verify --level h": "hardware", "redteam --probe bound": "bound-key",
		"report finding --severity c": "critical", "agent --provider o": "openai", "install --mode a": "audit", "work --route s": "split",
	} {
		r := w.cordon(strings.Fields("__completeNoDesc " + line)...).ok()
		if !strings.HasPrefix(r.stdout, want+"\n") {
			r.fail("want %s first", want)
		}
	}
}

func TestATerminalGetsProgressAndOnlyTheColourThatItWants(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("echo new > a").ok()
	u := w.sitDown()
	colour := regexp.MustCompile(`\x1b\[[0-9;]*3[0-9]m`)
	for _, c := range []struct {
		line     string
		coloured bool
	}{
		{"cordon diff", true}, {"NO_COLOR= cordon diff", true}, {"NO_COLOR=1 cordon diff", false}, {"TERM=dumb cordon diff", false},
		{"cordon review", true}, {"NO_COLOR=1 cordon review", false},
	} {
		u.types("PAGER= " + c.line + "\n")
		var screen string
		eventually(t, "the added line", func() bool {
			u.mu.Lock()
			defer u.mu.Unlock()
			screen = u.unread
			return strings.Contains(screen, "new") && (strings.Contains(screen, "digest") || strings.Contains(screen, "Enter apply"))
		})
		if colour.MatchString(screen) != c.coloured {
			t.Errorf("%s: %q", c.line, screen)
		}
		if strings.HasSuffix(c.line, "review") {
			u.types("\x03")
		}
		u.sees("host> ")
	}
	u.types("TERM=dumb cordon review\n").sees("needs a terminal", "host> ")
	u.types("cordon check -- sleep 1000\n").sees("cordon: checking (", "s)\r  ").types("\x03").sees("host> ")
}
