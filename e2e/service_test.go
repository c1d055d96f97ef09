//go:build linux

package e2e

import (
	"slices"
	"testing"
)

type serviceState struct{ Name, State string }

func (w *world) services() []serviceState {
	w.t.Helper()
	var status struct {
		Live struct{ Services []serviceState }
	}
	w.cordon("status", "--json").ok().decode(&status)
	return status.Live.Services
}

func TestServicesLastFromUpToDown(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.needsOnPath("python3", "curl")
		const config = `
[[setup]]
run = ["touch", "set-up"]
[services.a-web]
after = ["files"]
run = ["sh", "-ec", "test -e /tmp/www/late; cd /tmp/www; exec python3 -m http.server --bind 127.0.0.1 3000"]
ready = { port = 3000, http = "/late", timeout = "3m" }
[services.files]
run = ["sh", "-ec", "test -e set-up; mkdir -p /tmp/www; echo $$ > /tmp/pid; sleep 0.1; echo $WORD > /tmp/www/late; exec sleep 600"]
env = ["WORD=served"]
ready = { run = ["test", "-s", "/tmp/www/late"], timeout = "3m" }
`
		w.write("cordon.toml", config)
		w.warm()
		if got := w.services(); got != nil {
			t.Errorf("an untrusted file started %v", got)
		}
		w.cordon("down").ok()
		w.trusted(config)
		w.box("test ! -e /tmp/www").ok()
		w.cordon("up").ok().says("service files is ready", "service a-web is ready")
		w.cordon("status").ok().shows("service   a-web: ready", "last run: sh -ec 'test ! -e /tmp/www'")
		w.box("curl -sS localhost:3000/late; kill $(cat /tmp/pid)").ok().prints("served\n")
		eventually(t, "the service's end", func() bool { return slices.Contains(w.services(), serviceState{"files", "ended"}) })
		w.cordon("status").ok().shows("files: ended: it ended by SIGTERM")
		w.cordon("up").ok().says("service files is ready").omits("a-web")

		w.cordon("down").ok()
		runs := slices.Concat(w.runsFor("service"), w.runsFor("ready"))
		if len(runs) != 5 || slices.ContainsFunc(runs, func(r loggedRun) bool { return r.Code < 0 }) {
			t.Errorf("the log has %+v", runs)
		}
		w.cordon("verify").ok().omits("unsealed")
	})
}

func TestUpFailsWithTheServicesLastOutput(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	t.Cleanup(func() { w.cordon("down").ok() })
	w.setenv("TOKEN", "made-up-value-of-a-secret")
	w.trusted(`[services.db]
run = ["sh", "-c", 'seq 100; printf "\033[2Jbad password $TOKEN\n" >&2; exit 7']
ready = { port = 5432, timeout = "3m" }`)
	w.cordon("up", "--expose", "TOKEN").exits(1).says("service db ended before it was ready", "status 7", " 100\n", "bad password [redacted]").omits("\x1b", " 50\n")
	w.trusted("[services.db]\nrun = ['sleep', '600']\nready = { run = ['false'], timeout = '100ms' }")
	w.cordon("up").exits(1).says("service db was not ready after 100ms")
	w.trusted("[services.db]\nrun = ['sleep', '600']\nready = { port = 5432, timeout = '100ms' }")
	w.cordon("up").exits(1).says("service db was not ready after 100ms")
	w.trusted("[services.db]\nrun = ['sleep', '600']\nafter = ['db']")
	w.cordon("up").exits(2).says("wait for each other")
	if w.liveState() != nil {
		t.Error("the box is up")
	}
	w.cordon("verify").ok()
}

func TestAServiceLetsAnIdleBoxEnd(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.trusted("[services.db]\nrun = ['sleep', '600']\n")
	keeper := w.warm()
	if got := w.services(); !slices.Equal(got, []serviceState{{"db", "ready"}}) {
		t.Errorf("status has %v", got)
	}
	w.cordon("up", "--idle", "10ms").ok()
	eventually(t, "the keeper's end", func() bool { return !isRunning(keeper) })
	w.cordon("log").ok().shows("service db: sleep 600", "the box was idle")
}
