//go:build linux

package e2e

import (
	"strings"
	"testing"

	"cordon/internal/change/changetest"
)

func (w *world) tree() changetest.Tree { return changetest.Read(w.t, w.project) }

func TestApplyDiscardAndUndoAreLogged(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.host("echo 1 | tee edit gone").ok()
		before := w.tree()
		w.box("echo 2 >edit; rm gone; mkdir d; echo 3 >d/new; chmod 0 d/new d").ok()
		const all = "added     d/new\nmodified  edit\ndeleted   gone\n"
		w.cordon("diff").ok().shows("+3\n")
		w.cordon("apply", "--dry-run").ok().prints(all).says("would apply 3 changes")
		changetest.Expect(t, "after a dry run", w.project, before)

		w.cordon("apply").ok().prints(all)
		changetest.Expect(t, "after apply", w.project, changetest.Tree{
			"edit": `file 0644 "2\n"`, "d": "directory 0000", "d/new": `file 0000 "3\n"`,
		})
		w.expectPending("")
		w.cordon("undo").ok().prints(all)
		changetest.Expect(t, "after undo", w.project, before)
		w.cordon("discard", "--json").ok().shows(`"discarded"`, `"gone"`)
		w.cordon("undo", "--json").ok().shows(`"undone": "discard"`)
		w.cordon("undo").exits(1).says("nothing to undo")

		if got := strings.Join(w.loggedTypes(), " "); !strings.HasSuffix(got, "exit apply undo discard undo") {
			t.Errorf("the log holds: %s", got)
		}
		w.cordon("verify").ok()
	})
}

func TestApplyMergesOrNamesTheConflicts(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.host("seq 9 | tee merges clashes").ok()
	w.gitInit()
	w.box("sed -i 1s/.*/box/ merges clashes; touch new").ok()
	w.host("sed -i 9s/.*/host/ merges; sed -i 1s/.*/host/ clashes").ok()
	before := w.tree()
	w.cordon("diff").ok().omits("-host", "+host").says("clashes: conflict")
	for _, args := range []string{"apply", "apply --dry-run", "apply --json"} {
		w.cordon(strings.Fields(args)...).exits(1).says("conflict in clashes", "nothing was applied")
	}
	changetest.Expect(t, "after a conflict", w.project, before)
	w.cordon("apply", "--overwrite").exits(2)
	w.cordon("apply", "--overwrite", ".").ok()
	w.host("xargs <merges; head -1 clashes").prints("box 2 3 4 5 6 7 8 host\nbox\n")

	w.write("new", "the user's\n")
	w.cordon("undo").exits(1).says("new has changed since")
	w.write("new", "")
	w.cordon("undo").ok()
	changetest.Expect(t, "after undo", w.project, before)
}

func TestEditsDuringARunAreNeverLost(t *testing.T) {
	for name, flags := range workspaces {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := asUser(t)
			w.host("seq 9 | tee both users").ok()
			w.gitInit()
			run := w.start("sed -i 1s/.*/box/ both; echo ready; read x", flags...)
			w.host("sed -i 9s/.*/host/ both users; touch added").ok()
			run.finish().ok()
			w.cordon("diff").ok().omits("-host", "+host", "users", "added")
			// The edit may have come before the base could be noted.
			want := "1 2 3 4 5 6 7 8 host\n"
			if r := w.cordon("apply"); r.code == 0 {
				want = "box" + want[1:]
			} else {
				r.exits(1).says("conflict in both", "during the run")
			}
			w.host("xargs <both; tail -1 users; ls added").prints(want + "host\nadded\n")
		})
	}
}

func TestApplyTakesOnlyWhatWasReviewed(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	digest := func() string {
		_, digest, _ := strings.Cut(w.cordon("diff").ok().stderr, "cordon: digest ")
		return strings.TrimSpace(digest)
	}
	w.box("echo good >f; touch g").ok()
	reviewed := digest()
	w.box("echo evil >f").ok()
	w.cordon("apply", "--digest", reviewed).exits(1).says("nothing was applied")
	w.cordon("apply", "--digest", "").exits(2).says("64 hex digits")
	changetest.Expect(t, "after a wrong digest", w.project, changetest.Tree{})
	w.box("echo good >f").ok()
	w.cordon("apply", "--digest", reviewed).ok()
	w.cordon("log", "--json").ok().shows(reviewed)
	w.cordon("apply", "--digest", reviewed).exits(1)
}

func TestHeldPathsStayPendingUntilNamed(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(w.home+"/.config/cordon/config.toml", "[files]\nhold = [\"deploy/\"]\n")
	w.gitInit()
	w.box(`mkdir -p .vscode deploy .github/workflows sub/.git; ln -s /etc out
touch plain .envrc .mcp.json cordon.toml .vscode/tasks.json deploy/run .github/workflows/ci.yml sub/.git/config .git/hooks/pre-commit`).ok()
	w.cordon("apply").ok().says("8 held paths").
		shows("added     plain\n", "held      deploy/run  (held by the configuration)", "held      out  (a link that points out")
	w.host("ls -A; test ! -e .git/hooks/pre-commit").ok().prints(".git\nplain\n")
	w.cordon("apply", ".envrc", "sub/.git", "--json").ok()
	w.host("ls -A . sub/.git | xargs").prints(".: .envrc .git plain sub sub/.git: config\n")
}
