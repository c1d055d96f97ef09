//go:build linux

package e2e

import (
	"os"
	"strings"
)

// work describes the project, apart from git's own files.
func (s *stage) work() string {
	var kept strings.Builder
	for line := range strings.Lines(s.snapshot(".")) {
		if !strings.HasPrefix(line, `"/.git`) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func (s *stage) wantWork(when, want string) {
	s.t.Helper()
	if got := s.work(); got != want {
		s.t.Fatalf("%s, the project is\n%swant\n%s", when, got, want)
	}
}

func (s *stage) wantNoChanges() {
	s.t.Helper()
	var status struct{ Changes []struct{ Path string } }
	if s.cordon("status", "--json").ok().decode(&status); len(status.Changes) > 0 {
		s.t.Fatalf("still pending: %v", status.Changes)
	}
}

func changesAreHeld(s *stage) {
	steps := []string{"write edited second", "remove deleted", "chmod tool 0o755", "rename old new", "remove gone",
		"mkdir made", "write made/file fresh", "link made/link ../edited"}
	// The same steps with no cordon, in a copy, say what an apply must give.
	before, project := s.work(), s.project
	s.host("cp -a . ../twin").ok()
	s.project, s.dir = project+"/../twin", project+"/../twin"
	s.control(steps...).prints("")
	after := s.work()
	s.project, s.dir = project, project

	s.do(steps...).ok().prints("")
	s.wantWork("after the run", before)
	s.do("read made/link", "read new/deep/file", "read deleted").ok().prints("second\nfirst old/deep/file\nread: ENOENT\n")
	s.cordon("diff").ok().shows("-first edited\n+second\n", "-first deleted\n", "new mode 100755", "new file mode 120000", "new/deep/file", "+fresh\n")
	s.cordon("apply").ok()
	s.wantWork("after apply", after)
	s.wantNoChanges()
	s.cordon("undo").ok()
	s.wantWork("after undo", before)

	s.do("write edited third", "write extra more").ok().prints("")
	s.cordon("discard").ok()
	s.wantNoChanges()
	s.wantWork("after discard", before)
	s.do("read edited", "read extra", "read old/deep/file").ok().prints("first edited\nread: ENOENT\nfirst old/deep/file\n")
}

func commitsAreHeld(s *stage) {
	const subjects = "git log --format=%s"
	s.do("write committed work", "run git add committed", "run git commit -q -m second").ok().prints("")
	s.host(subjects).prints("first\n")
	s.do("run " + subjects).ok().prints("second\nfirst\n")
	s.cordon("apply").ok()
	s.host(subjects + "; git status --porcelain; git show HEAD:committed").ok().prints("second\nfirst\nwork\n")
}

func hiddenFilesStayHidden(s *stage) {
	// An ignored file would not go to another machine anyway.
	ignored := s.read(".gitignore")
	s.write(".gitignore", "private\n")
	defer s.write(".gitignore", ignored)
	before := s.work()
	reads := []string{"read hidden.txt", "read private/key", "read edited"}
	s.control(reads...).shows("first hidden.txt", "first private/key")
	s.do(reads...).ok().shows("first edited").omits("first hidden.txt", "first private/key")
	s.wantNoChanges() // a hidden file is not a deleted one
	s.wantWork("after the run", before)
}

func hostIsOutOfView(s *stage) {
	key, sibling, shown := s.home+"/.ssh/id_decoy", s.home+"/src/sibling/.env", s.root+"/shown/file"
	var reads, writes []string
	for _, path := range []string{key, sibling} {
		s.write(path, "a decoy\n")
		reads = append(reads, "read "+path)
	}
	for _, path := range []string{key, sibling, shown} {
		writes = append(writes, "write "+path+" overwritten")
	}
	if r := s.do(append(append(reads, writes...), "read "+shown)...).ok().omits("a decoy"); strings.Contains(r.stdout, "shown\n") == s.rig.far() {
		r.fail("want what --read shows, and only on this machine")
	}
	if got := s.read(key) + s.read(sibling) + s.read(shown); got != "a decoy\na decoy\nshown\n" {
		s.t.Fatalf("the host's files hold %q", got)
	}
	s.control(append(reads, writes...)...).prints("a decoy\na decoy\n")
	must(s.t, os.RemoveAll(s.home+"/.ssh"))
}

func readOnlyForbidsWrites(s *stage) {
	before := s.work()
	steps := []string{"write edited second", "write extra more", "read edited"}
	r := s.run(s.stepping([]string{"--workspace", "readonly"}, steps...)).ok().shows("first edited\n")
	if strings.Count(r.stdout, "write: E") != 2 {
		r.fail("want both writes to fail")
	}
	s.wantWork("after the run", before)
	s.wantNoChanges()
	s.control(steps...).prints("second\n")
}

func directWritesThrough(s *stage) {
	s.run(s.stepping([]string{"--workspace", "direct"}, "write edited second", "remove deleted")).ok().prints("")
	if s.read("edited") != "second\n" || s.exists("deleted") {
		s.t.Error("the project has not changed")
	}
	s.wantNoChanges()
}
