package trust

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestTheFirstFormatIsStillRead(t *testing.T) {
	digest, err := Of("testdata/v1", "/home/u/my project").Digest()
	if err != nil || !strings.HasPrefix(digest, "sha256:e3b0c442") {
		t.Fatal(digest, err)
	}
}

func TestTheFilesOfPrepAreRead(t *testing.T) {
	files, err := Of("testdata/v1-files", "/home/u/my project").Files()
	if err != nil || len(files) != 1 || !strings.HasSuffix(files["caf\xe9.sh"], " executable") {
		t.Fatal(files, err)
	}
}

func TestTrustIsOfOneContentInOneProject(t *testing.T) {
	state := t.TempDir()
	s := Of(state, "/a\xff")
	for _, digest := range []string{"first", "second"} {
		if err := s.Grant(digest, time.Now()); err != nil {
			t.Fatal(err)
		}
		if got, err := s.Digest(); got != digest {
			t.Fatal(got, err)
		}
	}
	other := Of(state, "/a\xfe")
	if err := os.Link(s.path, other.path); err != nil {
		t.Fatal(err)
	}
	if got, _ := other.Digest(); got != "" {
		t.Fatal("a record counts for another project")
	}
	for _, want := range []bool{true, false} {
		if was, err := s.Revoke(); was != want || err != nil {
			t.Fatal(was, err)
		}
	}
}

func TestADamagedOrNewerRecordTrustsNothing(t *testing.T) {
	s := Store{t.TempDir() + "/record", "/a"}
	for content, fails := range map[string]bool{"": false, `{"project":"/a","digest":"d"}`: false, `{"version":2,"project":"/a","digest":"d"}`: true} {
		if err := os.WriteFile(s.path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := s.Digest(); got != "" || (err != nil) != fails {
			t.Errorf("%s: %q, %v", content, got, err)
		}
	}
}
