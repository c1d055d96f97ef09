package volume

import (
	"os"
	"strings"
	"sync"
	"testing"
)

func TestVersion1IsRead(t *testing.T) {
	s := Store(t.TempDir())
	if err := os.CopyFS(string(s), os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	v, release, err := s.Use("cache")
	if err != nil || v.ID != "4KQJ6WZP3M7TXY2HCRNB5DVGFA" || v.Created.Year() != 2026 || s.Size("cache") != 5 {
		t.Fatalf("got %+v, %v", v, err)
	}
	release()
	for content, want := range map[string]string{`{"version":2}`: "newer cordon", "{": "damaged"} {
		if err := os.WriteFile(s.dir("cache")+"/"+manifestFile, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, _, err := s.Use("cache"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", content, err)
		}
	}
	if err := s.Remove("cache"); err != nil {
		t.Error(err)
	}
}

func TestBoxesThatStartTogetherGetOneVolume(t *testing.T) {
	s := Store(t.TempDir())
	var ids [8]string
	var all sync.WaitGroup
	for i := range ids {
		all.Go(func() {
			v, release, err := s.Use("cache")
			if ids[i] = v.ID; err != nil {
				t.Error(err)
				return
			}
			release()
		})
	}
	all.Wait()
	for _, id := range ids {
		if id != ids[0] {
			t.Fatalf("got %q", ids)
		}
	}
}
