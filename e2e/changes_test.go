//go:build linux

package e2e

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
)

type pendingChange struct {
	Path       string
	PathBase64 []byte `json:"path_base64"`
	Status     string
	Held       bool
	Conflict   string
}

// expectPending checks status --json against a list such as "added a, deleted b".
func (w *world) expectPending(want string, flags ...string) {
	w.t.Helper()
	if got := w.pendingChanges(flags...); got != want {
		w.t.Fatalf("pending: %q, want %q", got, want)
	}
}

func (w *world) pendingChanges(flags ...string) string {
	w.t.Helper()
	var status struct{ Changes []pendingChange }
	w.cordon(append([]string{"status", "--json"}, flags...)...).ok().decode(&status)
	var all []string
	for _, c := range status.Changes {
		entry := c.Status + " " + c.Path
		if c.PathBase64 != nil {
			entry = c.Status + " " + string(c.PathBase64)
		}
		if c.Held {
			entry += " (held)"
		}
		if c.Conflict != "" {
			entry += " (conflict)"
		}
		all = append(all, entry)
	}
	return strings.Join(all, ", ")
}

func TestStatusBeforeAnyRun(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("status").ok().prints("box default: no changes\n")
	w.cordon("status", "--json").ok().shows(`"changes": []`, `"last_run": null`)
	w.cordon("diff").ok().prints("")
	w.cordon("apply").ok().says("nothing to apply")
	w.cordon("discard").ok().says("nothing to discard")
	w.cordon("undo").exits(1).says("nothing to undo")
	for _, command := range []string{"status", "diff", "apply", "discard", "undo"} {
		w.cordon(command, "-b", "other").exits(2).says("no box called other")
	}
	if w.exists(w.state) {
		t.Error("looking made a state directory")
	}
}

func TestStatusKeepsItsContract(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("a.go", "1\n")
		w.box("echo 2 >a.go; exit 3").exits(3)
		var status struct {
			Box, Log, Seal string
			LastRun        struct {
				Exit    int
				Backend string
				Layers  map[string]string
				Denied  []struct{}
			} `json:"last_run"`
		}
		r := w.cordon("status", "--json").ok().shows(`"held": false`)
		r.decode(&status)
		last := status.LastRun
		if status.Box != "default" || !w.exists(status.Log) || !w.exists(status.Seal) ||
			last.Exit != 3 || last.Backend != "native" || last.Layers["seccomp"] != "enforced" || last.Denied == nil {
			r.fail("a member is missing or wrong")
		}
		w.expectPending("modified a.go")
		w.cordon("status").ok().shows("box default: 1 change\n  modified  a.go\n", "exit 3")
	})
}

func TestStatusAndDiffWhileARunGoesOn(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	run := w.start("echo 1 >f; echo ready; read x")
	w.expectPending("added f")
	w.cordon("status").ok().shows("still running")
	w.cordon("diff").ok().shows("+1\n").says("cordon: digest ")
	run.finish().ok()
	w.cordon("diff").ok().says("cordon: digest ")
}

func TestDiffInAPipeIsAPatchForGit(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			w := asUser(t)
			w.host(`git init -q --object-format=` + format + `; seq 20 | tee edit moved >gone; printf '\0old' >binary; touch tool`).ok()
			w.gitInit()
			w.box(`printf '\033[2J\377\r\nno end' >>edit; mv moved 'new name'; rm gone; printf '\0new' >binary; chmod +x tool
ln -s edit link; echo odd >"$(printf 'a\nb\377')"`).ok()
			w.cordon("diff").ok().shows("+\x1b[2J\xff\r\n", "rename to new name\n")
			w.host("cordon diff | git apply --whitespace=nowarn").ok()
			w.expectPending("") // the host now has exactly what the box has
		})
	}
}

func TestDiffSummaries(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.host("mkdir sub; seq 10 >old; seq 3 >sub/edit").ok()
	w.box(`mv old new; sed -i 2s/$/x/ sub/edit; printf '\0' >bin; printf 'ghp_%040d\n' 1 >"$(printf 'k\tey')"`).ok()
	w.cordon("diff", "--name-status").ok().prints("A\tbin\nA\t\"k\\tey\"\nR100\told\tnew\nM\tsub/edit\n")
	w.cordon("diff", "--name-status", "-z", "--no-renames", "old", "k\tey").ok().prints("A\x00k\tey\x00D\x00old\x00")
	w.cordon("diff", "--stat").ok().says(`k\tey: line 1 looks like a secret`).prints(` bin        | Bin
 k\tey      | 1 +
 old => new | 0
 sub/edit   | 2 +-
 4 files changed, 2 insertions(+), 1 deletion(-)
`)
	w.cordon("diff", "--json").ok().shows(`"digest": "`, `"renamed_from": "old"`, `"binary": true`, `-2\n+2x\n`, "looks like a secret")
	w.cordon("diff", "--stat", "--name-status").exits(2)
}

func TestPathsAreRelativeToTheWorkingDirectory(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("sub/keep", "")
	w.gitInit()
	w.host("ln -s project ../alias").ok()
	w.box("touch a b sub/a sub/b").ok()
	w.dir = w.path("sub")
	w.expectPending("added sub/a, added sub/b", ".")
	w.expectPending("added b", w.home+"/src/alias/b")
	w.cordon("apply", "a", "typo").exits(2).says("nothing is pending at sub/typo")
	w.cordon("apply", "../..").exits(2).says("outside the project")
	w.cordon("discard", "").exits(2).says("empty argument")
	w.cordon("apply", "a").ok()
	w.cordon("discard", "../b").ok()
	w.expectPending("added a, added sub/b")
}

// onTerminal returns what a command shows on a terminal.
func (w *world) onTerminal(args ...string) result {
	w.t.Helper()
	outer, inner, err := pty.Open()
	must(w.t, err)
	defer outer.Close()
	cmd := w.command("cordon", args...)
	cmd.Stdout, cmd.Stderr = inner, inner
	must(w.t, cmd.Start())
	must(w.t, inner.Close())
	shown, _ := io.ReadAll(outer) // it ends with EIO
	_ = cmd.Wait()
	return result{w.t, cmd.Args, cmd.ProcessState.ExitCode(), strings.ReplaceAll(string(shown), "\r\n", "\n"), ""}
}

func TestDiffOnATerminal(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box(`printf 'x\033]0;title\007\342\200\256y\n' >"$(printf 'n\033[2J\377')"; seq 100000 >zlong; touch .envrc`).ok()
	w.expectPending("added .envrc (held), added n\x1b[2J\xff, added zlong")
	hostile := []string{"\x1b]0;", "\x1b[2J", "\u202e", "\xff"}

	w.setenv("PAGER", "head -20 | sed s/^/paged:/")
	w.onTerminal("diff").ok().omits(hostile...).
		shows("paged:\x1b[32m+x\\x1b]0;title\\a\\u202ey\x1b[m\n", "warning: .envrc: held", "\ncordon: digest ")
	w.onTerminal("diff", "--no-pager", ".envrc").ok().shows("new file").omits("paged:")
	w.setenv("PAGER", "no-such-pager")
	w.setenv("NO_COLOR", "1")
	w.onTerminal("diff", ".envrc").ok().shows("new file").omits("\x1b")
	w.setenv("PAGER", "")
	for _, args := range []string{"status", "status --json", "diff --stat", "diff --name-status", "apply", "undo", "discard"} {
		w.onTerminal(strings.Fields(args)...).ok().shows("[2J").omits(hostile...)
	}
}

func TestIgnoredOutputStaysOutOfTheDiff(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(".gitignore", "node_modules/\n")
	w.gitInit()
	w.box("mkdir -p node_modules/a node_modules/b; echo 1 | tee node_modules/a/x node_modules/b/x f; git config a.b c").ok()
	config := w.read(".git/config")
	w.expectPending("added f")
	w.cordon("apply", "node_modules").exits(2).says("--ignored")
	w.cordon("discard").ok()
	w.box("cat node_modules/a/x").ok().prints("1\n")
	w.cordon("discard", "--ignored", "node_modules/b").ok()
	w.cordon("apply", "--ignored").ok().prints("added     node_modules/a/x\n")
	if w.read("node_modules/a/x") != "1\n" || w.read(".git/config") != config {
		t.Error("apply --ignored brought the wrong files")
	}
}

func TestADamagedLedgerIsNamedAndNothingIsLost(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("echo 1 >f").ok()
	ledger := w.logDir() + "/changes/ledger"
	good := w.read(ledger)
	for content, says := range map[string]string{
		good[:len(good)-9]: "damaged",
		strings.Replace(good, `"version":1`, `"version":9`, 1): "upgrade cordon",
	} {
		w.write(ledger, content)
		for _, command := range []string{"status", "diff", "apply", "discard"} {
			w.cordon(command).exits(1).says(ledger, says)
		}
	}
	w.write(ledger, good)
	w.expectPending("added f")
}

func TestATerminalGetsACountOfMostIgnoredPaths(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(".gitignore", "deps/\n")
	w.gitInit()
	const many = "mkdir deps; for i in $(seq 10 29); do touch deps/$i z$i; done"
	w.box(many).ok()
	w.cordon("discard", "--ignored").ok().shows("deps/18", "deps/29")
	w.box(many).ok()
	w.onTerminal("discard", "--ignored").ok().shows("deps/17", "z10", "z29", "12 more git-ignored paths", "40 changes").omits("deps/18")
	w.expectPending("", "--ignored")
	w.box(many).ok()
	w.onTerminal("apply", "--ignored", "--dry-run", "--json").ok().shows("deps/18", "deps/29")
	w.onTerminal("apply", "--ignored").ok().shows("deps/17", "z29", "12 more git-ignored paths", "40 changes").omits("deps/18")
	w.host("ls deps").ok().shows("18", "29")
}
