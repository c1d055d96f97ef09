package ledger

import (
	"slices"
	"strings"

	"cordon/internal/fault"
)

// Role is who acts.
type Role string

// The roles. Agents play the first four.
const (
	Planner    Role = "planner"
	Auditor    Role = "auditor"
	Remediator Role = "remediator"
	Verifier   Role = "verifier"
	Person     Role = "triage"
	Supervisor Role = "supervisor"
)

// AgentRoles lists the roles that run in a box.
func AgentRoles() []Role { return []Role{Planner, Auditor, Remediator, Verifier} }

// Verb is a way to change the state.
type Verb string

// The verbs of `cordon report`, and then those of `cordon audit triage`.
const (
	VerbPass     Verb = "pass"
	VerbFinding  Verb = "finding"
	VerbCoverage Verb = "coverage"
	VerbFix      Verb = "fix"
	VerbDispute  Verb = "dispute"
	VerbVerdict  Verb = "verdict"
	VerbRefusal  Verb = "refusal"

	Accept Verb = "accept"
	Reject Verb = "reject"
	Defer  Verb = "defer"
)

// Rule is one row of the table of verbs.
type Rule struct {
	Verb  Verb
	Roles []Role
	// From lists the statuses that the finding may have. It is nil for a verb
	// that names no finding.
	From []Status
}

// Verbs is the table of all that an agent or a person can write.
func Verbs() []Rule {
	unfixed := []Status{Accepted, Reopened}
	undecided := []Status{Reported, Duplicate, Disputed, Reopened, Obsolete}
	return []Rule{
		{VerbPass, []Role{Planner}, nil},
		{VerbFinding, []Role{Auditor, Remediator}, nil},
		{VerbCoverage, []Role{Auditor}, nil},
		{VerbFix, []Role{Remediator}, unfixed},
		{VerbDispute, []Role{Remediator}, unfixed},
		{VerbVerdict, []Role{Verifier}, []Status{Fixed}},
		{VerbRefusal, AgentRoles(), nil},
		{Accept, []Role{Person}, slices.Concat(undecided, []Status{Rejected, Deferred, Fixed})},
		{Reject, []Role{Person}, slices.Concat(undecided, []Status{Accepted, Deferred, Fixed})},
		{Defer, []Role{Person}, slices.Concat(undecided, []Status{Accepted, Rejected, Fixed})},
	}
}

// Permit looks a role and a verb up in the table.
func Permit(role Role, verb Verb) (Rule, error) {
	var may []string
	for _, rule := range Verbs() {
		if !slices.Contains(rule.Roles, role) {
			continue
		}
		if rule.Verb == verb {
			return rule, nil
		}
		may = append(may, string(rule.Verb))
	}
	return Rule{}, fault.New("the %s role may not use the verb %q", role, verb).Hint("its verbs are: %s", strings.Join(may, ", "))
}

func (r Rule) admits(f *Finding) error {
	if !slices.Contains(r.From, f.Status) {
		return fault.New("%s is %s, so %q does not apply to it", f.ID, f.Status, r.Verb)
	}
	return nil
}
