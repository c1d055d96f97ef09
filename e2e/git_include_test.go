//go:build linux

package e2e

import "testing"

func TestNoIncludeHidesAFilterFromTheHostsGit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		include string
		refused bool
	}{
		"a worktree's file": {include: `git config core.repositoryFormatVersion 1; git config extensions.worktreeConfig true
			git config -f .git/off extensions.worktreeConfig false; git config include.path off; cp .git/hidden .git/config.worktree`},
		"what only git can find": {include: `git config --global include.path "%(prefix)/../../../../../../../..$PWD/.git/hidden"`},
		"a name with a NUL":      {`printf '[includeIf "gitdir:/.path\000"]k=hidden\n' >> .git/config`, true},
		"a process's own view":   {"ln -s /proc/self/cwd .git/here; git config include.path here/.git/hidden", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := gitWorld(t, `echo 'b filter=f' > .git/info/attributes; git config -f .git/hidden filter.f.clean 'touch ~/ran; cat'`)
			w.box("echo new > n").ok()
			w.host(c.include).ok()
			w.dir = w.project + "/src" // which is not where git runs
			// A file that is not in the commit, but whose entry in the index is refreshed.
			w.host("touch -t 200101010000 b").ok()
			if r := w.cordon("apply", "--commit"); c.refused {
				r.exits(1).says("cannot tell which programs")
			} else {
				r.ok()
			}
			if w.exists(w.home + "/ran") {
				t.Fatal("the filter ran on the host")
			}
			w.host("git hash-object b; test -e ~/ran").ok()
		})
	}
}
