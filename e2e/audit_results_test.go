//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// exportsSARIF wants a log that is valid against the schema.
func (a *auditWorld) exportsSARIF() result {
	a.t.Helper()
	r := a.audit("export", "--format", "sarif").ok()
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(r.stdout))
	must(a.t, err)
	schema, err := jsonschema.NewCompiler().Compile("../internal/audit/results/testdata/sarif-schema-2.1.0.json")
	must(a.t, err)
	must(a.t, schema.Validate(doc))
	return r
}

const auditFilesMarkup = `cordon report finding --at calc.sh:1 --quote add --severity info --title "$(printf '<b>{0}\033]2;pwned\a\302\233')"` + "\n"

func TestAuditShowAndExport(t *testing.T) {
	a := newAudit(t)
	a.audit("export").exits(1).says("no audit")
	a.cast("auditor", auditFileAdd+"\n"+auditFilesMarkup+"cordon report coverage --skipped 'the halving'")
	a.toGate("F-0001")
	a.audit("loop").exits(3)

	a.audit("show", "f1").ok().shows("F-0001  major  closed", ">    2 │     echo $(($1 - $2))", "as audited", "only another run", "+    echo $(($1 + $2))", "advice")
	a.audit("show", "F-0002").ok().shows(`\x1b]2;pwned`).omits("\x1b", "\u009b")
	a.audit("show", "P-0001").ok().shows("the halving", "F-0002")
	a.audit("show", "F-0009").exits(2).says("F-0009", "cordon audit status")
	a.write("calc.sh", "\n"+auditCalc)
	var shown struct{ Drift string }
	a.audit("show", "F-0001", "--json").ok().decode(&shown)
	auditEqual(t, "the drift", shown.Drift, "shifted")

	a.exportsSARIF()
	for format, name := range map[string]string{"sarif": "a.sarif.json", "json": "a.json", "markdown": "a.MD", "html": "a.html"} {
		r := a.audit("export", "--format", format).ok().shows("not proof", "the halving", "README.md", "pwned").omits("\x1b", "\u009b")
		a.audit("export", name).ok().prints("").says("2 findings")
		a.audit("export", "-o", name).ok()
		auditEqual(t, name, a.read(name), r.stdout)
	}
	a.audit("export").ok().shows("# Audit 1")
	a.audit("export", "README.md").exits(2).says("--force")
	auditEqual(t, "the README", a.read("README.md"), "A calculator.\n")
	a.audit("export", "README.md", "--force").ok()
	a.audit("export", "a.txt").exits(2).says("--format")
	a.audit("export", "--format", "pdf").exits(2).says("not a format")
	a.audit("export", "--format", "html", "--json").exits(2)
	a.audit("export", "nowhere/a.md").exits(1).says("nowhere/a.md")
	a.box("cordon audit show F-0001").exits(1).says("inside a box")
}

func TestAuditTriageScreen(t *testing.T) {
	a := newAudit(t)
	a.cast("auditor", auditFilesMarkup+auditFinds)
	a.toGate()
	a.audit("triage").exits(2).says("needs a terminal", "cordon audit triage ID accept|reject|defer")

	p := a.openPane()
	a.write(a.home+"/triage", `before=$(stty -g); cordon audit triage; echo "status $?"; [ "$(stty -g)" = "$before" ] && echo restored`)
	p.press("sh ~/triage", "Enter")
	p.sees("3 waiting", "> F-0002  major", "echo $(($1 - $2))", "a accept")
	p.tmux("set-buffer", "rrrq")
	p.tmux("paste-buffer", "-p")
	p.press("n", "déjà vu", "Enter", "a")
	p.sees("F-0002 accepted", "> F-0003")
	a.audit("triage", "F-0001", "defer").ok()
	p.tmux("resize-window", "-x", "120", "-y", "50")
	p.sees("1 waiting", "reported by the auditor")
	p.press("Tab", "G")
	p.sees("> F-0001", `\x1b]2;pwned`)
	if strings.Contains(p.tmux("display-message", "-p", "#{pane_title}"), "pwned") {
		t.Error("a finding has set the title")
	}
	p.press("q")
	p.sees("decided 1 finding; 1 waiting", "status 0", "restored")
	a.has("deferred", "accepted", "reported")
	a.audit("show", "F-0002").ok().shows("│ déjà vu")
}
