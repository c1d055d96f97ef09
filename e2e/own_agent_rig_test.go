//go:build linux

package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"cordon/internal/journal"
	"cordon/internal/mockmodel"
)

// ownKey has the shape of no token, so only knowing it can redact it.
const ownKey = "The-Models-Key-51f0a7c3d9e2"

type ownStep = mockmodel.Step

// ownModel is a scripted model, and the flags that lead `cordon agent` to it.
type ownModel struct {
	*mockmodel.Script
	w     *world
	flags []string
}

func eachProtocol(t *testing.T, test func(t *testing.T, w *world, protocol string)) {
	t.Parallel()
	for _, protocol := range []string{"anthropic", "openai"} {
		t.Run(protocol, func(t *testing.T) { test(t, asUser(t), protocol) })
	}
}

// fenceProviders keeps a cordon that has lost its base URL from the real providers:
// a proxy refuses every name but those of the tests' own sites, and a provider's
// fails the test.
func (w *world) fenceProviders() {
	if slices.ContainsFunc(w.env, func(v string) bool { return strings.HasPrefix(v, "HTTPS_PROXY=") }) {
		return
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		// A browser that inherits the proxy asks for hosts of its own.
		if strings.Contains(r.Host, "anthropic") || strings.Contains(r.Host, "openai") {
			w.t.Errorf("cordon would have dialled %s", r.Host)
		}
		rw.WriteHeader(http.StatusForbidden)
	}))
	w.t.Cleanup(proxy.Close)
	w.setenv("HTTPS_PROXY", proxy.URL)
	w.setenv("NO_PROXY", ".test,.example.com")
}

func (w *world) ownModel(protocol string, steps ...ownStep) *ownModel {
	return w.ownModelOf(protocol, mockmodel.NewScript(steps...))
}

// ownModelOf fails the test if the script gets a request that the real API would refuse.
func (w *world) ownModelOf(protocol string, script *mockmodel.Script) *ownModel {
	w.fenceProviders()
	server := httptest.NewServer(script)
	w.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		for _, asked := range script.Asked() {
			if asked.Rejected != "" || strings.Contains(string(asked.Body), ownKey) || !strings.Contains(asked.Auth, ownKey) {
				w.t.Errorf("request %d was refused (%s), or has the key in the wrong place: %s", asked.N, asked.Rejected, asked.Body)
			}
		}
	})
	w.setenv(strings.ToUpper(protocol)+"_API_KEY", ownKey)
	return &ownModel{script, w, []string{"agent", "--provider", protocol, "--model", "scripted", "--base-url", server.URL}}
}

func (m *ownModel) args(more ...string) []string { return slices.Concat(m.flags, more) }

func (m *ownModel) run(more ...string) result {
	m.w.t.Helper()
	return m.w.cordon(m.args(more...)...)
}

func (m *ownModel) last() mockmodel.Asked {
	asked := m.Asked()
	return asked[len(asked)-1]
}

// told wants the results in a request to be as many as parts, and each to hold its part.
func (m *ownModel) told(asked mockmodel.Asked, parts ...string) {
	m.w.t.Helper()
	if !slices.EqualFunc(asked.Results, parts, func(r mockmodel.ToolResult, part string) bool { return strings.Contains(r.Text, part) }) {
		m.w.t.Fatalf("the model was told %+v\nwant %q", asked.Results, parts)
	}
}

// saw wants each part in a request.
func (m *ownModel) saw(asked mockmodel.Asked, parts ...string) {
	m.w.t.Helper()
	result{t: m.w.t, stdout: string(asked.Body)}.shows(parts...)
}

func (m *ownModel) sawNo(asked mockmodel.Asked, parts ...string) {
	m.w.t.Helper()
	result{t: m.w.t, stdout: string(asked.Body)}.omits(parts...)
}

func ownCalls(calls ...mockmodel.Call) ownStep { return ownStep{Calls: calls} }

func ownCall(name, arguments string) mockmodel.Call {
	return mockmodel.Call{Name: name, Arguments: arguments}
}

func ownBash(command string) ownStep { return ownCalls(mockmodel.Bash(command)) }

// ownAnswer is what --json prints.
type ownAnswer struct {
	Conversation, Stop, Detail, Text string
	Turns, Changes                   int
	Usage                            journal.Usage
}

func (r result) ownAnswer(stop string) (a ownAnswer) {
	r.t.Helper()
	if r.decode(&a); a.Stop != stop {
		r.fail("want it to stop with %q", stop)
	}
	return a
}

// ownRecords returns the default box's records of one type.
func ownRecords[E journal.Event](w *world) (events []E) {
	w.t.Helper()
	for line := range strings.Lines(w.read(w.logDir() + "/log.jsonl")) {
		if !json.Valid([]byte(line)) {
			break // it is still being written
		}
		r, err := journal.Decode([]byte(strings.TrimSuffix(line, "\n")))
		must(w.t, err)
		if e, ok := r.Event.(E); ok {
			events = append(events, e)
		}
	}
	return events
}

// ownAwaits waits until a command in the box has started a program with that argument.
func (w *world) ownAwaits(m *ownModel, requests int, argument string) {
	w.t.Helper()
	eventually(w.t, "a request", func() bool { return len(m.Asked()) >= requests })
	eventually(w.t, "a program with "+argument, func() bool {
		return slices.ContainsFunc(ownRecords[journal.Exec](w), func(e journal.Exec) bool { return slices.Contains(e.Argv, argument) })
	})
}
