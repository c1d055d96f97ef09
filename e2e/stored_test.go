//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// testdata/stored/make.sh shows what each project holds.
func TestAHomeThatTheFirstReleaseLeftOpensAndCarriesOn(t *testing.T) {
	inStoredHome(t, func(h *storedHome) {
		h.servesItsBoxes()
		h.resumesWork()
		h.appliesAndUndoes()
		h.landsACommit()
		h.keepsSecretsAndAnswers()
		h.continuesAConversation()
		h.finishesAnAudit()
		h.keepsItsHarness()
		h.sealsStillHold()
	})
}

func (h *storedHome) servesItsBoxes() {
	h.in("shop")
	h.json("ls", "ls", "--all").ok().shows("copied", "finished", "audit1-").omits("damaged")
	s := h.webServer()
	h.keepsFields("api-boxes", s.get("/v1/boxes").exits(200))
	h.keepsFields("api-questions", s.get("/v1/questions").exits(200))
	h.keepsFields("api-log", s.get(s.box("default").at("log")).exits(200)).shows("echo kept")
	h.keepsFields("api-diff", s.get(s.box("default").at("diff")).exits(200)).shows("new-name")
	h.keepsFields("api-status", s.get(s.box("default").at("status")).exits(200)).shows("fresh")
	h.in("audited")
	h.keepsFields("api-audit", s.get("/v1/projects/"+filepath.Dir(s.box("default").ID)+"/audit").exits(200)).shows("half gives a third")
	h.cordon("serve", "--stop").ok() // or a question would wait for the page
}

func (h *storedHome) resumesWork() {
	h.in("tasks")
	var work struct {
		State             string
		Running, Verified bool
	}
	is := func(r result, state string, verified bool) {
		h.t.Helper()
		if r.decode(&work); work.State != state || work.Running || work.Verified != verified {
			r.fail("want work that is %s", state)
		}
	}
	is(h.json("work-status-complete", "work", "status", "-b", "finished").ok(), "complete", true)
	is(h.json("work-status-killed", "work", "status").ok(), "in_progress", false)
	is(h.json("work-resume", "work", "resume").ok(), "complete", true)
	h.json("work-advice", "work", "advice").ok().shows("Read the tests first.")
	h.cordon("apply", "--verified").ok()
	h.host(". ./calc.sh; add 2 3; ls begun").prints("5\nbegun\n")
}

func (h *storedHome) appliesAndUndoes() {
	h.in("shop")
	var status struct{ Verified bool }
	r := h.json("status", "status").ok()
	if r.decode(&status); !status.Verified {
		r.fail("want the verdict to hold")
	}
	h.json("diff", "diff").ok()
	h.cordon("diff").ok().shows("rename from old-name", "deleted file mode", "new mode 100755", "+box\n", "folder/a", "folder/b")
	h.json("log", "log").ok().shows(`"apply"`, `"check"`)
	h.json("policy-explain", "policy", "explain").ok()
	h.json("policy-suggest", "policy", "suggest").ok()
	h.json("volume-ls", "volume", "ls").ok().shows("cache")
	// These need the file to be trusted still. The step is not run again.
	h.json("run-plan", "run", "--plan", "--", "true").ok()
	h.box("cat ~/cache/file ~/setups").ok().prints("kept\nran\n")

	h.json("undo", "undo").ok()
	h.host("cat applied").prints("before\n")
	// A merge needs the base that was stored.
	h.host("sed -i 20s/.*/host/ list").ok()
	h.cordon("apply", "--verified").exits(1)
	h.json("check", "check").ok()
	h.json("apply", "apply", "--verified").ok()
	h.host("cat applied link | sed -n '1,2p;$p'; od -An -tx1 café.bin; test -x calc.sh; head -1 new-name; ls . folder").ok().
		prints("after\nbox\nhost\n 00 01\n100\n.:\napplied\ncafé.bin\ncalc.sh\ncordon.toml\nfolder\nlink\nlist\nnew-name\n\nfolder:\nb\n")
}

func (h *storedHome) landsACommit() {
	h.in("library")
	h.json("verify-archive", "verify", h.home+"/evidence.tar.gz").ok()
	h.json("export", "export", h.home+"/again.tar.gz").ok()
	h.cordon("run", "--last").ok().prints("Linux\n")
	h.json("status-commits", "status").ok().shows("Made in a box")
	h.box("cat copied; test ! -e calc.sh", "-b", "copied", "--copy").ok().prints("copy\n")
	h.json("discard", "discard", "-b", "copied").ok()
	h.json("apply-commits", "apply").ok()
	h.host("git log --format=%s; git status --porcelain; git fsck --strict").ok().prints("Made in a box\nfirst\n")
}

func (h *storedHome) keepsSecretsAndAnswers() {
	h.in("library")
	h.json("secret-ls", "secret", "ls").ok().shows("SAMPLE", "FETCHED")
	s := h.keyServer()
	h.box(fmt.Sprintf(`for KEY in $SAMPLE $FETCHED; do %s; done`, curlKey+s.api), s.bound("SAMPLE@api.example.com", "FETCHED@api.example.com")...).ok()
	s.got(h.t, "api:made-up-for-a-test", "api:also-made-up")

	h.json("approve-list", "approve", "--list").ok().shows("uname -s")
	h.box("uname -s").ok().prints("Linux\n")
	h.in("chat")
	h.box("uname -s", "-b", "unapproved").exits(126)
}

func (h *storedHome) continuesAConversation() {
	h.in("chat")
	h.json("note-ls", "note", "ls").ok().shows("Run make.")
	m := h.ownModel("anthropic", ownBash(". ./calc.sh; add 40 2"), ownStep{Text: "It works."})
	h.json("agent", m.args("--continue", "-p", "Now try it.")...).ok().shows("It works.")
	m.saw(m.last(), "Mend the sum.", "The sign is wrong.", "Mended the sum.", "Now try it.")
	m.told(m.last(), "", "", "42")
}

func (h *storedHome) finishesAnAudit() {
	h.in("audited")
	a := &auditWorld{world: h.world}
	a.has("fixed", "reported")
	h.json("audit-status", "audit", "status").ok()
	h.json("audit-show", "audit", "show", "F-0001").ok().shows("It gives -1 for 2 and 3.", "A real one.")
	h.json("audit-triage", "audit", "triage", "F-0002", "accept").ok()
	h.json("audit-loop", "audit", "loop").ok()
	a.has("closed", "closed")
	h.keepsFields("audit-export", a.audit("export", "--format", "json").ok())
	h.cordon("apply").ok()
	h.host(". ./calc.sh; add 2 3; half 8").prints("5\n4\n")
}

func (h *storedHome) keepsItsHarness() {
	h.in("library")
	var settings struct {
		Hooks struct {
			PreToolUse []struct{ Hooks []struct{ Command string } }
		}
	}
	must(h.t, json.Unmarshal([]byte(h.read(h.home+"/.claude/settings.json")), &settings))
	hook := h.command("sh", "-c", settings.Hooks.PreToolUse[0].Hooks[0].Command)
	hook.Stdin = strings.NewReader(h.hookRequest("claude", "echo boxed"))
	var answer hookAnswer
	h.run(hook).ok().decode(&answer)
	h.run(h.command("bash", "-c", answer.Specific.UpdatedInput.Command)).ok().prints("boxed\n")
	h.json("shim-list", "shim", "list").ok().shows("cordon-shell")
	shell := h.home + "/.local/share/cordon/shims/cordon-shell/bash"
	h.host(shell + " -c 'test -e ~/.claude/settings.json || echo boxed'").ok().prints("boxed\n")
	h.json("ls-warm", "ls").ok()
	h.json("status-warm", "status", "-b", "harness").ok()
	h.json("down", "down", "-b", "harness").ok()

	h.json("install", "install", "claude").ok()
	h.json("uninstall", "uninstall", "claude").ok()
	h.host("cat ~/.claude/settings.json").prints("{\n    \"theme\": \"dark\"\n}\n")
	h.json("shim-uninstall", "shim", "uninstall").ok()
	h.json("skill-list", "skill", "list").ok()
	h.json("skill-uninstall", "skill", "uninstall", "claude").ok()
	h.host("ls -A ~/.claude/skills ~/.local/share/cordon/shims").omits("cordon-")
}

// sealsStillHold checks logs that the release began and today's binary went on with.
func (h *storedHome) sealsStillHold() {
	for _, project := range []string{"shop", "library", "chat", "audited", "tasks"} {
		h.in(project)
		h.json("verify-"+project, "verify").ok()
	}
	h.json("telemetry", "telemetry").ok()
}
