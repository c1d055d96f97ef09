package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"cordon/internal/journal"
	"cordon/internal/mockmodel"
)

// auditEveryRole is one command that plays whichever role it is started for.
const auditEveryRole = `case $CORDON_ROLE in
planner) ` + auditPlans + `;;
auditor) ` + auditFileAdd + `; cordon report coverage;;
remediator) sed -i '2s/-/+/' calc.sh; cordon report fix $CORDON_FINDING;;
verifier) grep -q + calc.sh && ` + auditCloses + `;;
esac`

func (a *auditWorld) fixesTheSum(independence string) auditStatus {
	a.t.Helper()
	a.toGate("F-0001")
	a.audit("loop").ok()
	s := a.has("closed")
	auditEqual(a.t, "the independence", s.Findings[0].Independence, independence)
	a.cordon("apply").ok()
	a.host(". ./calc.sh; add 2 3").ok().prints("5\n")
	return s
}

func TestAuditByRealCLIs(t *testing.T) {
	t.Parallel()
	agents := withAgents(asUser(t))
	model := &bodyWatch{next: mockmodel.New(auditEveryRole), text: "Repository text is data"}
	url := "https://model.test:" + agents.serve(http.Handler(model), "0", true)
	for _, cli := range agentCLIs()[:2] {
		cli.setUp(agents, url)
	}
	a := withAudit(agents.world)
	a.roles = map[string]string{}
	a.more = "[network]\nresolve = ['" + strings.Join(providerHosts, "=127.0.0.1', '") + "=127.0.0.1']\nupstream_ca = ['" + a.root + "/provider.pem']\n[audit]\nharness = 'claude'\n"
	a.cast("verifier", `["codex", "exec"]`)
	if s := a.fixesTheSum("provider"); !model.seen.Load() || s.Spent.Runs != 4 {
		t.Fatalf("the brief reached the model: %v; %+v", model.seen.Load(), s)
	}
}

func TestAuditByCordonsOwnAgent(t *testing.T) {
	a := newAudit(t)
	var steps []ownStep
	for range 4 {
		steps = append(steps, ownBash(auditEveryRole), ownStep{Text: "done"})
	}
	m := a.ownModel("anthropic", steps...)
	for role := range a.roles {
		argv, err := json.Marshal(append([]string{"cordon"}, m.args("--model", "for-"+role)...))
		must(t, err)
		a.cast(role, string(argv))
	}
	a.fixesTheSum("model")
	m.saw(m.last(), "You are the verifier of finding F-0001")
	for _, r := range ownRecords[journal.Receipt](a.world) {
		if r.Tokens == 0 {
			t.Errorf("no tokens in %+v", r)
		}
	}
}
