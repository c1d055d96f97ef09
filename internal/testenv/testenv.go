// Package testenv is how a test says what it needs from the machine.
package testenv

import (
	"flag"
	"os"
	"os/exec"
	"strconv"
	"testing"
)

// Missing skips the test for want of a dependency. With CORDON_TEST_STRICT
// set, as it is in CI, the test fails instead.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CORDON_TEST_STRICT") != "" {
		t.Fatalf("missing dependency: %s", what)
	}
	t.Skipf("missing dependency: %s", what)
}

// Program returns the path of a program that the test cannot do without.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// Seed makes a package's property tests repeat exactly, with so many cases
// each. It is for init, so that -rapid.seed and -rapid.checks still override it.
func Seed(checks int) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}
