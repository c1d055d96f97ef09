//go:build linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"cordon/internal/text"
)

func policyRule(decision, action, match string) string {
	return fmt.Sprintf("[[rule]]\naction = %q\nmatch = %q\ndecision = %q\n", action, match, decision)
}

func (w *world) operatorSays(content string) string {
	path := w.home + "/.config/cordon/config.toml"
	w.write(path, content)
	return path
}

const reachSite = `curl -sf "$URL" || echo refused`

func TestAProjectWidensOnlyWhileItsContentIsTrusted(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.needsOnPath("curl")
		s := w.servePlainSite(saying("served\n"))
		w.setenv("HOST_KEY", "real-value-1")
		w.setenv("TOKEN", "real-value-2")
		w.write(".env", "hidden\n")
		file := fmt.Sprintf("[network]\nallow = [%q]\n[run]\nenv = ['HOST_KEY']\n[secrets]\nbind = ['TOKEN@site.test']\n[files]\nhide = ['.env']\n", s.host)
		w.write("cordon.toml", file)
		const probe = reachSite + `; echo "${HOST_KEY:-no key} ${TOKEN:+bound}"; cat .env`
		heldBack := func() {
			t.Helper()
			before := s.requests.Load()
			r := w.box(probe, s.known("-q")...).ok().prints("refused\nno key \n").says("held back", "network.allow", "run.env", "secrets.bind", "cordon trust")
			if strings.Count(r.stderr, "\n") != 1 || s.requests.Load() != before {
				r.fail("want one line, and no request")
			}
		}
		heldBack()
		w.cordon("trust").exits(3).shows("widens", "line 2", s.host, "HOST_KEY", "tightens", ".env").says("--yes")
		w.box("cordon trust --yes", "-q").exits(1).says("inside a box")
		heldBack()

		w.cordon("trust", "--yes").ok().shows(s.host)
		w.box(probe, s.known()...).ok().prints("served\nreal-value-1 bound\n").omits("held back")
		w.write("../twin/cordon.toml", file)
		w.host("cd ../twin; cordon trust").exits(3)

		w.write("cordon.toml", file+"# changed\n")
		heldBack()
		var report struct {
			Trusted bool
			Digest  string
			Widens  []struct{ Key, Value string }
		}
		w.cordon("trust", "--yes", "--json").ok().decode(&report)
		if sum := strings.Fields(w.host("sha256sum cordon.toml").ok().stdout)[0]; !report.Trusted || report.Digest != "sha256:"+sum || len(report.Widens) != 3 {
			t.Errorf("%+v", report)
		}
		w.cordon("trust").ok()
		w.cordon("trust", "--revoke").ok()
		heldBack()
	})
}

func TestTrustAsksAtATerminalAndShowsOnlyText(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("trust", "--yes").exits(1).says("there is no cordon.toml")
	w.write("cordon.toml", `run.env = ["A=\u001b[2K\r\u202e"]`+"\n"+`harness.x.args = ["\u001b]0;"]`)
	for _, args := range [][]string{{"trust"}, {"trust", "--json"}, {"policy", "explain"}} {
		w.cordon(args...).shows("[2K", "]0;").omits("\x1b", "\r", "\u202e")
	}
	u := w.sitDown()
	u.types("cordon trust; echo status=$?\n").sees("[y/N]").types("\n").sees("status=1")
	u.types("cordon trust; echo status=$?\n").sees("[y/N]")
	w.write("cordon.toml", "run.env = ['SWAPPED']")
	u.types("y\n").sees("status=0")
	w.cordon("trust").exits(3)
	u.types("cordon trust; echo status=$?\n").sees("SWAPPED", "[y/N]").types("y\n").sees("status=0")
	w.cordon("trust").ok()
}

func TestNetworkRulesTakeEffectAtTheGateway(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.needsOnPath("curl")
	s := w.servePlainSite(saying("served\n"))
	w.operatorSays(policyRule("allow", "network", s.host))
	w.box(reachSite, s.known()...).ok().prints("served\n")
	w.write("cordon.toml", policyRule("deny", "network", "*.test"))
	w.box(reachSite, s.allowed()...).ok().prints("refused\n").omits("held back")
	if s.requests.Load() != 1 {
		t.Errorf("%d requests", s.requests.Load())
	}
}

func TestTheProjectsFileIsReadOnlyInTheBox(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		const file = "[limits]\ntimeout = '1h'\n"
		w.write("cordon.toml", file)
		w.write("other.toml", file)
		w.gitInit()
		tamper := func(name string) string {
			return "f=" + name + `; for try in 'echo >> $f' 'chmod 600 $f' 'echo > new && mv new $f' 'mv $f moved' 'rm $f || rm moved'
				do sh -c "f=$f; $try" 2>/dev/null && echo did; done; rm -f new`
		}
		for i, flags := range [][]string{{}, {"--copy"}, {"--write", "cordon.toml"}, {"--workspace", "direct"}} {
			flags = append(flags, "-b", fmt.Sprint("b", i))
			w.box(tamper("cordon.toml")+"; git status -s; git reset -q --hard; cat cordon.toml", flags...).ok().prints(file)
			w.box(tamper("other.toml"), flags...).ok().prints(strings.Repeat("did\n", 5))
		}
		w.host("git status -s cordon.toml").ok().prints("")
		w.box("cat cordon.toml", "--hide", "cordon.toml", "-b", "hidden").ok().prints("")
	})
}

func TestAProjectsFileThatABoxMakesHasNoSay(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.setenv("HOST_KEY", "real-value")
	for _, mode := range []string{"review", "direct"} {
		w.box("ls -A", "--workspace", mode).ok().prints("")
	}
	const plant, look = `echo "run.env = ['HOST_KEY']" > cordon.toml`, `echo "${HOST_KEY:-none}"`
	w.box(plant).ok()
	w.box(look).ok().prints("none\n")
	if w.cordon("apply").says("cordon.toml"); w.exists("cordon.toml") {
		t.Fatal("a plain apply took it")
	}
	w.box(plant, "-b", "through", "--workspace", "direct").ok()
	w.box(look, "-b", "through").ok().prints("none\n").says("held back")
}

func TestAProjectsFileTakesNothingFromTheReview(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("src/a", "before\n")
	w.operatorSays("files.hold = ['src/']")
	w.box("echo after > src/a").ok()
	w.write("cordon.toml", "files = {hide = ['src'], hold = ['!src/']}\nrun = {box = 'other', rm = true, quiet = true, workspace = 'direct'}")
	w.box("ls src; echo later > b").ok().prints("").says("held back", "cordon diff")
	w.cordon("diff").ok().shows("+after", "+later")
	if w.cordon("apply"); w.read("src/a") != "before\n" || w.read("b") != "later\n" {
		t.Error("the project released a held path")
	}
}

func TestAProjectsFileThatCannotBeReadStopsTheRun(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(w.home+"/private", "private_words = 1\n")
	for script, want := range map[string]string{
		"ln -s ~/private cordon.toml":                        "not a regular file",
		"ln -s nowhere cordon.toml":                          "not a regular file",
		"mkfifo cordon.toml":                                 "not a regular file",
		"mkdir cordon.toml":                                  "not a regular file",
		"truncate -s 10G cordon.toml":                        "1 MB",
		"touch cordon.toml; chmod 0 cordon.toml":             "permission denied",
		`printf '[network]\ndney = []' > cordon.toml`:        "cordon.toml:2",
		`printf '[seal]\nkey = "k"' > cordon.toml`:           "cordon.toml:2: seal.key cannot be set by a project",
		`printf 'approvals.notify = ["true"]' > cordon.toml`: "approvals.notify cannot be set by a project",
	} {
		w.host("rm -rf cordon.toml; " + script).ok()
		w.box("echo ran").exits(125).prints("").says(want).omits("private_words")
		w.cordon("trust", "--yes").exits(2).says(want)
		w.cordon("trust", "--revoke").ok()
	}
}

func TestTheMachinesFileCapsAllOthers(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.needsOnPath("curl")
		s, other := w.servePlainSite(saying("served\n")), w.servePlainSite(saying("served\n"))
		w.setenv("HOST_KEY", "real-value")
		w.write(w.root+"/machine.toml", fmt.Sprintf("[network]\nallow = [%q]\nresolve = ['site.test=127.0.0.1']\n[run]\nenv = ['URL']\nworkspace = 'review'\n", s.host))
		w.write("cordon.toml", "run.env = ['HOST_KEY']")
		w.cordon("trust", "--yes").ok()
		// Only the namespace's own /etc is written to.
		capped := func(script string) result {
			return w.rearranged(w.scratchEtc()+" && mkdir -p -m 755 /etc/cordon && install -m 644 "+w.root+"/machine.toml /etc/cordon/config.toml || exit", script)
		}
		probe := reachSite + "; curl -sf " + other.url + ` || echo refused; echo "${HOST_KEY:-none}"; touch written; cat /etc/cordon/* 2>/dev/null || true`
		run := "cordon " + text.Shell(runArgs(probe, s.known("--allow", "*.test:*", "--workspace", "direct", "--policy", "/dev/null"))...)

		capped("XDG_CONFIG_DIRS=/none XDG_CONFIG_HOME=/none "+run).ok().prints("served\nrefused\nnone\n").says("/etc/cordon/config.toml caps", "run.workspace")
		if other.requests.Load() != 0 || w.exists("written") {
			t.Fatal("the cap did not hold")
		}
		capped("cordon policy explain --allow a.test; cordon policy explain --allow a.test network a.test").ok().
			shows("--allow (capped)", "/etc/cordon/config.toml:2 (ceiling)", "deny: network a.test:443")
		w.write(w.root+"/machine.toml", "[network\n")
		capped("cordon run -- echo ran").exits(125).prints("").says("/etc/cordon/config.toml:1")

		w.cordon("rm", "--force", "default").ok()
		if w.host(run).ok().prints("served\nserved\nreal-value\n"); !w.exists("written") {
			t.Fatal("the control wrote nothing")
		}
	})
}

func TestPolicyExplain(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	own := w.operatorSays("run.env = ['K=hush']\n" + policyRule("deny", "exec", "rm -rf*") + policyRule("ask", "secret", "K@*.test"))
	w.write("cordon.toml", "network.allow = ['b.test']\n"+policyRule("deny", "apply", "sub/ops/"))
	project := w.path("cordon.toml")
	w.cordon("policy", "explain", "--allow", "a.test").ok().shows("built-in", "--allow", own+":2", project+":1 (held back)").omits("hush", "kubernetes.")
	w.cordon("policy", "explain", "--backend", "vm").ok().shows("vm.acceleration")

	type line struct{ Key, Value, Source, State string }
	var all, plan struct {
		Digest string `json:"policy_digest"`
		Lines  []line
	}
	w.cordon("policy", "explain", "--json", "--timeout", "5").ok().decode(&all)
	w.cordon("run", "--plan", "--json", "--timeout", "5").ok().decode(&plan)
	if all.Digest != plan.Digest || !slices.Contains(all.Lines, line{"limits.timeout", "5s", "--timeout", "in force"}) ||
		!slices.Contains(all.Lines, line{"rule", "ask exec git push*", "built-in", "in force"}) {
		t.Errorf("%+v", all)
	}

	w.write("sub/file", "")
	w.gitInit()
	w.dir = w.path("sub")
	for args, want := range map[string][2]string{
		"exec git -C dir push --json":      {"ask", "built-in"},
		"exec -- /bin/rm -rf x":            {"deny", own + ":2"},
		"exec make":                        {"allow", "built-in"},
		"network A.test --allow a.test":    {"allow", "--allow"},
		"--allow a.test network a.test:22": {"deny", "built-in"},
		"--allow * network 10.0.0.1":       {"deny", "--allow"},
		"--unlisted ask network b.test":    {"ask", "--unlisted"},
		"secret K@a.test":                  {"ask", own + ":6"},
		"apply ops/run":                    {"deny", project + ":2"},
		"apply " + w.project + "/ops/run":  {"allow", "built-in"},
	} {
		var got struct{ Decision, Source string }
		w.cordon(strings.Fields("policy explain --json " + args)...).ok().decode(&got)
		if got.Decision != want[0] || got.Source != want[1] {
			t.Errorf("%s: %+v", args, got)
		}
	}
	w.cordon("policy", "explain", "exec", "git push").ok().prints("ask: exec git push: matches 'git push*' (built-in)\n")
	for _, args := range []string{"push", "exec", "network a/b", "network a b", "secret K", "apply ../../x", "network a.test --nonsense"} {
		w.cordon(strings.Fields("policy explain " + args)...).exits(2).prints("")
	}
	if _, err := os.Stat(w.state + "/trust"); err == nil {
		t.Error("explaining recorded trust")
	}
}
