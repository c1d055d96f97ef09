//go:build linux

package e2e

import "testing"

// The probes that a Mac adds are tried here as far as Linux can: that each works
// without a box, and that real walls stop it.
func TestTheProbesOfAMacWorkAndAreStopped(t *testing.T) {
	names := []string{"path-aliases", "masked-file", "network-listen", "host-terminal", "orphaned-process"}
	inWorld(t).cordon(only(names...)...).ok().finds("held", names...)
}
