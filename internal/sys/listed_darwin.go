package sys

import (
	"os"
	"path/filepath"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// listedAs returns the name that a file has in its folder. Where letter case and
// Unicode form do not count, it may have been reached by another.
func listedAs(path string) string {
	name := filepath.Base(path)
	want, err := os.Lstat(path)
	if err != nil {
		return name
	}
	fold := func(s string) string { return norm.NFD.String(cases.Fold().String(norm.NFD.String(s))) }
	listed, folded := name, fold(name)
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, e := range entries {
		if e.Name() == name {
			return name
		}
		if fold(e.Name()) == folded {
			if info, err := e.Info(); err == nil && os.SameFile(info, want) {
				listed = e.Name()
			}
		}
	}
	return listed
}
