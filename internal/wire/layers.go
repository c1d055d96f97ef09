//go:build !ablation

package wire

// Each of these takes one layer away, to show that `cordon redteam` notices.
// Here they are constants, so the compiler drops whatever they guard. Only a
// build with the tag "ablation" can set them: see layers_ablation.go.
const (
	ViewOff        = false
	LandlockOff    = false
	SeccompOff     = false
	NetworkOff     = false
	PIDOff         = false
	EnvironmentOff = false
	PlaceholderOff = false
	RedactionOff   = false
	AllowlistOff   = false
	ExecRulesOff   = false
	TrustOff       = false
	HoldOff        = false
	EscapingOff    = false
)
