//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/audit/ledger"
	"cordon/internal/journal"
)

func TestServeLetsInOnlyItsOwnPage(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.needsOnPath("curl")
		s := w.webServer()
		if !strings.HasPrefix(s.origin, "http://127.0.0.1:") || strings.Contains(s.notes, "warning") {
			t.Fatalf("it listens on %s, and says %s", s.origin, s.notes)
		}
		s.get("/").exits(200).says("default-src 'none'", "frame-ancestors 'none'", "nosniff").omits("Set-Cookie", "unsafe-")
		s.get("/v1/boxes").exits(200).prints(`{"boxes":[]}`+"\n").omits("Set-Cookie", "Access-Control")
		s.post("/v1/sessions", `{"code": %q}`, s.first).exits(401).shows("has been used")
		for _, c := range []struct {
			status  int
			headers []string
		}{
			{401, []string{"Authorization", ""}},
			{401, []string{"Authorization", "Bearer " + s.first}},
			{401, []string{"Authorization", "", "Cookie", "token=" + s.token}},
			{403, []string{"Host", "rebound.example.test"}},
			{403, []string{"Host", "127.0.0.1:1"}},
			{403, []string{"Origin", "http://127.0.0.1:1"}},
			{403, []string{"Origin", "null"}},
			{403, []string{"Origin", "", "Sec-Fetch-Site", "same-site"}},
		} {
			s.send(http.MethodGet, "/v1/boxes", "", c.headers...).exits(c.status)
			s.send(http.MethodPost, "/v1/agents", "{}", c.headers...).exits(c.status)
		}
		s.send(http.MethodPost, "/v1/agents", "{}", "Origin", "").exits(403)
		s.post("/v1/agents", "{}").exits(400)
		s.post("/v1/links", "").exits(404)
		s.send(http.MethodDelete, "/v1/server", "").exits(404)

		w.host("curl -sf --unix-socket " + s.socket + " http://cordon/v1/boxes").ok().shows(`"boxes"`)
		if w.uid != os.Geteuid() { // root can open the socket, but is another user
			other := *w
			other.uid, other.gid = 0, 0
			other.host("curl -s --unix-socket " + s.socket + " http://cordon/v1/boxes").ok().shows("only the user")
		}
		// Whatever is behind a relay of the user's looks just like this curl.
		curl := "curl -s -o /dev/null -w '%{http_code} ' --unix-socket " + s.socket
		w.host(fmt.Sprintf(`for key in 'Authorization: Bearer %s' @%s; do
			%[3]s -H "$key" -X POST http://cordon/v1/links; %[3]s -H "$key" http://rebound.example.test/v1/boxes; done`,
			s.token, s.header(), curl)).ok().prints("401 401 200 200 ")
		w.cordon("serve").ok().shows(s.origin + "/#code=").omits(s.first).says("already running")
		w.cordon("serve", "--listen", "0").exits(1).says("--stop")
		w.cordon("serve", "--stop").ok()
		if w.exists(s.socket) {
			t.Error("the socket is still there")
		}
		w.cordon("serve", "--stop").ok().says("not running")
	})
}

func TestServeElsewhereIsAChoiceWithAWarning(t *testing.T) {
	w := inWorld(t, "curl")
	w.cordon("serve", "--listen", "0.0.0.0:0").exits(2).says("--origin")
	w.cordon("serve", "--listen", "example.test:80").exits(2).says("IP address")
	w.cordon("serve", "--origin", "https://a.test/path").exits(2).says("no path")
	w.box("cordon serve").exits(1).says("inside a box")
	port := w.reservePort()
	s := w.webServer("--listen", "0.0.0.0:"+port, "--origin", "HTTPS://Cordon.Example.Test:443/")
	result{t: t, stderr: s.notes, stdout: s.origin}.says("warning", "authentication", "proxy").prints("https://cordon.example.test")
	s.address = "127.0.0.1:" + port
	s.get("/v1/boxes").exits(401)
	s.enter()
	s.get("/v1/boxes").exits(200)
	w.box(webProbe+"probe http://127.0.0.1:"+port, "--host-port", port).ok().prints("000\n")
	w.cordon("serve", "--stop").ok()

	w.cordon("serve", "--listen", "none", "-d").ok().prints("").says(s.socket)
	w.host("curl -sf --unix-socket " + s.socket + " http://cordon/v1/boxes").ok()
}

// webProbe prints the status of a request, or 000 if nothing answered.
const webProbe = `probe() { curl -s -o /dev/null -w '%{http_code}\n' "$@" || true; }; `

func TestServeIsOutOfEveryBoxsReach(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.needsOnPath("curl", "unshare")
		port, door := w.reservePort(), w.root+"/door.sock"
		flags := []string{"--host-port", port, "--host-socket", door, "--resolve", "near.test=127.0.0.1", "--allow", "near.test:" + port}
		probes := webProbe + fmt.Sprintf(`probes() { echo $(
			probe http://127.0.0.1:%[1]s/
			probe http://near.test:%[1]s/
			probe --proxytunnel http://near.test:%[1]s/
			probe --unix-socket %[2]s http://cordon/v1/boxes); }; `, port, door)
		const reached, refused = "200 200 200 200", "000 403 000 000"

		// The box starts first, and reaches the test's own listeners in the same places.
		stopPort, stopSocket := w.webControl("tcp", "127.0.0.1:"+port), w.webControl("unix", door)
		early := w.start(probes+`test "$(probes)" = "`+reached+`"; echo ready; read x; probes`, flags...)
		stopPort()
		stopSocket()
		s := w.webServer("--listen", port)
		must(t, os.Symlink(s.socket, door))
		early.finish().ok().prints(refused + "\n")
		w.cordon("log", "--denied").ok().shows("host port "+port+" (no box may reach `cordon serve` or `cordon worker`)", "near.test:"+port, "host socket")

		// The server starts first.
		w.box("true", flags...).exits(125).says("no box may reach cordon's own sockets")
		w.box("true", "--read", filepath.Dir(s.socket)).exits(125).says("no box may see cordon's own state")
		w.box("ls "+w.home+"/.local/state; test ! -e "+s.socket, "--read", w.home+"/.local/state").ok().shows("cordon")

		// A box of another state directory does not know this one by its path.
		stranger := *w
		stranger.env = append(w.env[:len(w.env):len(w.env)], "XDG_STATE_HOME="+w.root+"/other")
		must(t, os.Remove(door))
		must(t, os.Link(s.socket, door))
		w.host(probes + "probe --unix-socket " + door + " http://cordon/v1/boxes; probe " + s.origin).ok().prints("200\n200\n")
		stranger.box(probes+"probes", flags...).ok().prints(refused + "\n")
		beside := filepath.Dir(s.socket) + "/beside.sock"
		w.webControl("unix", beside)
		both := webProbe + "for s in " + beside + " " + s.socket + "; do test -S $s; probe --unix-socket $s http://cordon/v1/boxes; done"
		w.host(both).ok().prints("200\n200\n")
		read := stranger.box(both, "--read", filepath.Dir(s.socket)).ok()
		// Newer kernels let Landlock refuse both, before the server can.
		if read.stdout != "200\n403\n" && read.stdout != "000\n000\n" {
			read.fail("want the server to refuse the box")
		}
		w.host("unshare -Ur curl -s --unix-socket " + s.socket + " http://cordon/v1/boxes").ok().shows("outside any box")

		w.cordon("serve", "--stop").ok()
		w.webControl("tcp", "127.0.0.1:"+port)
		w.box(webProbe+"probe http://127.0.0.1:"+port, "--host-port", port).ok().prints("200\n")
	})
}

func TestServeAppliesAndDiscardsAsTheCommandLineDoes(t *testing.T) {
	w := inWorld(t)
	w.write("a", "host\n")
	w.gitInit()
	w.box("echo box > a; echo b > ./-b; echo c > c; echo x > .envrc").ok()
	s := w.webServer()
	b := s.box("default")
	if b.State != "idle" || b.Changes != 4 {
		t.Fatalf("%+v", b)
	}
	s.get(b.at("diff")).exits(200).shows(`-host\n+box`, `"held":true`)
	old := s.digest(b)
	w.box("echo later > c").ok()
	before := w.snapshot(".")
	for _, verb := range []string{"apply", "discard"} {
		s.post(b.at(verb), `{"digest": %q}`, old).exits(409).shows("not those with digest")
		s.post(b.at(verb), `{}`).exits(400).shows("needs the digest")
		for _, bad := range []string{`"paths": []`, `"paths": ["../x"]`, `"paths": [""]`, `"path": ["a"]`, `"paths": ["--overwrite", "a"]`} {
			s.post(b.at(verb), `{"digest": %q, %s}`, s.digest(b), bad).exits(400)
		}
	}
	s.get("/v1/boxes/" + filepath.Dir(b.ID) + "/..%2Fdefault/diff").exits(404)

	w.operatorSays("[apply]\nverified = true\n")
	s.post(b.at("apply"), `{"digest": %q}`, s.digest(b)).exits(409).shows("apply.verified")
	const rule = "[[rule]]\naction = 'apply'\nmatch = 'c'\ndecision = %q\n"
	w.operatorSays(fmt.Sprintf(rule, "deny"))
	s.post(b.at("apply"), `{"digest": %q}`, s.digest(b)).exits(409).shows("c is denied")
	w.operatorSays(fmt.Sprintf(rule, "ask"))
	asking := func(allowed bool) result {
		applied, digest := make(chan result, 1), s.digest(b)
		go func() { applied <- s.post(b.at("apply"), `{"digest": %q, "paths": ["c", "-b"]}`, digest) }()
		s.post(b.at("answer"), `{"digest": %q, "allowed": %t}`, s.question("c"), allowed).exits(200)
		return <-applied
	}
	asking(false).exits(409).shows("the user said no")
	if after := w.snapshot("."); after != before {
		t.Fatalf("a refusal changed the project:\n%s\n%s", before, after)
	}
	asking(true).exits(200).shows("applied 2 changes")

	// A live box is borrowed from its keeper.
	run := w.start("echo ready; read x")
	if got := s.box("default").State; got != "busy" {
		t.Fatalf("during a run, the box is %s", got)
	}
	w.cordon("diff").ok().says("digest " + s.digest(b) + "\n")
	s.post(b.at("apply"), `{"digest": %q}`, s.digest(b)).exits(200).shows("1 held path left pending")
	run.finish().ok()
	down := w.command("cordon", "down")
	t.Cleanup(func() { w.run(down) })
	w.cordon("up").ok()
	if w.read("a")+w.read("c") != "box\nlater\n" || w.exists(".envrc") {
		t.Fatal(w.snapshot("."))
	}
	s.post(b.at("apply"), `{"digest": %q, "paths": [".envrc"]}`, s.digest(b)).exits(200)
	w.box("echo d > d").ok()
	s.post(b.at("discard"), `{"digest": %q}`, s.digest(b)).exits(200).shows(`"discarded":[{"path":"d"`)
	if b = s.box("default"); !w.exists(".envrc") || w.exists("d") || b.Changes != 0 || b.State != "warm" {
		t.Fatalf("%+v\n%s", b, w.snapshot("."))
	}
	w.cordon("down").ok()
	w.cordon("verify").ok()
}

func TestServeAppliesOnlyAFreshPassWhenAskedTo(t *testing.T) {
	w := inWorld(t)
	w.write("cordon.toml", "[checks.mended]\nrun = ['test', '-e', 'fix']\n")
	w.box("echo x > .envrc").ok()
	s := w.webServer()
	b := s.box("default")
	apply := func(paths string) result {
		return s.post(b.at("apply"), `{"digest": %q, "verified": true, "paths": %s}`, s.digest(b), paths)
	}
	const whole = `[".", ".envrc"]`
	s.post(b.at("check"), `{"run": ["true"]}`).exits(400)
	s.post(b.at("check"), "").exits(200).shows(`"verdict":"fail"`)
	apply(whole).exits(409).shows("mended")
	w.box("touch fix").ok()
	s.post(b.at("check"), "{}").exits(200).shows(`"verified":true`)
	apply("null").exits(409).shows("leaves out .envrc")
	w.write("meanwhile", "")
	s.get(b.at("status")).exits(200).shows(`"verified":false`, "the project has changed on the host")
	apply(whole).exits(409).shows("stale")
	if w.exists("fix") {
		t.Fatal("a refused apply changed the project")
	}
}

func TestServeAnswersOnlyTheQuestionThatWasShown(t *testing.T) {
	w := inWorld(t)
	w.operatorSays("[[rule]]\naction = 'exec'\nmatch = 'touch *'\ndecision = 'ask'\n")
	s := w.webServer()
	w.box("touch unwatched || true").ok().says("nobody to ask")
	s.get("/v1/questions").exits(200)
	suspended := w.start("echo ready; read x", "-b", "suspended")
	must(t, suspended.cmd.Process.Signal(syscall.SIGSTOP))
	eventually(t, "word of the suspended run", func() bool { return strings.Contains(s.get("/v1/questions").stdout, "may be suspended") })
	run := w.start("echo ready; touch one || true; touch two; ls")
	b, one := s.box("default"), s.question("touch one")
	s.post(b.at("answer"), `{"digest": %q, "allowed": true}`, one[:12]).exits(409)
	s.post(b.at("answer"), `{"digest": %q}`, one).exits(400)
	s.post(b.at("answer"), `{"digest": %q, "allowed": false}`, one).exits(200)
	two := s.question("touch two")
	s.post(b.at("answer"), `{"digest": %q, "allowed": true}`, one).exits(409)
	s.post(b.at("answer"), `{"digest": %q, "allowed": true, "scope": "run"}`, two).exits(200)
	run.wait().ok().prints("two\n")
	must(t, suspended.cmd.Process.Signal(syscall.SIGCONT))
	suspended.finish().ok()
}

func TestServeTriagesTheAuditThatWasShown(t *testing.T) {
	w := inWorld(t)
	w.write("a", "one\n")
	w.box("true").ok()
	s := w.webServer()
	project := "/v1/projects/" + filepath.Dir(s.box("default").ID)
	s.get(project + "/audit").exits(200).prints(`{"audit":0,"findings":[]}` + "\n")
	w.webAudit(webClaim("of the first", "a", 1, "one"))
	dir := w.webAudit(webClaim("of the second \u202e", "a", 1, "one"))
	s.get(project+"/audit").exits(200).shows(`"audit":2`, `second \u202e`, `"verbs":["accept","reject","defer"]`)
	s.post(project+"/triage", `{"audit": 1, "id": "F-0001", "verb": "accept"}`).exits(409).shows("nothing was decided")
	s.post(project+"/triage", `{"audit": 2, "id": "F-0001", "verb": "close"}`).exits(400)
	s.post(project+"/triage", `{"audit": 2, "id": "F-0001", "verb": "defer", "note": "later"}`).exits(200)
	audit, err := ledger.Read(dir)
	must(t, err)
	if f := audit.Findings[0]; f.Status != ledger.Deferred || len(f.History) != 2 || f.History[1].Note != "later" {
		t.Fatalf("%+v", f)
	}
}

func TestServeKeepsAnAgentUntilItIsStopped(t *testing.T) {
	w := inWorld(t, "curl")
	m := w.webModel("",
		ownCalls(ownCall("ask_user", `{"question": "Which colour?"}`)),
		ownBash("echo green > colour"), ownStep{Text: "It is green."},
		ownBash("sleep 86401"), ownBash("sleep 86402"), ownBash("sleep 86403"))
	s := w.webServer()
	prompt := func(text string, resume bool) result {
		return s.post("/v1/agents", `{"project": %q, "prompt": %q, "continue": %t}`, w.project, text, resume)
	}
	ends := func(state, detail string) {
		t.Helper()
		eventually(t, "the agent's end", func() bool { return s.box("default").Agent.State != "working" })
		if got := s.box("default").Agent; got.State != state || !strings.Contains(got.Detail, detail) {
			t.Fatalf("the agent is %+v, want %s with %q", got, state, detail)
		}
	}
	s.post("/v1/agents", `{"project": "project", "prompt": "x"}`).exits(400).shows("absolute")
	s.post("/v1/agents", `{"project": %q, "prompt": "x"}`, w.home).exits(400).shows("home directory")
	s.post("/v1/agents", `{"project": %q, "prompt": "x", "box": "../x"}`, w.project).exits(400)
	prompt("go on", true).exits(200)
	ends("error", "conversation")

	prompt("--paint it", false).exits(200)
	ends("question", "Which colour?")
	prompt("green", true).exits(200)
	ends("done", "")
	m.saw(m.last(), "--paint it", "green")
	b := s.box("default")
	s.get(b.at("log?type=reply&text=GREEN")).exits(200).shows(`"text":"It is green."`)
	s.get(b.at("diff")).exits(200).shows("+green")

	prompt("wait", true).exits(200)
	w.ownAwaits(m, 4, "86401")
	prompt("again", true).exits(409).shows("at work")
	s.send(http.MethodDelete, b.at("agent"), "").exits(200).shows("interrupted")

	prompt("wait", true).exits(200)
	w.ownAwaits(m, 5, "86402")
	w.cordon("serve", "--stop").ok()
	if stops := ownRecords[journal.Stop](w); len(stops) != 4 || stops[3].Reason != "interrupted" {
		t.Fatalf("%+v", stops)
	}

	// A killed server takes its agents along, and the next one can start.
	front := w.command("cordon", "serve", "--listen", "none")
	must(t, front.Start())
	t.Cleanup(func() { _, _ = front.Process.Kill(), front.Wait() })
	w.write(w.root+"/prompt.json", fmt.Sprintf(`{"project": %q, "prompt": "wait"}`, w.project))
	eventually(t, "the server", func() bool {
		return w.host("curl -sf --unix-socket "+s.socket+" -H @"+s.header()+" -d @"+w.root+"/prompt.json http://cordon/v1/agents").code == 0
	})
	w.ownAwaits(m, 6, "86403")
	must(t, front.Process.Signal(syscall.SIGKILL))
	_ = front.Wait()
	s = w.webServer()
	eventually(t, "the box's end", func() bool { return strings.Contains(w.cordon("ls").stdout, "idle") })
	s.get(b.at("log?limit=1000")).exits(200).omits(ownKey)
	w.cordon("verify").ok()
}
