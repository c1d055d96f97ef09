package policy

import (
	"errors"
	"maps"
	"slices"

	"cordon/internal/fault"
)

// AuditKeys is the [audit] table. It is the operator's: a repository has no say
// in who audits it, or for how long.
type AuditKeys struct {
	Roles       map[string][]string `toml:"roles" class:"operator" digest:"-" doc:"The command of each role: planner, auditor, remediator and verifier." see:"audit.md#roles"`
	Harness     string              `toml:"harness" class:"operator" digest:"-" doc:"The harness for each role that has no command: claude, codex, gemini or opencode." unset:"varies" see:"audit.md#roles"`
	Parallel    Allowance           `toml:"parallel" class:"operator" assumed:"4" flag:"parallel" digest:"-" doc:"How many passes run at once."`
	TriageAfter Allowance           `toml:"triage_after" class:"operator" assumed:"20" flag:"triage-after" digest:"-" doc:"Start no pass while this many findings wait for a person."`
	MaxRuns     Allowance           `toml:"max_runs" class:"operator" assumed:"200" flag:"max-runs" digest:"-" doc:"The most runs of roles in one audit."`
	MaxTime     Duration            `toml:"max_time" class:"operator" flag:"max-time" digest:"-" doc:"The most time that one audit's runs may take, added up."`
	MaxTokens   Allowance           `toml:"max_tokens" class:"operator" flag:"max-tokens" digest:"-" doc:"The most tokens that one audit's runs may use, where they are known."`
	Timeout     Duration            `toml:"timeout" class:"operator" assumed:"1h" flag:"timeout" digest:"-" doc:"End a role's run after this long."`
	Silence     Duration            `toml:"silence" class:"operator" assumed:"15m" flag:"silence" digest:"-" doc:"End a role's run that has printed and reported nothing for this long."`
}

// AuditKeys returns the [audit] table with the built-in value of each unset key.
// They are not among the defaults of Merge, which every run pays for.
func (p *Policy) AuditKeys() AuditKeys {
	l := p.Config.withDefaults("audit")
	return l.Audit
}

func (l *Layer) checkAudit() error {
	for _, role := range slices.Sorted(maps.Keys(l.Audit.Roles)) {
		err := checkArgv(l.Audit.Roles[role])
		if !slices.Contains([]string{"planner", "auditor", "remediator", "verifier"}, role) {
			err = errors.New("the roles are planner, auditor, remediator and verifier")
		} else if err != nil {
			err = errors.New(`give a program and its arguments, as ["codex", "exec"]`)
		}
		if err != nil {
			return fault.Usage("%s: audit.roles.%.100s: %w", l.source(&Key{Name: "audit.roles"}, role, 0), role, err)
		}
	}
	return nil
}
