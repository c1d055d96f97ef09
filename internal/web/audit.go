package web

import (
	"errors"
	"net/http"
	"slices"

	"cordon/internal/audit/ledger"
	"cordon/internal/fault"
)

type findingJSON struct {
	ID        string          `json:"id"`
	Status    ledger.Status   `json:"status"`
	Waits     bool            `json:"waits"`
	Severity  ledger.Severity `json:"severity"`
	Title     string          `json:"title"`
	Locator   ledger.Locator  `json:"locator"`
	Drift     ledger.Drift    `json:"drift"`
	Quote     string          `json:"quote"`
	Body      string          `json:"body,omitempty"`
	Reproduce string          `json:"reproduce,omitempty"`
	Escalated string          `json:"escalated,omitempty"`
	Verbs     []ledger.Verb   `json:"verbs"`
}

type auditJSON struct {
	Audit    int           `json:"audit"` // 0 if the project has had none
	Commit   string        `json:"commit,omitempty"`
	Findings []findingJSON `json:"findings"`
}

type triageJSON struct {
	Audit int         `json:"audit"`
	ID    string      `json:"id"`
	Verb  ledger.Verb `json:"verb"`
	Note  string      `json:"note"`
}

func (s *Server) readAudit(r *http.Request) (auditJSON, error) {
	out := auditJSON{Findings: []findingJSON{}}
	b, err := s.boxOf(r)
	if err != nil {
		return out, err
	}
	audit, err := ledger.Read(b.AuditDir())
	if errors.Is(err, ledger.ErrNone) {
		return out, nil
	} else if err != nil {
		return out, err
	}
	out.Audit, out.Commit = audit.Number, audit.Commit
	rules := slices.DeleteFunc(ledger.Verbs(), func(rule ledger.Rule) bool { return audit.Cancelled || !slices.Contains(rule.Roles, ledger.Person) })
	for i, drift := range ledger.Drifts(b.Root, audit.Findings) {
		f, verbs := audit.Findings[i], []ledger.Verb{}
		for _, rule := range rules {
			if slices.Contains(rule.From, f.Status) || f.Escalated != "" {
				verbs = append(verbs, rule.Verb)
			}
		}
		out.Findings = append(out.Findings, findingJSON{
			f.ID, f.Status, f.Waits(), f.Severity, f.Title, f.Locator, drift, f.Quote, f.Body, f.Reproduce, f.Escalated, verbs,
		})
	}
	return out, nil
}

// triage is bound to an audit's number, since the next audit uses the same ids.
func (s *Server) triage(r *http.Request, in triageJSON) (none struct{}, err error) {
	if in.Audit == 0 {
		return none, fault.Usage("a decision needs the number of the audit that was shown")
	}
	b, err := s.boxOf(r)
	if err != nil {
		return none, err
	}
	store, err := ledger.OpenStore(b.AuditDir())
	if err != nil {
		return none, err
	}
	defer store.Close()
	// Numbers only grow, so a current audit that is the one shown was so when the store was opened.
	if audit, err := ledger.Read(b.AuditDir()); err != nil {
		return none, err
	} else if audit.Number != in.Audit {
		return none, fault.New("the project's current audit is number %d, not %d; nothing was decided", audit.Number, in.Audit)
	}
	_, err = store.Write(ledger.Entry{Triage: &ledger.Decision{ID: in.ID, Verb: in.Verb, Note: in.Note}})
	return none, err
}
