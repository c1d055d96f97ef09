//go:build linux

package e2e

import (
	"slices"
	"testing"

	"cordon/internal/backend"
)

// behaviour is one case of the conformance suite, which shows that all backends
// behave alike. To run one: -run 'TestConformance/native/user/streams'.
type behaviour struct {
	name string
	// needs is what a backend must declare for the case to hold. For one that does
	// not, the case "refusals" shows that asking for it runs nothing.
	needs backend.Features
	check func(s *stage)
	// alone is set if the case needs a box of its own. Where starts are dear, it
	// names the one user who runs it.
	alone string
}

func behaviours() []behaviour {
	const gateway = backend.Allowlist
	return []behaviour{
		{name: "statuses", check: exitStatuses},
		{name: "streams", check: streamsCarryBytes},
		{name: "terminal", check: terminalFollows},
		{name: "environment", check: environmentIsBuilt},
		{name: "view", needs: backend.Viewing, check: hostIsOutOfView},
		{name: "hidden", needs: backend.Hiding, check: hiddenFilesStayHidden},
		{name: "changes", needs: backend.HeldChanges, check: changesAreHeld},
		{name: "commits", needs: backend.HeldChanges, check: commitsAreHeld},
		{name: "gateway", needs: gateway, check: gatewayIsTheOnlyWay},
		{name: "secret", needs: gateway | backend.Secrets, check: secretIsSwapped},
		{name: "rules", needs: backend.ExecRules, check: commandsAreRuled},
		{name: "inside", needs: gateway, check: insideSocketAnswers},
		{name: "ports", needs: backend.Forwarding, check: portsAreForwarded},
		{name: "time-out", needs: gateway, check: timeOutLeavesNothing},
		{name: "record", check: runIsRecorded},
		{name: "warm", needs: gateway | backend.Warmth, check: warmBoxIsJoined},

		{name: "refusals", check: undeclaredIsRefused, alone: "user"},
		{name: "end", needs: gateway, check: endLeavesNothing, alone: "root"},
		{name: "killed", needs: gateway, check: killLeavesNothing, alone: "user"},
		{name: "limits", needs: backend.ResourceLimits, check: limitsHold, alone: "root"},
		{name: "readonly", needs: backend.ReadOnly, check: readOnlyForbidsWrites, alone: "user"},
		{name: "direct", needs: backend.WriteThrough, check: directWritesThrough, alone: "user"},
	}
}

func TestConformance(t *testing.T) {
	eachRig(t, nil, func(t *testing.T, r rig, who string) {
		var shared *stage
		for _, b := range behaviours() {
			if !r.features().Has(b.needs) || r.dear && !slices.Contains([]string{"", who}, b.alone) || repeatsInVM(r, who, b) {
				continue
			}
			if !r.dear || b.alone != "" {
				t.Run(b.name, func(t *testing.T) { b.check(r.stage(t, who).furnish()) })
				continue
			}
			if shared == nil {
				shared = r.stage(t, who).furnish()
			}
			t.Run(b.name, func(inner *testing.T) {
				shared.t = inner
				defer func() { shared.t = t }()
				shared.up()
				b.check(shared)
			})
		}
	})
}

// eachRig runs a test for each backend, as "user" and as "root", but for what omit names.
func eachRig(t *testing.T, omit func(r rig, who string) bool, test func(t *testing.T, r rig, who string)) {
	t.Parallel()
	for _, r := range rigs() {
		for _, who := range []string{"user", "root"} {
			if omit != nil && omit(r, who) {
				continue
			}
			t.Run(r.name+"/"+who, func(t *testing.T) {
				t.Parallel()
				test(t, r, who)
			})
		}
	}
}
