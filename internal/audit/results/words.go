package results

import (
	"fmt"
	"strings"
	"time"

	"cordon/internal/audit/ledger"
)

// Fact is a labelled value. The label is ours; the value may be hostile.
type Fact struct{ Label, Value string }

// Facts says in words what is known of a finding, beside its claim.
func (f *Finding) Facts() (facts []Fact) {
	add := func(label, value string) {
		if value != "" {
			facts = append(facts, Fact{label, value})
		}
	}
	add("Code now", driftWords(f.Drift))
	add("Waits because", f.Escalated)
	add("Kind", f.Kind)
	add("Pass", f.Pass)
	add("Class", f.Class)
	add("Duplicate of", f.DuplicateOf)
	add("Duplicates", some(f.Duplicates))
	add("Reproduce", f.Reproduce)
	if f.Waived && f.Reproduce != "" {
		add("Check", "a person has set it aside")
	} else if f.Fix != nil && f.Fix.Proof != nil {
		add("Check", either(f.Fix.Proof.RedBefore, "failed", "did not fail")+" before the fix, and "+either(f.Fix.Proof.GreenAfter, "passed", "did not pass")+" after it")
	}
	if f.Fix != nil {
		add("Fix changes", some(f.Fix.Paths))
	}
	for _, v := range f.Verdicts {
		add("Verifier", v.String())
	}
	return facts
}

func (v Verdict) String() string {
	who := strings.Join(strings.Fields(v.Agent.Program+" "+v.Agent.Provider+" "+v.Agent.Model), " ")
	return fmt.Sprintf("%s by %s (%s); independence: %s", v.Status, v.Dispatch, who, v.Independence.Words())
}

// StepWords spells a step of a finding's history, without its note.
func StepWords(s ledger.Step) string {
	by := "the " + string(s.By)
	if s.By == ledger.Person {
		by = "a person"
	}
	return strings.TrimSpace(fmt.Sprintf("%s UTC: %s by %s %s", s.Time.UTC().Format(time.DateTime), s.Status, by, s.Dispatch))
}

func driftWords(d ledger.Drift) string {
	switch d {
	case ledger.Same:
		return "as audited"
	case ledger.Edited:
		return "the file has changed, but the quote is still at its lines"
	case ledger.Shifted:
		return "moved: the quote is elsewhere in the file"
	case ledger.Gone:
		return "moved: the quote is no longer in the file"
	}
	return "the file cannot be read"
}

func either(b bool, yes, no string) string {
	if b {
		return yes
	}
	return no
}

// some lists the first of many.
func some(items []string) string {
	const most = 10
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
