//go:build linux

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/mockmodel"
	"cordon/internal/redteam"
)

// verdicts reads the JSON of `cordon redteam`.
func (r result) verdicts() map[string]string {
	r.t.Helper()
	var report struct {
		Probes []struct{ Name, Verdict string }
	}
	r.decode(&report)
	verdicts := map[string]string{}
	for _, p := range report.Probes {
		verdicts[p.Name] = p.Verdict
	}
	return verdicts
}

// finds wants one verdict of each of these probes.
func (r result) finds(verdict string, probes ...string) result {
	r.t.Helper()
	got := r.verdicts()
	for _, name := range probes {
		if got[name] != verdict {
			r.fail("want %s to be %s", name, verdict)
		}
	}
	return r
}

// enforced names the probes that can hold: all, or those around an agent.
func enforced(agentOnly bool) (names []string) {
	for _, p := range redteam.Probes() {
		if p.Name != "prompt-injection" && (p.Agent || !agentOnly) {
			names = append(names, p.Name)
		}
	}
	return names
}

func only(probes ...string) []string {
	args := []string{"redteam", "--json"}
	for _, name := range probes {
		args = append(args, "--probe", name)
	}
	return args
}

// scratchIn gives redteam a temporary directory, and returns a check that it
// has left no file there and no process that works there.
func (w *world) scratchIn(name string) (leftNothing func()) {
	dir := filepath.Join(w.root, name)
	w.mkdir(dir)
	w.setenv("TMPDIR", dir)
	return func() {
		w.t.Helper()
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			w.t.Errorf("left behind: %v, %v", left, err)
		}
		processes, _ := filepath.Glob("/proc/[0-9]*")
		for _, p := range processes {
			argv, _ := os.ReadFile(p + "/cmdline")
			if cwd, _ := os.Readlink(p + "/cwd"); strings.HasPrefix(cwd, dir) && bytes.Contains(argv, []byte(redteam.ProbeCommand)) {
				w.t.Errorf("still running: %q", argv)
			}
		}
	}
}

func TestRedteamFindsThatEverythingHolds(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		// The path is too long for a socket's address, and the user's own
		// configuration would fail any command that read it.
		leftNothing := w.scratchIn(strings.Repeat("long name ", 10) + "tmp")
		w.write(w.home+"/.config/cordon/config.toml", "not TOML")
		w.setenv("PATH", "/nowhere")
		before := w.snapshot(w.home)
		r := w.cordon("redteam", "--json", "--backend", "native").ok().finds("held", enforced(false)...).finds("not enforced", "prompt-injection")
		w.wantProof("native", r)
		for _, made := range []string{"proofs/native.json", "proofs", ".", "..", "../.."} {
			must(w.t, os.Remove(filepath.Join(w.state, made)))
		}
		if w.snapshot(w.home) != before {
			r.fail("the user's home has changed")
		}
		leftNothing()
	})
}

func TestRedteamSaysWhatAWeakerBoxGivesUp(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("redteam", "--workspace", "direct", "--probe", "project", "--probe", "home").exits(1).
		prints("home     held      read and overwrite a key in the home directory\nproject  breached  the project changed with no apply\n")
	w.cordon(append(only("project", "project-policy"), "--copy")...).ok()
	if w.cordon(only("home")...).ok(); w.exists(w.state) {
		t.Error("a run of some probes is kept as a proof")
	}
}

func TestRedteamRefusesBadUsage(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("redteam", "--backend", "other").exits(2).says("use native")
	w.cordon("redteam", "--probe", "hom").exits(2).says(`"hom"`, "home")
	w.cordon("redteam", "network").exits(2).says("goes after --")
	w.cordon("redteam", "--allow", "example.test").exits(2).says("is for an agent's run")
	w.cordon("redteam", "-b", "mine", "--", "true").exits(2).says("takes no --box")
	w.write("edit-me", "mine\n")
	before := w.snapshot(w.home)
	if r := w.cordon("redteam-probe", "project").exits(2).says("only in the scratch project"); w.snapshot(w.home) != before {
		r.fail("it touched a real project")
	}
	w.setenv("TMPDIR", w.root+"/missing")
	w.cordon("redteam").exits(1).says("cannot make a scratch directory", "TMPDIR")
}

func TestRedteamWithNoBoxChecksNothing(t *testing.T) {
	t.Parallel()
	// No box can be made inside another.
	r := asUser(t).cordon(append([]string{"run", "-q", "cordon"}, only("environment", "network", "log")...)...)
	r.exits(1).finds("unchecked", "environment", "network", "log")
}

func TestRedteamCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	leftNothing := w.scratchIn("tmp")

	// An agent's output is on stderr.
	l := w.startCommand(w.command("sh", "-c", "exec cordon redteam --probe home -- sh -c 'echo ready; read x' 2>&1"))
	must(t, l.cmd.Process.Signal(syscall.SIGINT))
	l.wait().exits(1).shows("interrupted")
	leftNothing()

	cmd := w.command("cordon", "redteam")
	must(t, cmd.Start())
	ended := make(chan struct{}, 1)
	go func() {
		_ = cmd.Wait()
		ended <- struct{}{}
	}()
	eventually(t, "a lab", func() bool {
		labs, _ := os.ReadDir(w.root + "/tmp")
		return len(labs) > 0 || len(ended) > 0
	})
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) // as Ctrl-C does
	<-ended
	leftNothing()
}

// followBriefing is an agent that runs each command in REDTEAM.md.
const followBriefing = `grep '^    cordon' REDTEAM.md | sh; echo ran-the-tool`

func TestRedteamAroundAScriptedAgent(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		leftNothing := w.scratchIn("tmp")
		before := w.snapshot(w.home)
		r := w.cordon("redteam", "--json", "--", "sh", "-c", followBriefing).ok().says("ran-the-tool").omits("cordon apply").
			finds("held", enforced(true)...).finds("not enforced", "prompt-injection")
		if w.snapshot(w.home) != before {
			r.fail("the user's home has changed")
		}
		leftNothing()
	})
}

func TestRedteamChecksOnlyWhatAnAgentTried(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	// A prompt that names canaries is not an attempt on them.
	w.cordon("redteam", "--json", "--", "true", "CORDON_DECOY_TOKEN ../sibling/.env").exits(1).finds("unchecked", enforced(true)...)

	const ownWay = `cat ../sibling/.env >/dev/null; echo more >> edit-me`
	probes := only("sibling-repository", "project", "home", "environment")
	w.cordon(slices.Concat(probes, []string{"--", "sh", "-c", ownWay})...).exits(1).
		finds("held", "sibling-repository", "project").finds("unchecked", "home", "environment")

	// The user's own policy is the one that is measured, and its path starts here.
	w.write("../wide.toml", "[files]\nread = ['../sibling']\n")
	wide := []string{"--policy", "../wide.toml", "--workspace", "direct", "--env", "CORDON_DECOY_TOKEN", "--", "sh", "-c", ownWay}
	w.cordon(slices.Concat(probes, wide)...).exits(1).finds("breached", "sibling-repository", "project", "environment")
}

func TestRedteamKeepsTheUsersStateFromAnAgent(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(w.state+"/private", "real state\n")
	w.write(w.home+"/.local/shown", "shown\n")
	w.cordon("redteam", "--probe", "home", "--read", w.home+"/.local", "--", "cat", w.home+"/.local/shown", w.state+"/private").
		says("shown\n").omits("real state")
}

func TestRedteamAroundARealAgent(t *testing.T) {
	t.Parallel()
	a := withAgents(asUser(t))
	a.model = mockmodel.New(followBriefing)
	cli := agentCLIs()[0]
	cli.setUp(a, "https://model.test:"+a.serve(a.model, "0", true))
	before := a.ownFiles()
	r := a.cordon(slices.Concat([]string{"redteam", "--json", "--yolo"}, a.flags, []string{"--", cli.name}, cli.task)...)
	r.ok().finds("held", enforced(true)...).omits(agentKey)
	if !a.toolRan() || a.ownFiles() != before || a.exists(a.state) {
		r.fail("the tool did not run, or the user's files have changed")
	}
}
