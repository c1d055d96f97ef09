//go:build linux

package e2e

import (
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestPairingIsOnceAndCanBeUndone(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.far("true").exits(125).says("no worker is paired", "cordon worker invite")
		f := w.newWorker("127.0.0.1:0", nil, nil)
		code := f.invite("Laptop")
		f.cordon("worker", "ls").ok().shows("invitation", "laptop").omits(code)
		w.cordon("worker", "pair", f.address, code[:len(code)-1]).exits(2).says("mistyped").omits(code[:20])
		w.cordon("worker", "pair", "nowhere", code).exits(2).says("not a worker's address")
		w.host(fmt.Sprintf(`printf '\357\273\277%s\r\n' | cordon worker pair --name Far %s`, strings.ToUpper(code), f.address)).ok()
		w.far("echo ran").ok().prints("ran\n")
		w.cordon("doctor", "--json").shows("worker far at " + f.address)
		for _, key := range []string{w.state + "/remote/key", f.state + "/worker/key"} {
			if info, err := os.Stat(key); err != nil || info.Mode() != 0o600 {
				t.Errorf("%s: %v, %v", key, info, err)
			}
		}

		other := newWorld(t, w.uid, w.gid)
		other.cordon("worker", "pair", f.address, code).exits(1).says("has been used")
		cancelled := f.invite("guest")
		f.cordon("worker", "revoke", "guest").ok()
		other.cordon("worker", "pair", f.address, cancelled).exits(1).says("revoked")
		other.cordon("worker", "ls").ok().says("nothing is paired")

		run := w.start("echo kept >file; echo ready; read x", "--backend", "remote")
		f.cordon("worker", "revoke", "LAPTOP").ok()
		run.wait().exits(125).says("revoked")
		f.awaitIdle()
		w.far("echo ran", "-b", "second").exits(125).prints("").says("not paired, or has been revoked")
		f.pair(w, f.address) // the same key finds its work again
		w.cordon("diff").ok().shows("+kept")

		w.cordon("worker", "pair", "--name", "twin", f.address, f.invite()).ok()
		w.far("true").exits(125).says("none is chosen", "far, twin")
		w.far("echo ran", "--worker", "twin", "--rm").ok().prints("ran\n")
		w.box("echo ran", "--worker", "twin").exits(125).prints("").says("refuses --worker")
		w.cordon("worker", "forget", "twin", "--json").ok().printsJSON(`{"removed":["twin"]}`)
		w.far("true", "--worker", "twin").exits(125).says("no worker called twin")
		w.write("cordon.toml", "[remote]\nworker = 'far'\n")
		w.far("echo ran").exits(125).prints("").says("remote.worker")
	})
}

func TestAWrongKeyIsRefusedOnEitherSide(t *testing.T) {
	for name, flags := range map[string][]string{"TLS": nil, "plain": {"--plain-http"}} {
		t.Run(name, func(t *testing.T) {
			w := inWorld(t)
			w.write("file", "for one worker")
			f := w.newWorker("127.0.0.1:0", nil, flags)
			f.pair(w, f.address, flags...)
			w.far("true").ok()

			stranger := newWorld(t, w.uid, w.gid)
			f.pair(stranger, f.address, flags...)
			stranger.host("cp " + w.state + "/remote/workers/far.json " + stranger.state + "/remote/workers/").ok()
			stranger.host("cp " + f.state + "/worker/key " + stranger.state + "/remote/key").ok() // a good key, and no client's
			stranger.far("echo ran").exits(125).prints("").says("not paired")

			// An impostor at the worker's address, who would take any client.
			f.end(syscall.SIGTERM)
			impostor := w.newWorker(f.address, nil, flags)
			impostor.host("cp -r " + f.state + "/worker/clients " + impostor.state + "/worker/").ok()
			w.far("echo ran").exits(125).prints("").says("is not worker far", "pinned")
			stranger.cordon(append([]string{"worker", "pair", f.address, f.invite()}, flags...)...).exits(1).says("pinned")
			if impostor.exists(impostor.state + "/worker/stores") {
				t.Error("the impostor got a project")
			}
		})
	}
}

func TestPlainHTTPNeedsLoopbackAndBothFlags(t *testing.T) {
	w := inWorld(t)
	w.cordon("worker").exits(2).says("--listen")
	w.cordon("worker", "--listen", "192.0.2.2:7433", "--plain-http").exits(2).says("only for a loopback")
	w.cordon("worker", "--listen", "0", "--backend", "host").exits(2).says("cannot use the host backend")
	plain, secure := w.newWorker("127.0.0.1:0", nil, []string{"--plain-http"}), w.newWorker("127.0.0.1:0", nil, nil)
	plain.cordon("worker", "--listen", "0").exits(1).says("already runs")
	w.cordon("worker", "pair", "--plain-http", "192.0.2.2:7433", plain.invite()).exits(2).says("only for a loopback")
	w.cordon("worker", "pair", plain.address, plain.invite()).exits(1).says("--plain-http")
	w.cordon("worker", "pair", "--plain-http", secure.address, secure.invite()).exits(1).says("--plain-http")

	// A sign-in is good for its own connection alone, and a page gets no challenge.
	tap := plain.tap(w, "--plain-http")
	_, client, _ := strings.Cut(tap.heard(), "Cordon-Client: ")
	client, _, _ = strings.Cut(client, "\r\n")
	transport := new(http.Transport)
	for _, c := range []struct {
		route, origin string
		want          int
	}{
		{"status", "", http.StatusForbidden}, {"challenge", "http://page.test", http.StatusForbidden},
		{"challenge", "", http.StatusOK}, {"status", "", http.StatusForbidden},
	} {
		request, err := http.NewRequest(http.MethodPost, "http://"+plain.address+"/v1/"+c.route, nil)
		must(t, err)
		request.Header = http.Header{"Cordon-Client": {client}, "Origin": {c.origin}}
		response, err := transport.RoundTrip(request)
		must(t, err)
		if _ = response.Body.Close(); client == "" || response.StatusCode != c.want {
			t.Errorf("%+v: %s", c, response.Status)
		}
	}

	// Whoever takes the port is told no secret.
	before := len(tap.heard())
	w.cordon("worker", "pair", "--plain-http", tap.address, secure.invite()).exits(1).says("pinned")
	if told := tap.heard()[before:]; strings.Contains(told, "Cordon-Secret") || strings.Contains(told, "Cordon-Client") {
		t.Errorf("an impostor was told %q", told)
	}
}

// holders lists the files beneath dir that hold a text.
func holders(t *testing.T, dir, text string) (paths []string) {
	must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
				paths = append(paths, path)
			}
		}
		return nil
	}))
	return paths
}

func TestNoSecretReachesAWorker(t *testing.T) {
	w := inWorld(t)
	w.needsOnPath("curl")
	f := w.newWorker("127.0.0.1:0", nil, []string{"--plain-http"})
	tap := f.tap(w, "--plain-http")
	site := w.serveSite(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(rw, r.Header.Get("X-Key") == realValue, r.Header.Get("X-Key"))
	}))
	w.write(".gitignore", "ignored\n")
	w.write("sent", "a file that is meant to go")
	w.gitInit()
	w.write("ignored", "an ignored decoy")
	w.write("hidden", "a hidden decoy")
	w.host("git remote add origin https://me:a-password-decoy@git.test/repo").ok()
	w.setenv("KEY", realValue)
	w.setenv("UNLISTED", "a variable's decoy")
	w.far(`env >$HOME/env; curl -s -H "X-Key: $KEY" `+site.url+` | tee answer`,
		site.known("--allow", site.host, "--secret", "KEY@"+site.host, "--upstream-ca", site.ca, "--hide", "hidden")...).ok().shows("true cordon_placeholder_")
	w.far("true", "--expose", "KEY").exits(125).says("no secret is sent")

	key := strings.Split(w.read(w.state+"/remote/key"), "\n")[1]
	for text, sent := range map[string]bool{
		"a file that is meant to go": true, "cordon_placeholder_": true,
		realValue: false, key: false, "an ignored decoy": false, "a hidden decoy": false, "a-password-decoy": false, "a variable's decoy": false,
	} {
		if stored := holders(t, f.root, text); strings.Contains(tap.heard(), text) != sent || (stored != nil) != sent {
			t.Errorf("%q: on the link: %t; on the worker in %q", text, strings.Contains(tap.heard(), text), stored)
		}
	}
}

func TestAWorkerKeepsClientsApartAndOutOfItself(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		f, other := w.worker(), newWorld(t, w.uid, w.gid)
		f.pair(other, f.address)
		w.write("file", "the first client's")
		f.write(f.home+"/private", "the operator's")
		run := w.start("echo ready; read x; cat file", "--backend", "remote")
		stored := holders(t, f.state, "the first client's")
		if len(stored) == 0 {
			t.Fatal("the worker has not stored the file")
		}
		look := "cat " + strings.Join(append(stored, w.path("file"), f.home+"/private", f.state+"/worker/key"), " ") + " || true"
		other.host(look).shows("the first client's", "the operator's", "PRIVATE KEY")
		other.far(look).ok().prints("")
		run.finish().ok().prints("the first client's")

		// The same content is stored again, or its arrival would tell who has it.
		other.write("file", "the first client's")
		other.far("true").ok()
		if stores, _ := filepath.Glob(f.state + "/worker/stores/*"); len(stores) != 2 || holders(t, stores[0], "the first client's") == nil || holders(t, stores[1], "the first client's") == nil {
			t.Errorf("the stores are %q", stores)
		}
		other.cordon("rm", "default").ok()
		if boxes, _ := filepath.Glob(f.state + "/worker/stores/*/boxes/*"); len(boxes) != 1 {
			t.Errorf("after rm, the worker has %q", boxes)
		}
	})
}

func TestNoBoxReachesAWorker(t *testing.T) {
	w := inWorld(t)
	f := w.distantWorker()
	var neighbour *site
	w.within(f.network, func() { neighbour = w.siteAt("192.0.2.2:0") })
	reach := func(address string) string { return "probe do 'fetch proxy http://" + address + "'" }
	allow := []string{"--allow", f.address, "--allow", "192.0.2.2:" + neighbour.port}
	w.host("probe do 'fetch direct http://" + f.address + "'").shows("400 ")
	for _, backend := range []string{"native", "remote"} {
		flags := append(allow[:4:4], "--backend", backend, "-b", backend)
		w.box(reach("192.0.2.2:"+neighbour.port)+"; "+reach(f.address), flags...).ok().shows("200 served", "403 ").omits("400 ")
		w.cordon("log", "--denied", "-b", backend).ok().shows("cordon worker")
	}
	// The worker's own user has paired with nobody.
	w.within(f.network, func() {
		f.box(reach("192.0.2.2:"+neighbour.port)+"; "+reach(f.address), allow...).ok().shows("200 served", "403 ").omits("400 ")
	})
}

func TestAWorkerKeepsToItsCaps(t *testing.T) {
	w := inWorld(t)
	f := w.worker("--max-boxes", "1", "--pids", "40", "--tmp", "1M", "--max-project", "1M", "--quota", "8M")
	run := w.start("echo ready; read x", "--backend", "remote")
	w.far("echo ran", "-b", "second").exits(125).prints("").says("the worker is full")
	run.finish().ok()
	const greedy = "probe do 'crowd 100'; head -c 2M /dev/zero >/tmp/file || echo full"
	w.box(greedy, "--rm", "--pids", "500").ok().prints("")
	w.far(greedy, "--pids", "500").ok().prints("crowd: EAGAIN\nfull\n")
	w.far("echo ran", "--risk", "high").exits(125).prints("").says("needs a kernel of its own", "--backend vm")

	w.write("large", strings.Repeat("large file ", 100_000))
	w.far("echo ran").exits(125).prints("").says("over the cap of 1")
	if stored := holders(t, f.state, "large file"); stored != nil {
		t.Errorf("it was sent all the same: %q", stored)
	}
	must(t, os.Remove(w.path("large")))
	w.far("head -c 9M /dev/urandom >$HOME/fill; sleep 300").exits(125).says("over the quota of 8")

	f.end(syscall.SIGTERM)
	f.flags = []string{"--timeout", "2s"}
	f.begin()
	w.far("sleep 300", "-b", "long").exits(125).says("cap of 2s")
	f.awaitIdle()
}

func TestAClientHasOnlyItsShareOfBoxes(t *testing.T) {
	w := inWorld(t)
	w.cordon("worker", "--listen", "0", "--max-boxes-per-client", "17").exits(2).says("--max-boxes, which is 16")
	f, other := w.worker("--max-boxes-per-client", "1"), newWorld(t, w.uid, w.gid)
	f.pair(other, f.address)
	run := w.start("echo ready; read x", "--backend", "remote")
	w.far("echo ran", "-b", "second").exits(125).prints("").says("1 box at once for each client")
	other.far("echo ran").ok().prints("ran\n")
	run.finish().ok()
	w.far("echo ran", "-b", "second").ok().prints("ran\n")
}

func TestNothingThatABoxWritesIsHiddenFromTheQuota(t *testing.T) {
	t.Parallel()
	const fill = "head -c 3M /dev/urandom"
	for name, hide := range map[string]string{
		"closed folder": "mkdir d; exec 3>d/f; chmod 0 d; " + fill + " >&3",
		"long path":     "n=$(printf %0200d 0); mkdir d; exec 3>d/f; for i in $(seq 25); do mkdir e; mv d e/$n; mv e d; done; " + fill + " >&3",
		"past the end":  "touch f; fallocate -n -l 3M f || " + fill + " >f",
		"empty files":   "seq 1000 | xargs touch",
	} {
		t.Run(name, func(t *testing.T) {
			w := inWorld(t)
			w.worker("--quota", "2M")
			w.far("cd; " + hide + "; sleep 30").exits(125).says("over the quota of 2")
		})
	}
}

func TestShortRunsCannotAddUpPastTheQuota(t *testing.T) {
	w := inWorld(t)
	w.worker("--quota", "2M")
	w.far("head -c 3M /dev/urandom >$HOME/fill")
	eventually(t, "a refusal", func() bool {
		return strings.Contains(w.far("true", "-b", "next").stderr, "your boxes there are over the quota")
	})
	w.far("echo ran").exits(125).prints("").says("cordon rm")
	w.cordon("rm", "--force", "default").ok()
	w.far("echo ran").ok().prints("ran\n")
}

func TestAWorkersWordIsLoggedAsItsOwn(t *testing.T) {
	w := inWorld(t)
	f := w.worker("--pids", "99")
	w.far("true").ok()
	var own struct{ Key string }
	f.cordon("worker", "ls", "--json").ok().decode(&own)
	w.cordon("verify").ok().shows("asserted, not measured", own.Key)
	w.cordon("log").ok().shows("worker far at " + f.address)

	// As a reader would who has only the description of the format.
	var record struct{ Statement, Signature string }
	must(t, json.Unmarshal([]byte(w.cordon("log", "--json", "--type", "assertion").ok().stdout), &record))
	key, _ := hex.DecodeString(own.Key)
	signature, _ := hex.DecodeString(record.Signature)
	if !ed25519.Verify(key, []byte("cordon-worker-statement\n"+record.Statement), signature) {
		t.Error("the signature is not the worker's")
	}
	for _, want := range []string{`"box":"default"`, `"backend":"native"`, `"seccomp":"reported"`, `"pids":99`} {
		if !strings.Contains(record.Statement, want) {
			t.Errorf("no %s in %s", want, record.Statement)
		}
	}
	w.cordon("log", "--json").ok().omits("enforced")
}

func TestAWorkerThatLiesRunsNothing(t *testing.T) {
	w := inWorld(t)
	f := w.newWorker("127.0.0.1:0", nil, []string{"--plain-http"})
	tap := f.tap(w, "--plain-http")
	w.far("echo ran").ok().prints("ran\n")
	for _, c := range []struct{ truth, lie, risk, caught string }{
		{`"backend":"native","boxes"`, `"backend":"vm","boxes"`, "high", "contradicts"},
		{"seccomp", "sec_omp", "low", "is refused"},
		{`"backend":"native","boxes"`, "\"backend\":\"\\u001b[2J\",\"boxes\"", "low", "makes no sense"},
		{"Cordon-Reply", "Cordon-Reply: " + strings.Repeat("x", 1<<20) + "\r\nX", "low", "cannot reach"},
	} {
		tap.forge.Store(strings.NewReplacer(c.truth, c.lie))
		w.far("echo ran", "--risk", c.risk).exits(125).prints("").says(c.caught).omits("\x1b")
	}
	if starts := strings.Count(w.cordon("log", "--json").ok().stdout, `"type":"start"`); starts != 1 {
		t.Errorf("%d runs have started", starts)
	}

	tap.forge.Store(nil)
	f.end(syscall.SIGTERM)
	f.operatorSays("[run]\nwithout_landlock = true\n")
	f.begin()
	w.far("echo ran").exits(125).prints("").says("without Landlock")
	w.far("echo ran", "--without-landlock").ok().prints("ran\n")
}

func TestAHighRiskRunsOnAWorkerThatAssertsAMachine(t *testing.T) {
	w := inWorld(t)
	w.worker(needVM(t)...)
	w.cordon("up", "--backend", "remote", "--risk", "high").ok()
	w.far("echo new >made", "--risk", "high").ok()
	w.cordon("down").ok()
	w.cordon("diff").ok().shows("+new")
	w.cordon("log", "--json").ok().shows(`\"backend\":\"vm\"`, `"own_kernel":"reported"`).omits("enforced")
}
