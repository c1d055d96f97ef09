package box

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"cordon/internal/view"
)

func TestTheSampleOfLinksReads(t *testing.T) {
	sample, err := os.ReadFile("testdata/links-v1")
	want := []view.Link{{Name: ".rustup", To: "/home/u/.rustup"}, {Name: ".cache/a b", To: "/state/volume"}}
	if got := decodeLinks(string(sample)); err != nil || !slices.Equal(got, want) || !bytes.Equal(encodeLinks(want), sample) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzDecodeLinks(f *testing.F) {
	f.Add(linksHeader + "a\x00/b\x00../c\x00/d\x00cut")
	f.Fuzz(func(t *testing.T, record string) {
		for _, link := range decodeLinks(record) {
			if !filepath.IsLocal(link.Name) {
				t.Errorf("%q leads out of the home", link.Name)
			}
		}
	})
}
