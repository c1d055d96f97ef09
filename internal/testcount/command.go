package testcount

import (
	"path"
	"slices"
	"strings"
)

// Env returns the NAME=value assignments to set on top of environ so that
// runners print their counts, also behind make or npm.
func Env(environ []string) []string {
	var goflags string
	for _, kv := range environ {
		switch name, value, _ := strings.Cut(kv, "="); name {
		case "GOFLAGS":
			goflags = value
		}
	}
	return []string{
		"GOFLAGS=" + strings.TrimSpace(goflags+" -v"),
	}
}

// IsRunner reports whether argv asks a known runner to run tests.
func IsRunner(argv []string) bool {
	if len(argv) == 0 {
		return false
	}
	switch path.Base(argv[0]) {
	case "pytest", "jest", "vitest", "mocha", "rspec", "phpunit", "ctest":
		return true
	case "go", "cargo", "mvn", "gradle":
		return slices.Contains(argv[1:], "test")
	}
	return false
}
