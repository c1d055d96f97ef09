//go:build linux

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// senderEnded waits until the world has no process that delivers telemetry.
func (w *world) senderEnded() {
	w.t.Helper()
	eventually(w.t, "the end of telemetry's sender", func() bool {
		paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range paths {
			if line, _ := os.ReadFile(path); strings.Contains(string(line), "telemetry-send\x00"+w.state+"\x00") {
				return false
			}
		}
		return true
	})
}

// collector is an OTLP endpoint that answers once release is called.
type collector struct {
	*httptest.Server
	release func()
	mu      sync.Mutex
	heard   string
}

func newCollector(t *testing.T) *collector {
	released := make(chan struct{})
	c := &collector{release: sync.OnceFunc(func() { close(released) })}
	c.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		c.mu.Lock()
		c.heard += strings.Join([]string{r.Method, r.URL.Path, r.Header.Get("Content-Type"), r.Header.Get("X-Key"), string(body)}, " ")
		c.mu.Unlock()
		<-released
	}))
	t.Cleanup(c.Close)
	t.Cleanup(c.release)
	return c
}

func (c *collector) has(part string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Contains(c.heard, part)
}

func TestTelemetryIsOffUnlessTheOperatorSays(t *testing.T) {
	t.Parallel()
	w, c := asUser(t), newCollector(t)
	w.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", c.URL)
	w.setenv("OTEL_TRACES_EXPORTER", "otlp")
	w.box("true").ok()
	w.cordon("telemetry").ok().prints("telemetry is off\n")
	w.write("cordon.toml", "[telemetry]\nendpoint = '"+c.URL+"'\n")
	w.box("true").exits(125).says("telemetry.endpoint cannot be set by a project")
	if w.exists(w.state+"/telemetry") || c.has("POST") {
		t.Fatal("telemetry was on")
	}
}

func TestTelemetryToAFile(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		const config = "[[rule]]\naction = 'exec'\nmatch = 'rm *'\ndecision = 'deny'\n[telemetry]\nfile = '~/events.jsonl'\n"
		path := w.home + "/events.jsonl"
		arrives := func(part string) string {
			eventually(t, part, func() bool { data, _ := os.ReadFile(path); return strings.Contains(string(data), part) })
			w.senderEnded()
			return w.read(path)
		}
		w.ownConfig(config)
		w.box("touch private-name; rm private-name || probe-missing.test || exit 3").exits(3)
		w.cordon("apply").ok()
		events := arrives(`"name":"apply"`)
		var got []string
		for line := range strings.Lines(events) {
			var e struct{ Name, Outcome string }
			must(t, json.Unmarshal([]byte(line), &e))
			got = append(got, e.Name+" "+e.Outcome)
		}
		if info, _ := os.Stat(path); strings.Join(got, ",") != "exec refused,run failed,apply ok" || info.Mode() != 0o600 ||
			strings.Contains(events, "private") || strings.Contains(events, "/") || !strings.Contains(events, `"exit_code":3,"changes":1,"programs":1,"refused_programs":1`) {
			t.Fatalf("mode %v, events:\n%s", info.Mode(), events)
		}

		// A warm box delivers after each run, not only as it ends.
		w.ownConfig(config + "commands = true\n")
		w.cordon("up").ok()
		t.Cleanup(func() { w.cordon("down"); w.senderEnded() })
		w.cordon("run", "--", "true", "--password", "hunter2", "ghp_"+strings.Repeat("aB3", 12)).ok()
		if events = arrives(`"command":"true --password '[redacted]'`); strings.Contains(events, "hunter2") || strings.Contains(events, "aB3") {
			t.Fatal(events)
		}
		w.cordon("down").ok()
		arrives(`"name":"box"`)
	})
}

func TestTelemetryDoesNotWaitForAnEndpoint(t *testing.T) {
	t.Parallel()
	w, c := asUser(t), newCollector(t)
	w.write(w.home+"/headers", "\ufeffX-Key: made-up\r\n")
	w.ownConfig("[telemetry]\nendpoint = '" + c.URL + "'\nheaders = '~/headers'\n")
	w.box("exit 4").exits(4)
	eventually(t, "a request", func() bool { return c.has(`POST /v1/traces application/json made-up {"resourceSpans"`) })
	w.box("exit 5").exits(5)
	// Both runs have returned, and nothing has been answered or given up.
	w.cordon("telemetry", "--json").ok().shows(`"waiting": 2`)
	c.release()
	w.box("exit 6").exits(6)
	eventually(t, "the later runs", func() bool { return c.has(`"intValue":"5"`) && c.has(`"intValue":"6"`) })
	w.senderEnded()
	w.cordon("telemetry", "--json").ok().shows(`"waiting": 0`)
}

func TestTelemetrySurvivesABadFile(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	must(t, syscall.Mkfifo(w.home+"/fifo", 0o666))
	for file, want := range map[string]string{"~/fifo": "not a regular file", "events.jsonl": "which a box can reach"} {
		w.ownConfig("[telemetry]\nfile = '" + file + "'\n")
		w.box("echo out; exit 4", "-q").exits(4).prints("out\n").omits("cordon:")
		eventually(t, "a failure", func() bool { return w.cordon("telemetry").code == 1 })
		w.senderEnded()
		w.cordon("telemetry").exits(1).shows(want, "waiting: 1")
	}
}

func TestTelemetrySurvivesAFullDisk(t *testing.T) {
	t.Parallel()
	w := asRoot(t)
	w.mkdir(w.home + "/full")
	w.mkdir(w.state + "/telemetry")
	w.ownConfig("[telemetry]\nfile = '~/full/events'\n")
	const fill = `fill() { mount -t tmpfs -o size=4k none $1; head -c 4096 /dev/zero >$1/filler; }; failing() { ! cordon telemetry; }; `
	w.apart(fill+"fill ~/full; cordon run -- sh -c 'exit 4' || echo $?; until_true failing; test ! -s ~/full/events; cordon telemetry").
		exits(1).shows("4\n", "no space left").omits("cordon:")
	w.apart(fill + "fill " + w.state + "/telemetry; cordon run -- sh -c 'exit 4'").exits(4).omits("cordon:")
}
