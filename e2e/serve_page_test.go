//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/audit/ledger"
	"cordon/internal/journal"
	"cordon/internal/mockmodel"
	"cordon/internal/signing"
	"cordon/internal/testenv"
)

// webHostile would act on a page or a terminal that took it for more than text.
const webHostile = "<img src=x onerror=alert(1)>\x1b[31m\u202egnp.exe"

// One browser goes through the whole page; see testdata/serve/page.mjs. With
// CORDON_TEST_SHOTS set to a folder, it leaves screenshots there.
func TestServePageInABrowser(t *testing.T) {
	w := inWorld(t, "chromium", "curl", "node")
	modules, err := filepath.Abs("testdata/playwright/node_modules")
	must(t, err)
	if _, err := os.Stat(modules); err != nil {
		testenv.Missing(t, "playwright-core (npm ci --prefix e2e/testdata/playwright)")
	}
	must(t, os.CopyFS(w.root+"/node_modules", os.DirFS(modules)))
	script, err := os.ReadFile("testdata/serve/page.mjs")
	must(t, err)
	w.write(w.root+"/page.mjs", string(script))

	w.write("total.sh", "#!/bin/sh\n# Prints the price of a basket, in cents.\ntotal=0\nfor price; do\n\ttotal=$((total - price))\ndone\necho $total\n")
	w.write("test.sh", "#!/bin/sh\ntest $(./total.sh 250 100) = 350 || { echo the total is wrong; exit 1; }\necho ok\n")
	w.write("cordon.toml", "[checks.test]\nrun = ['./test.sh']\n[apply]\nverified = true\n")
	w.gitInit()
	neighbour := "127.0.0.1:" + w.reservePort()
	w.webControl("tcp", neighbour)
	w.webModel("[network]\ndeny = ['metrics.example.test']\n[[rule]]\naction = 'exec'\nmatch = 'git push*'\ndecision = 'ask'\n",
		ownStep{Text: "I will run the test first.", Calls: []mockmodel.Call{mockmodel.Bash("./test.sh || curl -sf http://metrics.example.test")}},
		ownStep{Text: "total.sh subtracts each price where it should add it.", Calls: []mockmodel.Call{
			mockmodel.Bash("sed -i 's/ - / + /' total.sh; echo 'export CI=1' > .envrc; ./test.sh"), mockmodel.Bash("git push origin main"),
		}},
		ownCalls(ownCall("ask_user", `{"question": "Shall I add a test?"}`)),
		ownStep{Text: webHostile, Calls: []mockmodel.Call{mockmodel.Bash("sleep 86400")}})
	w.box("true").ok()
	bug := webClaim("Prices are subtracted from the total", "total.sh", 5, "\ttotal=$((total - price))")
	bug.Body, bug.Reproduce = "Every basket comes to a negative amount.", "./test.sh"
	audit := w.webAudit(bug, webClaim("<b>bold</b>", "test.sh", 1, webHostile))
	w.cordon("run", "-b", "odd-names", "--", "sh", "-c", `printf '%s\n' "$1" > "$1"`, "sh", webHostile).ok()

	w.dir = w.home + "/src/website"
	w.mkdir(w.dir)
	w.box("true", "-b", "long-log").ok()
	logs, err := filepath.Glob(w.state + "/boxes/*/long-log")
	must(t, err)
	log, err := journal.Open(logs[0], signing.Config{Own: w.state + "/seal_key"})
	must(t, err)
	for n := log.Head().Records + 1; n <= 100_000; n++ {
		must(t, log.Append("", journal.Network{Host: fmt.Sprintf("host-%d.example.test", n), Port: 443, Allowed: n != 7}))
	}
	must(t, log.Close())
	w.webOwns(logs[0])

	s := w.webServer()
	shots := os.Getenv("CORDON_TEST_SHOTS")
	w.run(w.command("node", w.root+"/page.mjs", webJSON(map[string]string{
		"chromium": testenv.Program(t, "chromium"), "link": strings.TrimSpace(w.cordon("serve").ok().stdout), "project": w.project,
		"neighbour": "http://" + neighbour, "shots": shots,
	}))).ok().shows("all done")

	if !strings.Contains(w.read("total.sh"), "total + price") || !w.exists(".envrc") || s.box("default").Changes != 0 || s.box("odd-names").Changes != 0 {
		t.Errorf("the project has:\n%s\nthe boxes are %+v", w.snapshot("."), s.boxes())
	}
	if answers := ownRecords[journal.Answer](w); len(answers) != 1 || answers[0].Allowed || answers[0].By != "person" {
		t.Errorf("the answers are %+v", answers)
	}
	state, err := ledger.Read(audit)
	must(t, err)
	if first, second := state.Findings[0], state.Findings[1]; first.Status != ledger.Accepted || first.History[1].Note != "real" || !second.Waits() {
		t.Errorf("the findings are %+v and %+v", first, second)
	}
}
