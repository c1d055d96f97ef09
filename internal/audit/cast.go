package audit

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/agent"
	"cordon/internal/audit/ledger"
	"cordon/internal/fault"
	"cordon/internal/harness"
	"cordon/internal/policy"
)

// Command returns the command of a role. With no word from the operator on any
// role, that is the first harness on the PATH. Otherwise none is guessed, lest
// the code go to a provider that the operator did not choose: a role that is not
// named goes to the auditor's agent. Beside an auditor that is no known agent, a
// planner that is not named has no command and no error.
func Command(keys policy.AuditKeys, role ledger.Role) ([]string, error) {
	harnesses := []string{"claude", "codex", "gemini", "opencode"}
	switch argv := keys.Roles[string(role)]; {
	case keys.Harness != "" && !slices.Contains(harnesses, keys.Harness):
		return nil, fault.Usage("audit.harness is %q, which is none of %s", keys.Harness, strings.Join(harnesses, ", ")).Hint("give another agent's command under [audit.roles]")
	case agent.IsCommand(argv):
		_, err := agent.ParseCommand(argv)
		return argv, err
	case len(argv) > 0:
		return argv, nil
	case keys.Harness != "":
		return []string{keys.Harness}, nil
	}
	if auditor := keys.Roles[string(ledger.Auditor)]; len(auditor) > 0 {
		if agent.IsCommand(auditor) || slices.Contains(harnesses, filepath.Base(auditor[0])) {
			return Command(keys, ledger.Auditor)
		}
		if role == ledger.Planner {
			return nil, nil
		}
	}
	for _, name := range harnesses {
		if _, err := exec.LookPath(name); err == nil && len(keys.Roles) == 0 {
			return []string{name}, nil
		}
	}
	return nil, fault.Usage("the %s has no command", role).
		Hint("in your config.toml, set %s = [\"PROGRAM\", …] under [audit.roles],\nor harness = \"claude\", \"codex\", \"gemini\" or \"opencode\" under [audit]", role)
}

// agentOf tells what it can of who a command is, and leaves the rest empty.
func agentOf(argv []string, own policy.AgentKeys) ledger.Agent {
	a := ledger.Agent{Program: filepath.Base(argv[0]), Model: harness.Model(argv)}
	switch a.Program {
	case "claude":
		a.Provider = "anthropic"
	case "codex":
		a.Provider = "openai"
	case "gemini":
		a.Provider = "google"
	case "opencode":
		if provider, model, found := strings.Cut(a.Model, "/"); found {
			a.Provider, a.Model = provider, model
		}
	case "cordon":
		a.Model = cmp.Or(a.Model, own.Model)
		// At another address, the provider's name is only that of a protocol.
		if flagValue(argv, "--base-url") == "" && own.BaseURL == "" {
			a.Provider = cmp.Or(flagValue(argv, "--provider"), string(own.Provider))
		}
	}
	return a
}

func flagValue(argv []string, flag string) (value string) {
	for i, arg := range argv {
		if rest, found := strings.CutPrefix(arg, flag+"="); found {
			value = rest
		} else if arg == flag && i+1 < len(argv) {
			value = argv[i+1]
		}
	}
	return value
}
