//go:build linux

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"cordon/internal/journal"
	"cordon/internal/mockmodel"
)

func TestOwnAgentIsAHarnessForWork(t *testing.T) {
	eachProtocol(t, func(_ *testing.T, w *world, protocol string) {
		workProject(w)
		m := w.ownModel(protocol,
			ownBash("echo 3 > sum"),
			ownStep{Text: "On it."},
			ownCalls(mockmodel.Bash(workFix+"echo I am the $CORDON_ROLE"), ownCall("note_write", `{"name":"hint","text":"my-reasoning"}`)), ownStep{Text: "my-reasoning"},
			ownBash(`! touch sum && cordon work verdict pass "as the $CORDON_ROLE"`), ownStep{Text: "Passed."},
		)
		w.write(w.home+"/.config/cordon/config.toml", "[agent]\nmax_turns = 1\n")
		work := func(flags ...string) result {
			return w.cordon(slices.Concat([]string{"work", workGoal, "--route", "reviewed", "--", "cordon"}, m.args(flags...))...)
		}
		work("--allow", "a.example.test").exits(2).says("the outer command's to choose")
		work("--max-turns", "2", "-p", "Be brief.").ok().shows("complete").says("* bash echo 3 > sum")
		asked := m.Asked()
		m.saw(asked[0], "Be brief.", workGoal)
		m.saw(asked[2], "not ok 1")
		m.told(asked[3], "I am the builder", "no tool")
		m.told(m.last(), "The verdict is pass")
		m.sawNo(m.last(), "my-reasoning", "ask_user")
		w.cordon("apply", "--verified").ok()
		m.run("--continue").exits(2).says("no conversation to continue")
		w.cordon("verify").ok()
		w.keepsNo(ownKey)
	})
}

func TestOwnAgentPlaysEveryAuditRole(t *testing.T) {
	a := newAudit(t)
	script := `brief='title: "add subtracts"'; case $CORDON_ROLE in
		planner) ` + auditPlans + `;;
		auditor) ` + auditFileAdd + `; cordon report coverage;;
		remediator) ` + auditFixes + `;;
		verifier) sh add_test.sh && ` + auditCloses + `;;
		esac`
	m := a.ownModelOf("openai", mockmodel.NewScriptFunc(func(asked mockmodel.Asked) ownStep {
		if len(asked.Results) == 0 {
			return ownBash(script)
		}
		return ownStep{Text: "Reported."}
	}))
	command, err := json.Marshal(append([]string{"cordon"}, m.flags...))
	must(t, err)
	for role := range a.roles {
		a.cast(role, string(command))
	}
	a.toGate("F-0001")
	a.audit("loop").ok()
	if s := a.has("closed"); s.rolesRun() != "parv" || s.Spent.Tokens != 8*15 {
		t.Fatalf("%s, %+v", s.rolesRun(), s.Spent)
	}
	m.saw(m.last(), "add subtracts", "cordon report verdict")
	if e := ownRecords[journal.Envelope](a.world)[0]; e.Layers["seccomp"] != "enforced" || !strings.HasPrefix(e.PolicyDigest, "sha256:") {
		t.Fatalf("%+v", e)
	}
	a.cordon("diff").ok().shows("$1 + $2")
	a.cordon("verify").ok()
	a.keepsNo(ownKey)
}
