package mockmodel

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
)

func post(m *Model, path, body string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "http://model.test"+path, strings.NewReader(body))
	r.Header.Set("X-Api-Key", "made-up")
	m.ServeHTTP(w, r)
	return w
}

const (
	firstTurn  = `{"model":"m","tools":[{"name":"Read"},{"name":"Bash"}],"messages":[{"role":"user","content":"go"}]}`
	secondTurn = `{"tools":[{"name":"Bash"}],"messages":[{"content":[{"type":"tool_result","content":"hi"},
		{"type":"tool_result","is_error":true,"content":[{"type":"text","text":"no"}]}]}]}`
)

func TestCallsTheShell(t *testing.T) {
	w := post(New(`echo "hi"`), "/v1/messages?beta=true", firstTurn)
	const want = `event: message_start
data: {"type":"message_start","message":{"id":"msg_tool_use","type":"message","role":"assistant","model":"m","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}

event: content_block_start
data: {"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"toolu_mock","name":"Bash","input":{}}}

event: content_block_delta
data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"command\":\"echo \\\"hi\\\"\"}"}}

event: content_block_stop
data: {"type":"content_block_stop","index":0}

event: message_delta
data: {"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":1,"output_tokens":1}}

event: message_stop
data: {"type":"message_stop"}

`
	if kind := w.Header().Get("Content-Type"); w.Body.String() != want || kind != "text/event-stream" {
		t.Errorf("got %s:\n%s", kind, w.Body)
	}
}

func TestScriptAndRecord(t *testing.T) {
	for _, c := range []struct {
		path, body string
		status     int
		answer     string
		want       Request
	}{
		{"/v1/messages", firstTurn, 200, `"tool_use"`, Request{CalledTool: true}},
		{"/v1/messages", secondTurn, 200, `"text":"done"`, Request{ToolResults: []ToolResult{{"hi", false}, {"no", true}}}},
		{"/v1/messages", `{"messages":[{"content":"a title, please"}]}`, 200, `"text":"done"`, Request{}},
		{"/v1/messages", `{`, 400, "JSON", Request{}},
		{"/api/hello", firstTurn, 404, "/api/hello", Request{}},
	} {
		m := New("true")
		if w := post(m, c.path, c.body); w.Code != c.status || !strings.Contains(w.Body.String(), c.answer) {
			t.Errorf("%s: got %d %s", c.body, w.Code, w.Body)
		}
		c.want.Method, c.want.Host, c.want.Path, c.want.Auth = http.MethodPost, "model.test", c.path, "made-up"
		if got := m.Requests(); !reflect.DeepEqual(got, []Request{c.want}) {
			t.Errorf("%s: recorded %+v", c.body, got)
		}
	}
}

func FuzzAnthropic(f *testing.F) {
	f.Add(firstTurn)
	f.Add(secondTurn)
	f.Fuzz(func(t *testing.T, body string) {
		w := post(New("true"), "/v1/messages", body)
		if w.Code != http.StatusBadRequest && !strings.HasSuffix(w.Body.String(), "\"message_stop\"}\n\n") {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}
