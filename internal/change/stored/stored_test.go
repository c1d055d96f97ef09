package stored

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestPathsAreBytes(t *testing.T) {
	file := t.TempDir() + "/list"
	want := []Path{".", "a/b", "\xff\n%41+ \"\\", "é"}
	if err := Write(file, "test", 7, len(want), slices.Values(want)); err != nil {
		t.Fatal(err)
	}
	var got []Path
	head, err := Read[int](file, "test", func(p *Path) { got = append(got, *p) })
	if err != nil || head != 7 || !slices.Equal(got, want) {
		t.Errorf("read %d, %q, %v", head, got, err)
	}
	if _, err := os.Stat(file + ".new"); err == nil {
		t.Error("the temporary file is left")
	}
}

const goodHeader = `{"format":"test","version":1,"count":1,"head":0}` + "\n"

func TestBadListsAreRefused(t *testing.T) {
	for list, want := range map[string]string{
		"":                               "damaged",
		goodHeader:                       "damaged",
		goodHeader + `"a" "b"`:           "longer",
		goodHeader + `"../a"`:            "bad path",
		goodHeader + `"/a"`:              "bad path",
		goodHeader + `"a/%2e%2e"`:        "bad path",
		`{"format":"other","version":1}`: "not a test",
		`{"format":"test","version":2}`:  "version 2",
	} {
		_, err := decode[int](strings.NewReader(list), "f", "test", func(*Path) {})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", list, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(goodHeader + `"a/%FF"`)
	f.Fuzz(func(t *testing.T, list string) {
		_, _ = decode[int](strings.NewReader(list), "f", "test", func(p *Path) {
			if strings.HasPrefix(string(*p), "/") || slices.Contains(strings.Split(string(*p), "/"), "..") {
				t.Errorf("%q leaves its tree", *p)
			}
		})
	})
}
