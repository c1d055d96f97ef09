package view

import (
	"os"
	"path/filepath"
)

// ExposedOnceMade is Exposed for an absolute path that need not exist yet.
func ExposedOnceMade(path, project string, write []string) string {
	const mostSteps = 255
	for range mostSteps {
		if _, ok := follow(path); ok {
			break
		}
		dir := filepath.Dir(path)
		target, err := os.Readlink(path)
		if err != nil {
			path = dir
			continue
		}
		// A link to what is missing can be changed, and its end can be made.
		if place := Exposed(dir, project, write); place != "" {
			return place
		}
		if path = target; !filepath.IsAbs(target) {
			t, _ := follow(dir)
			path = filepath.Join(t.real, target)
		}
	}
	return Exposed(path, project, write)
}
