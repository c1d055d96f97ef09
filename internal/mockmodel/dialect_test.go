package mockmodel

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"
)

var exchanges = []struct{ name, path, first, call, second, done string }{
	{
		"responses", "/v1/responses",
		`{"tools":[{"name":"exec_command"}],"input":[{"type":"message"}]}`, `"type":"function_call","call_id":"call_mock","name":"exec_command","arguments":"{\"cmd\":\"ls\"`,
		`{"tools":[{"name":"exec_command"}],"input":[{"type":"function_call_output","output":"hi"}]}`, `"text":"done"`,
	},
	{
		"code mode", "/backend-api/codex/responses",
		`{"input":[{"type":"additional_tools","tools":[{"name":"functions","tools":[{"name":"exec"}]}]}]}`, `tools.exec_command({\"cmd\":\"ls\"`,
		`{"input":[{"type":"custom_tool_call_output","output":[{"text":"h"},{"text":"i"}]}]}`, "event: response.completed\n",
	},
	{
		"chat", "/v1/chat/completions",
		`{"tools":[{"function":{"name":"bash"}}]}`, `{"name":"bash","arguments":"{\"command\":\"ls\"}"}`,
		`{"tools":[{"function":{"name":"bash"}}],"messages":[{"role":"tool","content":"hi"}]}`, `"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n",
	},
	{
		"gemini", "/v1beta/models/m:streamGenerateContent",
		`{"tools":[{"functionDeclarations":[{"name":"run_shell_command"}]}]}`, `{"name":"run_shell_command","args":{"command":"ls"}}`,
		`{"contents":[{"parts":[{"functionResponse":{"response":{"output":"hi"}}}]}]}`, `"parts":[{"text":"done"}]`,
	},
}

func TestDialects(t *testing.T) {
	for _, c := range exchanges {
		m := New("ls")
		if got := post(m, c.path, c.first).Body.String(); !strings.Contains(got, c.call) {
			t.Errorf("%s: the call is %s", c.name, got)
		}
		if got := post(m, c.path, c.second).Body.String(); !strings.Contains(got, c.done) {
			t.Errorf("%s: the end is %s", c.name, got)
		}
		if seen := m.Requests(); !seen[0].CalledTool || !reflect.DeepEqual(seen[1].ToolResults, []ToolResult{{Text: "hi"}}) {
			t.Errorf("%s: recorded %+v", c.name, seen)
		}
	}
}

func FuzzDialects(f *testing.F) {
	for i, c := range exchanges {
		f.Add(uint(i), c.first)
		f.Add(uint(i), c.second)
	}
	f.Fuzz(func(t *testing.T, i uint, body string) {
		w := post(New("true"), exchanges[i%uint(len(exchanges))].path, body)
		if w.Code != http.StatusBadRequest && !strings.Contains(w.Body.String(), "data: {") {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}

func TestLoginRotatesItsTokens(t *testing.T) {
	l := NewLogin(New("true"), time.Now().Add(-time.Second))
	status := func(path, bearer, body string) int {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
		r.Header.Set("Authorization", "Bearer "+bearer)
		l.ServeHTTP(w, r)
		return w.Code
	}
	old := l.Issued()[0]
	refresh := fmt.Sprintf(`{"grant_type":"refresh_token","client_id":"c","refresh_token":%q}`, old.Refresh)
	got := []int{status("/v1/messages", old.Access, firstTurn), status("/oauth/token", "", refresh), status("/oauth/token", "", refresh)}
	got = append(got, status("/v1/messages", l.Issued()[1].Access, firstTurn), len(l.Refreshes()))
	if want := []int{401, 200, 400, 200, 2}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
