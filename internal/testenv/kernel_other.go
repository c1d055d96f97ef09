//go:build !linux

package testenv

import "testing"

// Namespaces is for a test that mounts in a user namespace.
func Namespaces(t testing.TB) {
	t.Helper()
	Missing(t, "Linux")
}
