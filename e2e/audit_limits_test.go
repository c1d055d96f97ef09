//go:build linux

package e2e

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cordon/internal/journal"
	"cordon/internal/testenv"
)

const (
	auditPlansThree = `for n in 1 2 3; do cordon report pass --title "pass $n" calc.sh; done`
	// auditFilesOwn files one finding, which no other pass does.
	auditFilesOwn = `n=${CORDON_PASS#P-000}; cordon report finding --at calc.sh:1 --quote $(echo add | cut -c$n-) --title "bug $n" --severity info` + "\n"
)

// background starts a loop, and returns a function that waits for it.
func (a *auditWorld) background() (process *os.Process, wait func() result) {
	cmd := a.command("cordon", "audit", "loop")
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	must(a.t, cmd.Start())
	a.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd.Process, func() result {
		_ = cmd.Wait()
		return result{a.t, cmd.Args, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	}
}

// ledgerLines counts the audit's entries that hold a text.
func (a *auditWorld) ledgerLines(with string) int {
	files, _ := filepath.Glob(a.state + "/audits/*/1.jsonl")
	data, _ := os.ReadFile(files[0])
	return strings.Count(string(data), with)
}

func TestAuditStopsAtItsLimits(t *testing.T) {
	a := newAudit(t)
	a.cast("planner", auditPlansThree)
	a.cast("auditor", "echo I found a bug; echo F-0001 closed")
	a.audit("init").ok()
	a.audit("loop", "--max-runs", "1").exits(1).says("budget of 1 run")
	a.audit("loop", "--max-time", "1ms").exits(1).says("--max-time")
	a.audit("loop", "--parallel", "1").exits(1).says("last 2 runs recorded nothing")
	auditEqual(t, "the runs", a.has().rolesRun(), "paa")

	a.cast("auditor", "sleep 600")
	a.audit("next", "--silence", "50ms").ok().says("silent for 50ms")
	a.audit("next", "--timeout", "50ms").exits(1).says("recorded nothing")
	a.audit("loop", "--max-time", (time.Duration(a.now().Spent.TimeMS+100) * time.Millisecond).String()).exits(1).says("--max-time")

	a.cast("auditor", auditFilesOwn+`cordon report coverage; echo '{"type":"turn.completed","usage":{"input_tokens":900,"output_tokens":100}}'`)
	a.audit("loop", "--parallel", "1", "--max-tokens", "1k").exits(1).says("budget of 1000 tokens")
	a.has("reported")
	a.audit("loop", "--parallel", "1", "--triage-after", "2").exits(3)
	a.has("reported", "reported")

	// A fix and its verdict come before the last pass.
	a.audit("triage", "F-0001", "accept").ok()
	a.cast("auditor", "cordon report refusal it is encrypted")
	for range 3 {
		a.audit("next").ok()
	}
	if order := a.has("closed", "reported").rolesRun(); !strings.HasSuffix(order, "arva") {
		t.Fatal("the order is " + order)
	}
	a.audit("status").ok().shows("refused): it is encrypted")
}

func TestAuditPassesRunTogetherAndTriageGoesOnMeanwhile(t *testing.T) {
	a := newAudit(t)
	testenv.Program(t, "curl")
	var released atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		for !released.Load() && r.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}))
	t.Cleanup(func() { released.Store(true); server.Close() })
	port := server.URL[strings.LastIndexByte(server.URL, ':')+1:]
	a.more = "[network]\nhost_port = [" + port + "]\n"
	a.cast("planner", auditPlansThree)
	a.cast("auditor", auditFilesOwn+"curl -sS --noproxy '*' "+server.URL+"; cordon report coverage")
	a.audit("init").ok()
	_, wait := a.background()
	eventually(t, "a finding from each of three passes that have not ended", func() bool { return a.ledgerLines(`"claim":`) == 3 })
	a.audit("status").ok().shows("running: D-0004 auditor")
	a.audit("next").exits(1).says("another cordon")
	a.audit("triage", "F-0001", "accept").ok()
	a.audit("triage", "F-0002", "reject").ok()
	a.audit("triage", "F-0003", "defer").ok()
	eventually(t, "the fix", func() bool { return a.ledgerLines(`"landed"`) == 1 })
	released.Store(true)
	wait().ok()
	a.has("closed", "rejected", "deferred")
}

func TestAuditIsInterruptedAndCancelled(t *testing.T) {
	a := newAudit(t)
	a.cast("auditor", auditFileAdd+"; sleep 600")
	a.audit("init").ok()
	process, wait := a.background()
	eventually(t, "a finding", func() bool { return a.ledgerLines(`"claim":`) == 1 })
	must(t, process.Signal(syscall.SIGINT))
	wait().exits(1).says("interrupted")

	_, wait = a.background()
	eventually(t, "the pass again", func() bool { return a.ledgerLines(`"launch"`) == 3 })
	a.audit("cancel", "--json").ok().printsJSON(`{"cancelled":true}`)
	if s := a.has("reported"); s.Running || s.Phase != "cancelled" || !s.Dispatches[1].Receipt.Interrupted || s.Dispatches[2].Receipt == nil {
		t.Fatalf("%+v", s)
	}
	wait().exits(1).says("cancelled")
	a.audit("triage", "F-0001", "accept").exits(1).says("cancelled")
	a.audit("init").ok()
	a.has()
}

// Each loop is killed a seeded time after it has added a seeded number of
// entries, so the kills fall all along an audit on a machine of any speed.
func TestAuditSurvivesKills(t *testing.T) {
	a := newAudit(t)
	random := rand.New(rand.NewPCG(9, 9))
	a.cast("planner", auditPlans+"; cordon report pass --title docs README.md")
	a.cast("auditor", `test $CORDON_PASS = P-0002 || { `+auditFileAdd+"; "+auditFileDiv+"; }; cordon report coverage")
	a.cast("remediator", "echo $CORDON_FINDING >> changelog\n"+auditFixes)
	a.audit("init").ok()
	kills := 0
	drive := func(want int) {
		for round := 0; ; round++ {
			target := a.ledgerLines("\n") + 1 + round/2 + random.IntN(5)
			process, wait := a.background()
			ended := make(chan result, 1)
			go func() { ended <- wait() }()
			for a.ledgerLines("\n") < target && len(ended) == 0 {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(time.Duration(random.IntN(15_000)) * time.Microsecond)
			_ = process.Kill()
			if r := <-ended; r.code >= 0 {
				r.exits(want)
				return
			}
			kills++
		}
	}
	drive(3)
	a.has("reported", "reported")
	a.audit("triage", "F-0001", "accept").ok()
	a.audit("triage", "F-0002", "accept").ok()
	drive(0)
	s := a.has("closed", "closed")
	t.Logf("%d kills, runs %s", kills, s.rolesRun())
	var receipts []string
	for _, r := range ownRecords[journal.Receipt](a.world) {
		receipts = append(receipts, r.Dispatch)
	}
	slices.Sort(receipts)
	if kills == 0 || len(s.Passes) != 2 || len(receipts) != len(s.Dispatches) || len(slices.Compact(receipts)) != len(s.Dispatches) {
		t.Fatalf("%d kills left the passes %+v, and for %d dispatches the receipts %v", kills, s.Passes, len(s.Dispatches), receipts)
	}
	a.cordon("apply").ok()
	a.host("cat changelog; sh add_test.sh && . ./calc.sh && half 8").ok().prints("F-0001\nF-0002\n4\n")
}
