package doctor

import (
	"fmt"

	"cordon/internal/install"
)

// Hooks has a finding for each installed hook, or one for each of its problems,
// and then one that says what no hook can do.
func Hooks(site install.Site) (findings []Finding) {
	for _, hook := range site.Examine() {
		if len(hook.Problems) == 0 {
			detail := fmt.Sprintf("the hook is in %s, in mode %s; no setting here silences it", hook.Path, hook.Mode)
			if hook.Step != "" {
				detail += "; if the agent lacks the tool, " + hook.Step
			}
			findings = append(findings, Finding{Name: hook.Harness, State: Holds, Detail: detail})
		}
		for _, p := range hook.Problems {
			f := Finding{Name: hook.Harness, State: Failed, Detail: p.Cause, Fix: p.Fix}
			switch p.Effect {
			case install.Silenced:
				f.Lost = "the box: its shell commands run on the host"
			case install.Blocked:
				f.Lost = "its shell: every command is blocked"
			case install.Hindered:
				f.State, f.Lost = Reduced, "its shell: commands fail while that is so"
			case install.Unruled:
				f.State, f.Lost = Reduced, "what those rules denied or asked about"
			case install.Weakened:
				f.State, f.Lost = Reduced, "the assurance that its shell commands run in a box"
			}
			findings = append(findings, f)
		}
	}
	if len(findings) == 0 {
		return nil
	}
	return append(findings, Finding{
		Name: "hooks", State: Reduced, Detail: install.Caveat,
		Lost: "the box around the harness itself, which can edit its own settings", Fix: install.Remedy("<harness>"),
	})
}
