package audit

import (
	"encoding/json"
	"slices"
	"strings"

	"cordon/internal/audit/ledger"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/inside"
)

// reportOp is the verb of the box's channel. Its one argument is a ledger.Report as JSON.
const reportOp = "report"

// Answer is the supervisor's to a report that it has taken.
type Answer struct {
	ID          string `json:"id,omitempty"`
	Repeat      bool   `json:"repeat,omitempty"` // it had been recorded before
	DuplicateOf string `json:"duplicate_of,omitempty"`
}

// Send makes a report from inside a box.
func Send(r ledger.Report) (answer Answer, err error) {
	request, err := json.Marshal(r)
	if err != nil {
		return answer, err
	}
	reply, err := inside.Call(box.Channel(), reportOp, string(request))
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal([]byte(reply), &answer)
	return answer, err
}

// parseReport keeps only what belongs to the verb, so that nothing unchecked is stored.
func parseReport(args []string) (r ledger.Report, err error) {
	var sent ledger.Report
	strict := json.NewDecoder(strings.NewReader(strings.Join(args, " ")))
	strict.DisallowUnknownFields()
	if len(args) != 1 || strict.Decode(&sent) != nil || strict.More() {
		return r, fault.Usage("the report cannot be read")
	}
	switch r.Verb = sent.Verb; r.Verb {
	case ledger.VerbPass:
		r.Title, r.Paths = sent.Title, sent.Paths
	case ledger.VerbFinding:
		r.Claim = sent.Claim
	case ledger.VerbVerdict:
		r.Target, r.Verdict, r.Text = sent.Target, sent.Verdict, sent.Text
	case ledger.VerbFix, ledger.VerbDispute:
		r.Target, r.Text = sent.Target, sent.Text
	default:
		r.Text = sent.Text
	}
	return r, nil
}

// report is the one way from a box into the ledger. The box has no say in whose
// report it is.
func (t *task) report(args []string) (string, error) {
	session := t.session.Load()
	if session == nil {
		return "", fault.New("the %s has not started, and a setup step cannot report", t.Role)
	}
	t.watch.touch()
	r, err := parseReport(args)
	if err != nil {
		return "", err
	}
	if _, err := ledger.Permit(t.Role, r.Verb); err != nil {
		return "", err
	}
	if err := r.Check(); err != nil {
		return "", err
	}
	if err := t.resolve(&r); err != nil {
		return "", err
	}
	r.Title, r.Text = session.Redact(r.Title), session.Redact(r.Text)
	if c := r.Claim; c != nil {
		c.Title, c.Body, c.Kind, c.Reproduce = session.Redact(c.Title), session.Redact(c.Body), session.Redact(c.Kind), session.Redact(c.Reproduce)
	}
	result, err := t.store.Write(ledger.Entry{Dispatch: t.id, Report: &r})
	if err != nil {
		return "", err
	}
	answer := Answer{ID: result.ID, Repeat: result.Repeat}
	if r.Claim != nil {
		err = t.store.View(func(a *ledger.Audit) { answer.DuplicateOf = a.Finding(result.ID).DuplicateOf })
	}
	reply, _ := json.Marshal(answer) // it is plain strings
	return string(reply), err
}

// resolve looks up in the audited commit whatever a report names.
func (t *task) resolve(r *ledger.Report) (err error) {
	if r.Claim != nil {
		return t.commit.resolve(r.Claim)
	}
	for i, name := range r.Paths {
		if r.Paths[i], _, err = t.commit.find(name); err != nil {
			return err
		}
	}
	r.Paths = slices.Compact(slices.Sorted(slices.Values(r.Paths)))
	return nil
}
