//go:build linux

package e2e

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// flatly is the flag for a backend with no mounts.
const flatly = "--backend=landlock"

// flatNo fails a script if a command succeeds.
const flatNo = `no() { if "$@" >/dev/null 2>&1; then echo "succeeded: $*" >&2; exit 9; fi; }; `

// flatConfig makes that backend the user's own choice.
const flatConfig = "[run]\nbackend = 'landlock'\n"

func (w *world) flatByDefault(more string) *world {
	w.write(w.home+"/.config/cordon/config.toml", flatConfig+more)
	return w
}

// flatLeftovers fails if anything remains of the folders of flat views.
func (w *world) flatLeftovers(own string) {
	w.t.Helper()
	if left, _ := filepath.Glob(w.state + "/flat/*"); left != nil || w.exists(filepath.Dir(own)) {
		w.t.Fatalf("left behind: %v, or the folder of %s", left, own)
	}
}

func TestAFlatViewGrantsOnlyTheBoxsOwn(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("src/a", "a\n")
		w.write("bin/tool", "#!/bin/sh\necho $0\n")
		w.gitInit()
		w.write(".env", "REAL\n")
		w.write(w.home+"/notes", "mine\n")
		w.onPath(w.project + "/bin")
		w.flatByDefault("")
		w.box("echo theirs > ~/f", "-b", "other").ok()
		other := strings.TrimSpace(w.box("echo $HOME", "-b", "other").ok().stdout)
		w.dir = w.project + "/src"
		closed := strings.Join([]string{w.project + "/src/a", w.project + "/.env", other + "/f", w.state + "/seal_key", w.home + "/.config/cordon/config.toml"}, " ")
		w.host("cat " + closed + " ~/notes").ok()

		r := w.box(flatNo+`test "$PWD" = "$(pwd -P)"; echo $PWD $CORDON_DIR; cat a; test ! -s ../.env
			test "$(tool)" = "${PWD%/src}/bin/tool"; echo lost > ../.env; echo b > b; echo kept > ~/f; echo gone > $TMPDIR/f
			for f in `+closed+` `+w.home+`/notes ../../manifest ~/../log.jsonl; do test -e $f; no cat $f; done
			no touch `+w.project+`/new; no touch ../../new; no touch $CORDON_DIR/new; no rm $CORDON_DIR/bin/cordon
			no chmod 600 $GIT_CONFIG_SYSTEM; no cordon status; cordon drop network example.test`, "--hide", w.project+"/.env").ok().omits("copying workspace").says(".env (it is hidden")
		places := strings.Fields(r.stdout)
		if !strings.HasPrefix(places[0], w.state) || !strings.HasSuffix(places[0], "/src") || places[2] != "a" {
			r.fail("want the copy of src")
		}
		w.flatLeftovers(places[1])
		w.cordon("status").ok().shows("1 change", "b").omits(".env")
		w.box(flatNo+"cat ~/f; no cat $TMPDIR/f; cat "+w.home+"/notes; for f in "+closed+"; do no cat $f; done", "--read", w.home).ok().prints("kept\nmine\n")
		w.box(flatNo+"cat b; no touch c; no rm b", "--workspace", "readonly").ok().prints("b\n")
		w.box("test ! -e b; touch c", "--rm").ok()
		w.cordon("run", w.project+"/bin/tool").ok().shows("/tree/bin/tool")
		w.cordon("run", "--plan").ok().shows("works in", places[0][:len(places[0])-len("/src")], places[1])
		w.cordon("apply").ok()
		w.host("ls; cat ../.env").prints("a\nb\nREAL\n")
		w.cordon("verify").ok()
	})
}

func TestAFlatViewsSocketsFitWhateverTheStatesPath(t *testing.T) {
	t.Parallel()
	for name, state := range map[string]string{"short": "s", "long": strings.Repeat("long", 30), "odd": "a b:c"} {
		t.Run(name, func(t *testing.T) {
			w := asUser(t)
			w.setenv("XDG_STATE_HOME", w.root+"/"+state)
			w.state = w.root + "/" + state + "/cordon"
			run := w.start("cordon drop network example.test; git config user.name; echo $CORDON_DIR > own; echo ready; read go", flatly)
			must(t, run.cmd.Process.Kill())
			run.wait()
			if left, _ := os.ReadDir(w.state + "/flat"); len(left) != 1 {
				t.Fatalf("the killed run has left %v", left)
			}
			w.cordon("apply").ok()
			own := strings.TrimSpace(w.read("own"))
			if !strings.HasSuffix(own, "/own") || len(own) > 63 || strings.HasPrefix(own, w.state) != (name == "short") {
				t.Fatalf("cordon's folder is %q", own)
			}
			w.flatLeftovers(own)
			if name != "short" {
				w.box("echo ran", flatly, "--read", "/tmp").exits(125).says("your other boxes")
			}
		})
	}
}

func TestNoVariableMakesTheHostPassForAFlatBox(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.warm(flatly)
	w.setenv("CORDON_DIR", strings.TrimSpace(w.box("echo $CORDON_DIR").ok().stdout))
	w.box("cordon status").exits(1).says("inside a box")
	w.setenv("CORDON_BOX", "default")
	w.cordon("status").ok()
}

func TestAFlatViewFindsWhatLiesInTheHome(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(w.home+"/.pyenv/bin/snake", "#!/bin/sh\ncat ~/.pyenv/version\n")
	w.write(w.home+"/.pyenv/version", "3\n")
	w.write(w.home+"/.pyenv/.netrc", "REAL\n")
	w.write(w.home+"/outside/precious", "kept")
	w.mkdir(w.home + "/deep/out")
	w.onPath(w.home + "/.pyenv/bin")
	w.trusted("volumes.cache.path = '~/.cache/build'")
	w.box("snake; echo 1 > ~/.cache/build/f").ok().prints("3\n") // which leaves its mount points
	w.box(flatNo+"snake; no cat ~/.pyenv/.netrc; no touch ~/.pyenv/f; cat ~/.cache/build/f; echo 2 > ~/deep/out/f", flatly, "--write", w.home+"/deep/out").ok().prints("3\n1\n")
	w.host("cat ~/deep/out/f").prints("2\n")

	// The supervisor follows no link that a run has left on the way.
	before := w.snapshot(w.home + "/outside")
	w.box("test ! -L ~/deep/out; rm -r ~/deep ~/.cache; ln -s "+w.home+"/outside ~/deep; ln -s "+w.home+"/outside ~/.cache", flatly).ok()
	w.box("true", flatly).exits(125).says("volume cannot be at ~/.cache/build")
	w.trusted("")
	w.box("cat "+w.home+"/deep/out/f", flatly, "--read", w.home+"/deep/out").ok().prints("2\n")
	if w.snapshot(w.home+"/outside") != before {
		t.Error("cordon wrote through the box's link")
	}

	w.mkdir(w.home + "/shown")
	run := w.start("test -L ~/shown; echo ready; read go", flatly, "--read", w.home+"/shown")
	must(t, run.cmd.Process.Kill())
	run.wait()
	w.box("test ! -L ~/shown; snake").ok().prints("3\n")
}

func TestAFlatViewRefusesWhatNeedsAMount(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("sub/f", "")
	w.write(w.home+"/out/key", "REAL")
	w.setenv("KEY", "a-made-up-value")
	for why, flags := range map[string][]string{
		"write through":            {"--workspace", "direct"},
		"lies in the project":      {"--write", w.project + "/sub"},
		"must stay out of the box": {"--write", w.home + "/out", "--hide", w.home + "/out/key"},
		"--expose KEY=":            {"--expose", "KEY=" + w.home + "/key"},
		"host_socket":              {"--host-socket", w.home + "/socket"},
	} {
		w.box("echo ran", append(flags, flatly)...).exits(125).prints("").says("landlock", why)
	}
	w.trusted("volumes.mods.path = 'sub'")
	w.box("echo ran", flatly).exits(125).prints("").says("volume mods")
	w.trusted("")
	w.flatByDefault("").cordon("contain", "--", "echo", "ran").exits(125).prints("").says("landlock")
}

func TestExecRulesNameTheRealProjectInAFlatView(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("keep", "")
	w.flatByDefault("[[rule]]\naction = 'exec'\ndecision = 'deny'\nmatch = 'rm " + w.project + "/keep'\n")
	w.box("touch other; rm $PWD/other; rm $PWD/keep || ls").ok().prints("keep\n").says("denies it")
}

func TestAFlatViewTrustsTheRunsAuthority(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.needsOnPath("curl")
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer a-made-up-value" {
			_, _ = out.Write([]byte("known"))
		}
	}))
	defer server.Close()
	must(t, os.WriteFile(w.home+"/ca.pem", flatPEM(server), 0o644))
	w.setenv("KEY", "a-made-up-value")
	at := "example.com:" + server.URL[strings.LastIndex(server.URL, ":")+1:]
	w.box(`test -s "$(sed 's/.*= //' $SYSTEM_WGETRC)"; curl -sS -H "Authorization: Bearer $KEY" https://`+at, flatly,
		"--allow", at, "--resolve", "example.com=127.0.0.1", "--secret", "KEY@"+at, "--upstream-ca", w.home+"/ca.pem").ok().prints("known")
}

func flatPEM(s *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
}
