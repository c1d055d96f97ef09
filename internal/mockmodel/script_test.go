package mockmodel

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestScriptRejectsWhatTheAPIsWould(t *testing.T) {
	const hi = `{"role":"user","content":"hi"}`
	for path, tc := range map[string]struct {
		valid string
		edits [][3]string // from, to, and the complaint
	}{
		"/v1/messages": {hi + `,{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"` + sign("hm") + `"},` +
			`{"type":"tool_use","id":"a","name":"bash","input":{}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"}]}`,
			[][3]string{
				{`"hm"`, `"hm "`, "signature"}, {`"hi"`, `" "`, "non-whitespace"}, {`"hi"`, `[]`, "needs content"},
				{`"input":{}`, `"input":"{"`, "dictionary"}, {`use_id":"a"`, `use_id":"b"`, "answers no call"},
				{`{"type":"tool_result"`, `{"type":"text","text":"x"},{"type":"tool_result"`, "no result"},
			}},
		"/v1/chat/completions": {hi + `,{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"bash","arguments":"{}"}}]},` +
			`{"role":"tool","tool_call_id":"a","content":""}`,
			[][3]string{
				{`"{}"`, `"{"`, "JSON"}, {`"hi"`, `null`, "content"}, {`call_id":"a"`, `call_id":"b"`, "answers no call"},
				{`{"role":"tool"`, hi + `,{"role":"tool"`, "no result"},
			}},
	} {
		s := NewScript(Step{Text: "x"})
		post := func(messages string) int {
			r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(`{"model":"m","max_tokens":1,"stream":true,"messages":[`+messages+`]}`))
			r.Header.Set("Anthropic-Version", "2023-06-01")
			w := httptest.NewRecorder()
			s.ServeHTTP(w, r)
			return w.Code
		}
		for i, edit := range tc.edits {
			if code := post(strings.Replace(tc.valid, edit[0], edit[1], 1)); code != http.StatusBadRequest || !strings.Contains(s.Asked()[i].Rejected, edit[2]) {
				t.Errorf("%s with %s: %d %q", path, edit[1], code, s.Asked()[i].Rejected)
			}
		}
		if first, second := post(tc.valid), post(tc.valid); first != http.StatusOK || second != http.StatusBadRequest {
			t.Errorf("%s: the only step got %d, and the request after it %d", path, first, second)
		}
		done := make(chan struct{})
		close(done)
		if n := len(tc.edits) + 2; !s.Await(n, done) || s.Await(n+1, done) {
			t.Errorf("%s: Await miscounts %d requests", path, n)
		}
	}
}

func TestARequestThatBreaksOffIsNotCounted(t *testing.T) {
	s := NewScript()
	server := httptest.NewServer(s)
	defer server.Close()
	conn, err := net.DialTCP("tcp", nil, server.Listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "POST /v1/messages HTTP/1.1\r\nHost: m\r\nContent-Length: 100\r\n\r\n{")
	_ = conn.CloseWrite()
	if answer, _ := io.ReadAll(conn); len(answer)+len(s.Asked()) > 0 {
		t.Fatalf("it answered %q, and counts %+v", answer, s.Asked())
	}
}
