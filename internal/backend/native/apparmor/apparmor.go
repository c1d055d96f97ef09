// Package apparmor has the profile that the package installs, and that a
// refusal suggests for any other copy of cordon.
package apparmor

import (
	"fmt"
	"strconv"
)

// Profile lets the program at path make user namespaces where AppArmor restricts
// them, and confines nothing. It needs AppArmor 4.
func Profile(name, path string) string {
	return fmt.Sprintf("abi <abi/4.0>,\ninclude <tunables/global>\nprofile %s %s flags=(unconfined) {\n  userns,\n}", name, strconv.Quote(path))
}
