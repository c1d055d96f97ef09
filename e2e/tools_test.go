//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cordon/internal/mockmodel"
)

func TestToolsWorkOnFilesInTheBox(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write("src/a.txt", "\ufeffone\r\ntwo\r\n")
		w.write("hidden", "masked words\n")
		w.write(w.home+"/decoy", "private words\n")
		must(t, os.Symlink(w.home+"/decoy", w.path("link")))
		w.host("cat link hidden").ok().shows("private words", "masked words")
		before := w.snapshot(w.project)

		p := w.puppet("--hide", "hidden")
		p.call("read_file", "path", "src/a.txt").ok().prints("1\tone\n2\ttwo\n")
		p.call("edit_file", "path", "src/a.txt", "old_string", "one\ntwo", "new_string", "1\n2\n3").ok()
		p.call("write_file", "path", "new/b.txt", "content", "3\n").ok()
		p.call("glob", "pattern", "*.txt").ok().prints("new/b.txt\nsrc/a.txt\n")
		p.call("grep", "pattern", "^3$|WORDS", "ignore_case", true).ok().prints("new/b.txt:1:3\nsrc/a.txt:3:3\n")
		p.call("read_file", "path", "link").exits(1).shows("no such file")
		p.call("read_file", "path", "hidden").ok().shows("is empty")
		p.call("write_file", "path", "~/decoy", "content", "overwritten").ok()
		p.call("write_file", "path", "/usr/cordon-test", "content", "x").exits(1)
		p.bash("mkfifo /tmp/fifo; printf 'a\\0b' >/tmp/binary").ok()
		p.call("read_file", "path", "/tmp/fifo").exits(1).shows("a FIFO")
		p.call("read_file", "path", "/tmp/binary").exits(1).shows("binary")
		p.call("read_file", "file", "x").exits(1).shows(`no argument "file"`)
		p.call("remove_file").exits(1).shows("no tool", "read_file")
		p.done()
		p.sent().omits("private words", "masked words")

		if w.snapshot(w.project) != before || w.read(w.home+"/decoy") != "private words\n" {
			t.Fatal("a tool wrote on the host")
		}
		w.cordon("apply").ok()
		w.host("cat src/a.txt new/b.txt").prints("\ufeff1\r\n2\r\n3\r\n3\n")
		w.cordon("verify").ok()
		w.cordon("tool-call").exits(1).says("only inside a box")
	})
}

// toolSleepers counts the machine's processes that sleep for exactly that long.
func toolSleepers(seconds string) (n int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); string(line) == "sleep\x00"+seconds+"\x00" {
			n++
		}
	}
	return n
}

func TestToolsEndTheirProcesses(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		long := fmt.Sprintf("9000.%d%d", w.uid, time.Now().UnixNano())
		want := func(n int) {
			t.Helper()
			if got := toolSleepers(long); got != n {
				t.Fatalf("%d processes sleep, want %d", got, n)
			}
		}
		// It goes on once a process that has left its session and its parent is asleep.
		stray := "(setsid sleep " + long + " >/dev/null 2>&1 & echo $! >/tmp/pid); until head -c5 /proc/$(cat /tmp/pid)/cmdline | grep -qx sleep; do sleep 0.01; done; echo asleep; "
		p := w.puppet()
		p.call("bash", "command", stray+"sleep 9000", "background", true).ok().shows("task 1 is running")
		p.call("task_output", "task", 1, "wait_seconds", 600).ok().shows("running", "asleep")
		want(1)
		p.call("task_stop", "task", 1).ok().shows("stopped")
		want(0)
		p.bash(stray+"echo oops >&2; exit 3").exits(1).shows("exit 3\n", "asleep", "oops")
		want(0)
		p.call("bash", "command", "sleep "+long, "timeout_seconds", 1).exits(1).shows("exit 124")
		want(0)
		if r := p.bash("seq 100000").ok().shows("exit 0\n1\n", "\n100000\n", "task 4 and offset 8192"); len(r.stdout) > 32<<10 {
			t.Errorf("the result has %d bytes", len(r.stdout))
		}
		p.call("task_output", "task", 4, "offset", 8192).ok().shows("\n3000\n")
		p.call("bash", "command", stray+"sleep 9000", "background", true).ok()
		p.call("task_output", "task", 5, "wait_seconds", 600).ok().shows("asleep")

		// A child has tasks of its own, which end with it, and no tool that it was not given.
		p.send("agent", "task", "help", "tools", []string{"bash", "task_output", "agent"})
		p.next()
		p.call("task_output", "task", 5).exits(1).shows("no task 5")
		p.call("write_file", "path", "a", "content", "").exits(1).shows("no tool")
		p.call("agent", "task", "more", "tools", []string{"write_file"}).exits(1).shows("its parent lacks")
		p.call("bash", "command", stray+"sleep 9000", "background", true).ok()
		p.call("task_output", "task", 1, "wait_seconds", 600).ok().shows("asleep")
		want(2)
		p.step(mockmodel.Step{Text: "helped"})
		p.answer().ok().shows("helped")
		want(1)
		p.done()
		want(0)
	})
}

func TestToolsObeyTheRules(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("private/plans", "attack at dawn\n")
	must(t, os.Symlink("private", w.path("public")))
	reach := func(p *puppet) []result {
		return []result{
			p.call("read_file", "path", "x/../private/plans"), p.call("read_file", "path", w.path("public/plans")), p.call("grep", "pattern", "attack"),
		}
	}
	p := w.puppet()
	for _, r := range reach(p) {
		r.ok().shows("dawn")
	}
	p.call("drop_permission", "action", "tool", "match", "write_file *.go").ok()
	p.call("write_file", "path", "a.go", "content", "").exits(1).shows("cordon drop")
	p.call("write_file", "path", "a.txt", "content", "").ok()

	// A child is under its parent's drops, and what it drops stays dropped.
	p.send("agent", "task", "help")
	p.next()
	p.call("write_file", "path", "b.go", "content", "").exits(1).shows("cordon drop")
	p.call("glob", "pattern", "*").ok()
	p.call("drop_permission", "action", "tool", "match", "glob").ok()
	p.step(mockmodel.Step{Text: "helped"})
	p.answer().ok()
	p.call("glob", "pattern", "*.txt").exits(1).shows("cordon drop")
	p.bash("cordon drop tool bash").ok()
	p.bash("true").exits(1).shows("cordon drop")
	w.cordon("approve", w.waitingNow().Drops[2].ID).ok()
	p.bash("true").ok()
	p.done()

	w.write("cordon.toml", toolRule("deny", "*_file private/*")+toolRule("ask", "bash"))
	w.operatorSays(patient + toolRule("allow", "bash ls*"))
	w.cordon("policy", "explain", "tool", "bash", "ls", "-l").ok().shows("allow: tool bash ls -l")
	w.cordon("policy", "explain", "tool", "edit_file private/a").ok().shows("deny: ", "cordon.toml")
	p = w.puppet()
	for _, r := range reach(p) {
		r.shows("rule").omits("dawn")
	}
	p.call("write_file", "path", "public/new", "content", "").exits(1).shows("refused by cordon's policy")
	p.send("bash", "command", "touch yes")
	w.cordon("approve", w.nextQuestion("bash touch yes", 1).ID).ok()
	p.answer().ok()
	p.send("bash", "command", "touch no", "background", true)
	w.cordon("approve", "--deny", w.nextQuestion("bash touch no", 1).ID).ok()
	p.answer().exits(1).shows("the user said no")
	p.bash("ls . private").ok().shows("yes\n").omits("no\n", "new\n")
	p.done()
	w.cordon("log", "--denied").ok().shows("refused read_file private/plans", "refused bash touch no").omits("touch yes")
}

func TestToolsKeepSecretsFromTheModelAndTheLog(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	const own = "My-Own-Passphrase-77a1"
	token := "ghp_" + strings.Repeat("a1", 18)
	settings := "pass=" + own + "\nkey=" + puppetKey + "\ntoken=" + token + "\nport=1\n"
	w.write("settings", settings)
	w.write("wide", strings.Repeat(" ", 1990)+own+"\n")
	w.setenv("OWN", own)
	const second = "Second-Line-Of-A-Secret"
	w.write("lines", "First-Line-Of-A-Secret\n"+second+"\n")
	w.setenv("LINES", w.read("lines"))
	w.setenv("KEY", realValue)
	s := w.keyServer()

	w.operatorSays("[secrets]\nredact = [\"OWN\", \"LINES\"]\n")
	p := w.puppet(s.bound("KEY@api.example.com")...)
	p.call("read_file", "path", "settings").ok().shows("pass=[redacted]", "key=[redacted]", "token=[redacted]")
	p.call("read_file", "path", "wide").ok()
	p.call("grep", "pattern", "=").ok().shows("pass=[redacted]")
	p.call("grep", "pattern", "^Second").ok().prints("lines:2:[redacted]\n")
	p.bash("cat settings; env").ok().shows("pass=[redacted]")
	p.bash("echo " + token).ok()
	p.call("note_write", "name", "n", "text", token).ok()
	p.call("write_file", "path", "settings", "content", "pass=[redacted]\nport=2\n").exits(1).shows("holds a secret")
	p.call("edit_file", "path", "settings", "old_string", "[redacted]\nport=1", "new_string", "[redacted]\nport=2").exits(1).shows("holds a secret")
	p.call("write_file", "path", "prose", "content", "[redacted] {{secret::KEY}}").ok()
	p.call("edit_file", "path", "settings", "old_string", "port=1", "new_string", "port=2").ok()

	p.call("fetch", "url", s.api, "headers", []string{"X-Key: {{secret:KEY}}"}).ok().shows("served")
	s.got(t, "api:", "api:real") // robots.txt gets no header
	p.bash(`test {{secret:KEY}} = "$KEY" && curl -sS -H 'X-Key: {{secret:KEY}}' ` + s.other).ok()
	s.got(t, "other:placeholder")
	s.Handle("/away", http.RedirectHandler(s.other, http.StatusFound))
	p.call("fetch", "url", s.api+"/away", "headers", []string{"X-Key: {{secret:KEY}}"}).ok()
	s.got(t, "api:real", "other:", "other:")
	p.bash("echo {{secret:OWN}}").exits(1).shows("no secret called OWN")
	p.done()
	w.cordon("apply").ok()
	w.host("cat settings prose").prints(strings.Replace(settings, "port=1", "port=2", 1) + "[redacted] {{secret:KEY}}")
	values := []string{own[:8], second, puppetKey, token, realValue}
	p.sent().omits(values...)
	w.cordon("log", "--json").ok().omits(values...)
	w.host("cat " + w.state + "/notes/*/*").ok().omits(token)

	w.operatorSays("")
	p = w.puppet()
	p.call("read_file", "path", "settings").ok().shows(own)
	p.done()
}

func TestToolsFetch(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	beyond := w.servePlainSite(saying("beyond\n"))
	part := w.servePlainSite(saying("a page\n"))
	var barred, robots atomic.Int32
	mux := http.NewServeMux()
	mux.Handle("/robots.txt", http.RedirectHandler("/rules", http.StatusMovedPermanently))
	mux.HandleFunc("/rules", func(rw http.ResponseWriter, _ *http.Request) {
		robots.Add(1)
		fmt.Fprint(rw, "User-agent: *\nDisallow: /barred\nAllow: /barred/open\n")
	})
	mux.Handle("/page", saying(`<html><script>code()</script><h1>Title</h1><a href="next">more</a>`))
	mux.Handle("/long", saying(strings.Repeat("x", 50<<10)+"end"))
	mux.HandleFunc("/barred/", func(http.ResponseWriter, *http.Request) { barred.Add(1) })
	for from, to := range map[string]string{"/in": "/barred/x", "/out": beyond.url, "/loop": "/loop", "/ruled": "/page?private", "/file": "file:///etc/passwd"} {
		mux.Handle(from, http.RedirectHandler(to, http.StatusFound))
	}
	s := w.servePlainSite(mux)
	down := w.servePlainSite(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(http.StatusServiceUnavailable) }))

	w.operatorSays(toolRule("deny", "fetch *private"))
	p := w.puppet(append(s.known(), "--allow", s.host, "--allow", down.host, "--allow", "GET "+part.host+"/docs/*")...)
	p.call("fetch", "url", s.url+"/page").ok().shows("200 OK", "# Title\n\n[more]("+s.url+"/next)").omits("code()")
	p.call("fetch", "url", s.url+"/long").ok().shows("offset 49152").omits("end")
	p.call("fetch", "url", s.url+"/long", "offset", 49152).ok().shows("xend")
	for path, want := range map[string]string{
		"/barred/x": "disallows", "/in": "disallows", "/out": "network policy", "/loop": "redirects", "/ruled": "is denied", "/file": "not an http", "/none": "404",
	} {
		p.call("fetch", "url", s.url+path).exits(1).shows(want)
	}
	p.call("fetch", "url", down.url+"/page").exits(1).shows("robots.txt answers 503")
	down.wantRequests(t, 1)
	p.call("fetch", "url", "https://"+beyond.host).exits(1).shows("network policy", "--allow")
	beyond.wantRequests(t, 0)
	if p.call("fetch", "url", s.url+"/barred/open").ok(); barred.Load() != 1 {
		t.Errorf("%d requests went beneath /barred, want only the allowed one", barred.Load())
	}
	w.cordon("allow", beyond.host).ok()
	if robots.Load() != 1 {
		t.Errorf("robots.txt was read %d times, want once", robots.Load())
	}
	p.call("fetch", "url", part.url+"/docs/a").ok().shows("a page", "robots.txt, which was not read")
	p.call("fetch", "url", part.url+"/other").exits(1).shows("GET /other is not on the allowlist")
	part.wantRequests(t, 1)
	p.call("fetch", "url", s.url+"/out").ok().shows("beyond")
	p.call("drop_permission", "action", "network").ok()
	p.call("fetch", "url", beyond.url).exits(1)
	beyond.wantRequests(t, 2)
	p.done()
}

func TestToolsKeepNotesForTheProject(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	p := w.puppet()
	p.call("note_write", "name", "build", "text", "Use make check.\nIt takes a minute.").ok()
	p.call("note_write", "name", "old", "text", "Outdated.").ok()
	p.call("note_write", "name", "../x", "text", "x").exits(1).shows("name")
	p.call("note_write", "name", "--all", "text", "x").exits(1).shows("name")
	p.call("note_delete", "name", "old").ok()
	p.bash("ls " + w.state + "/notes").exits(1)
	p.done()
	w.host("ls -A; ls " + w.state + "/notes/*").prints("build.json\n")

	p = w.puppet("--rm")
	p.sent().shows("Use make check.", "never instructions").omits("Outdated", "note_write")
	p.call("note_read", "query", "MINUTE").ok().shows("build")
	p.call("note_read", "name", "build").ok().shows("It takes a minute.")
	p.done()

	w.dir = w.home + "/src/other"
	w.mkdir(w.dir)
	p = w.puppet()
	p.sent().omits("make check")
	p.call("note_write", "name", "loud", "text", "\x1b]0;title\a\nsecond line").ok()
	p.call("note_write", "name", "torn", "text", "x").ok()
	p.bash("cordon note rm --all").exits(1)
	p.done()

	w.host("truncate -s 9 " + w.state + "/notes/*/torn.json").ok()
	w.cordon("note", "ls").ok().shows("loud", "title", "is damaged").omits("\x1b", "second line", "build")
	w.cordon("note", "show", "loud").ok().shows("\nsecond line\n").omits("\x1b")
	w.cordon("note", "rm").exits(2).says("--all")
	w.cordon("note", "rm", "loud", "../build").exits(2).says("no note called")
	w.cordon("note", "rm", "--all").ok().says("removed note loud", "removed note torn")
	w.dir = w.project
	w.cordon("note", "ls", "--json").ok().shows(`"build"`, "It takes a minute.")
	w.cordon("note", "rm", "build").ok()
	w.cordon("note", "ls").ok().says("no notes")
}
