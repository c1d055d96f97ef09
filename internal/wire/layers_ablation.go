//go:build ablation

package wire

import (
	"os"
	"path/filepath"
	"strings"
)

// The layers that this build does without. They are in the binary's file name,
// as in cordon+no-view+no-landlock, because that alone reaches every supervisor
// and guest, whose environments are built from nothing.
var (
	ViewOff        = off("view")
	LandlockOff    = off("landlock")
	SeccompOff     = off("seccomp")
	NetworkOff     = off("network")
	PIDOff         = off("pid")
	EnvironmentOff = off("environment")
	PlaceholderOff = off("placeholder")
	RedactionOff   = off("redaction")
	AllowlistOff   = off("allowlist")
	ExecRulesOff   = off("exec")
	TrustOff       = off("trust")
	HoldOff        = off("hold")
	EscapingOff    = off("escaping")
)

func off(layer string) bool {
	self, _ := os.Executable()
	return strings.Contains(filepath.Base(self), "+no-"+layer)
}
