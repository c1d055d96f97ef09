package patch

import "testing"

func TestUnified(t *testing.T) {
	for _, c := range []struct{ path, old, now, want string }{
		{"a.go", "same\n", "same\n", ""},
		{"a.go", "one\ntwo\n", "one\n2", "--- a/a.go\n+++ b/a.go\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n\\ No newline at end of file\n"},
		{"two\nlines", "", "x\n", "--- \"a/two\\nlines\"\n+++ \"b/two\\nlines\"\n@@ -0,0 +1 @@\n+x\n"},
	} {
		if got := Unified(c.path, c.old, c.now); got != c.want {
			t.Errorf("got\n%s\nwant\n%s", got, c.want)
		}
	}
}
