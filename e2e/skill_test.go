//go:build linux

package e2e

import (
	"regexp"
	"strings"
	"testing"
)

func TestSkillInstall(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		file := w.home + "/.claude/skills/cordon-status/SKILL.md"
		w.cordon("skill", "list").ok().shows("cordon-plan", "cordon-work")
		w.cordon("skill", "install", "claude", "status").ok().shows("added", file).omits("cordon-plan")
		w.cordon("skill", "install", "claude", "status", "--json").ok().shows(`"unchanged"`)
		w.write(file, w.read(file)+"mine\n")
		before := w.snapshot(w.home + "/.claude")
		w.cordon("skill", "install", "claude").exits(1).says(file, "--force")
		w.cordon("skill", "uninstall", "claude").exits(1)
		auditEqual(t, "the skills", w.snapshot(w.home+"/.claude"), before)
		w.host("mv " + file + " ~/dotfile; ln -s ~/dotfile " + file).ok()
		w.cordon("skill", "install", "claude", "--force").ok().shows("updated", "cordon-work")
		w.host("test -L " + file + " && cat ~/dotfile").ok().shows("written by cordon").omits("mine\n")
		w.cordon("skill", "uninstall", "claude").ok().shows("removed")
		w.host("ls ~/.claude/skills").ok().prints("")
		w.cordon("skill", "install", "vi").exits(2).says("opencode")
		w.cordon("skill", "show", "nothing").exits(2).says("cordon skill list")
		w.box("cordon skill install claude").exits(1).says("inside a box")
	})
}

// The commands of the launchers are run as they are written.
func TestSkillLaunchersHandOver(t *testing.T) {
	a := newAudit(t)
	follow := func(name string, in func(line string) result, statuses ...int) {
		t.Helper()
		text := a.cordon("skill", "show", name).ok().stdout
		lines := regexp.MustCompile("(?m)^\\d\\. (?:At the end, r|R)un `([^`]+)`").FindAllStringSubmatch(text, -1)
		auditEqual(t, "the steps of "+name, len(lines), len(statuses))
		for i, line := range lines {
			in(strings.ReplaceAll(line[1], "ID", "F-0001")).exits(statuses[i])
		}
	}
	follow("plan", a.host, 1, 0, 0, 0)
	follow("audit", a.host, 0, 3, 0)
	a.audit("triage", "F-0001", "accept").ok()

	// With a fix due, any step would leave a trace.
	before := a.audit("export", "--json").ok().stdout
	for _, name := range []string{"status", "triage"} {
		for _, line := range regexp.MustCompile("`(cordon audit [^`]+)`").FindAllStringSubmatch(a.cordon("skill", "show", name).ok().stdout, -1) {
			a.host(strings.ReplaceAll(line[1], "ID", "F-0001")).omits("unknown")
		}
	}
	a.audit("export", "--json").ok().prints(before)

	follow("remediate", a.host, 0, 0)
	a.has("fixed", "reported")
	follow("verify", a.host, 0, 0, 0)
	a.has("closed", "reported")
	follow("status", func(line string) result { return a.box(line).says("inside a box") }, 1)
}
