package provider

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"cordon/internal/mockmodel"
)

func dialectOf(k Kind) dialect {
	if k == OpenAI {
		return chat{}
	}
	return messages{}
}

func decode(k Kind, stream io.Reader) (Turn, error) {
	d := &draft{report: func(Event) {}}
	if err := dialectOf(k).decode(newEventReader(stream), d); err != nil {
		return Turn{}, asFailure(err).kind
	}
	return d.turn(Request{}, 0), nil
}

// played is the scripted model's answer to r.
func played(k Kind, r Request, s step) *httptest.ResponseRecorder {
	body, err := dialectOf(k).encode("mock", r, quirks{})
	if err != nil {
		panic(err)
	}
	req := httptest.NewRequest(http.MethodPost, map[Kind]string{Anthropic: "/v1/messages", OpenAI: "/v1/chat/completions"}[k], bytes.NewReader(body))
	dialectOf(k).headers(req.Header, "", quirks{})
	w := httptest.NewRecorder()
	mockmodel.NewScript(s).ServeHTTP(w, req)
	return w
}

func sample(k Kind) string {
	return played(k, hello(), step{Reasoning: "hm", Redacted: true, Text: "é🙂", Calls: []mockmodel.Call{mockmodel.Bash("a"), mockmodel.Bash("b")}}).Body.String()
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func TestACutAtAnyByteGivesTheWholeTurnOrNone(t *testing.T) {
	eachKind(t, func(t *testing.T, k Kind) {
		stream := sample(k)
		whole, err := decode(k, strings.NewReader(stream))
		must(t, err)
		for n := range len(stream) {
			if turn, err := decode(k, strings.NewReader(stream[:n])); err == nil {
				equal(t, fmt.Sprint("cut at ", n), turn.Message, whole.Message)
			} else if !errors.Is(err, ErrCut) {
				t.Fatalf("cut at %d: %v", n, err)
			}
		}
	})
}

func TestFramingChangesNothing(t *testing.T) {
	eachKind(t, func(t *testing.T, k Kind) {
		rapid.Check(t, func(t *rapid.T) {
			s := step{Text: rapid.String().Draw(t, "text"), Reasoning: rapid.String().Draw(t, "reasoning"),
				Calls: []mockmodel.Call{{Name: "bash", Arguments: "{" + rapid.String().Draw(t, "arguments")}}}
			stream := strings.NewReplacer(
				"data: {", rapid.SampledFrom([]string{"data: {", "data:{", "data: {\n: note\nid: 1\ndata: "}).Draw(t, "data"),
				"\n\n", rapid.SampledFrom([]string{"\n\n", "\n\n\n: ping\n\ndata:\n\n", "\n\nevent: later\ndata: [1]\n\n"}).Draw(t, "gap"),
			).Replace(played(k, hello(), s).Body.String())
			stream = rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark") +
				strings.ReplaceAll(stream, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "end"))
			reader := rapid.SampledFrom([]func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader}).Draw(t, "reader")
			turn, err := decode(k, reader(strings.NewReader(stream)))
			if err != nil || turn.Message.Text() != s.Text || turn.Message.Calls()[0].Arguments != s.Calls[0].Arguments ||
				s.Reasoning != "" && turn.Message.Blocks[0].Reasoning.Text != s.Reasoning {
				t.Fatalf("got %s, %v", asJSON(turn), err)
			}
		})
	})
}

func TestTheHabitsOfLocalServers(t *testing.T) {
	calls := func(list string) string {
		return `{"choices":[{"delta":{"content":null,"tool_calls":[` + list + `]}}]}`
	}
	const first, second = `"function":{"name":"a","arguments":"{\"x\":1}"}`, `"function":{"name":"a","arguments":"{}"}`
	for name, chunks := range map[string][]string{
		"one index for all": {calls(`{"index":0,"id":"1",` + first + `}`), calls(`{"index":0,"id":"2",` + second + `}`)},
		"no index or id":    {calls(`{` + first + `},{` + second + `}`)},
		"one id for all":    {calls(`{"index":0,"id":"1",` + first + `},{"index":1,"id":"1",` + second + `}`)},
		"objects":           {calls(`{"function":{"name":"a","arguments":{"x":1}}},{"id":"2","function":{"name":"a","arguments":null}}`)},
		"interleaved, with the name repeated": {
			calls(`{"index":0,"id":"1","function":{"name":"a","arguments":"{\"x\""}},{"index":1,"id":"2",` + second + `}`),
			calls(`{"index":0,"id":"1","function":{"name":"a","arguments":":1}"}}`)},
	} {
		turn, err := decode(OpenAI, strings.NewReader(events(append(chunks, `{"choices":[{"finish_reason":"stop"}]}`)...)))
		must(t, err)
		got := turn.Message.Calls()
		if len(got) != 2 || got[0].Arguments != `{"x":1}` || got[1].Arguments != "{}" || got[0].Name != "a" ||
			got[0].ID == got[1].ID || got[0].ID == "" || turn.Stop != StopTools || !turn.Usage.Estimated {
			t.Errorf("%s: %s", name, asJSON(turn))
		}
	}
}

func TestWhatAServerAttachesGoesBackToItOnly(t *testing.T) {
	turn, err := decode(OpenAI, strings.NewReader(events(
		`{"choices":[{"delta":{"reasoning":"hm","tool_calls":[{"id":"functions.a:0","function":{"name":"a"},"extra_content":{"s":"x"}}]},"finish_reason":"tool_calls"}]}`)))
	must(t, err)
	for _, official := range []bool{false, true} {
		body, err := chat{}.encode("m", Request{Messages: []Message{turn.Message}}, quirks{official: official})
		must(t, err)
		for _, part := range []string{`"reasoning":"hm"`, `"id":"functions.a:0"`, `"extra_content":{"s":"x"}`} {
			equal(t, part, bytes.Contains(body, []byte(part)), !official)
		}
	}
}

func TestOddStreams(t *testing.T) {
	const start, stop = `{"type":"content_block_start","content_block":{"type":"text"}}`, `{"type":"message_stop"}`
	reason := func(r string) string { return `{"type":"message_delta","delta":{"stop_reason":"` + r + `"}}` }
	megabyte := events(`{"choices":[{"delta":{"content":"` + strings.Repeat("x", 1<<20) + `"}}]}`)
	for i, tc := range []struct {
		kind   Kind
		stream string
		stop   Stop
		err    error
	}{
		{Anthropic, events(start, reason("max_tokens"), stop), StopLength, nil},
		{Anthropic, events(reason("refusal"), stop), StopRefusal, nil},
		{Anthropic, events(reason("model_context_window_exceeded"), stop), StopContext, nil},
		{Anthropic, events(start, reason("end_turn"), stop), "", ErrCut},
		{Anthropic, events(stop), "", ErrCut},
		{Anthropic, events(reason("schema_enforcement_failed"), stop), "", ErrUnavailable},
		{Anthropic, events(start, `{"type":"message_start"}`), "", ErrCut},
		{Anthropic, events(start, start), "", ErrProtocol},
		{Anthropic, events(`{"type":"content_block_delta"}`), "", ErrProtocol},
		{Anthropic, sample(OpenAI), "", ErrProtocol},
		{Anthropic, strings.Repeat(events(start, `{"type":"content_block_stop"}`), maxParts+1), "", ErrProtocol},
		{OpenAI, events(`{"choices":[{"delta":{"refusal":"no"},"finish_reason":"stop"}]}`), StopRefusal, nil},
		{OpenAI, events(`{"choices":[{"delta":{"content":"half"}}]}`, "[DONE]"), "", ErrCut},
		{OpenAI, events(`{"choices":[{"finish_reason":"stop"}]}`, `{"choices":[{"delta":{"content":"and"}}]}`), "", ErrCut},
		{OpenAI, events(`{"choices":[{"finish_reason":"error"}]}`, "[DONE]"), "", ErrUnavailable},
		{OpenAI, `error: {"code":400,"message":"the request exceeds the available context size"}` + "\n\n", "", ErrContextFull},
		{OpenAI, strings.Repeat(megabyte, 9), "", ErrProtocol},
		{OpenAI, strings.Repeat("x", maxEvent+1), "", ErrProtocol},
		{OpenAI, strings.Repeat(strings.TrimSuffix(megabyte, "\n"), 9), "", ErrProtocol},
	} {
		if turn, err := decode(tc.kind, strings.NewReader(tc.stream)); turn.Stop != tc.stop || !errors.Is(err, tc.err) {
			t.Errorf("%d: got %q, %v", i, turn.Stop, err)
		}
	}
}

// Whatever a stream decodes to can be answered and sent back.
func fuzzStream(f *testing.F, k Kind) {
	f.Add(sample(k))
	f.Add(events(`{"type":"error","error":{"code":"429","message":"m"}}`))
	f.Fuzz(func(t *testing.T, stream string) {
		turn, err := decode(k, strings.NewReader(stream))
		if err != nil {
			return
		}
		if turn.Usage.Total() <= 0 || turn.Stop == "" {
			t.Fatalf("got %s", asJSON(turn))
		}
		reply := UserText("go on")
		for _, call := range turn.Message.Calls() {
			reply.Blocks = append(reply.Blocks, Block{Result: &ToolResult{CallID: call.ID, IsError: true}})
		}
		w := played(Anthropic, Request{Messages: []Message{UserText("hi"), turn.Message, reply}}, step{})
		if w.Code != http.StatusOK && !strings.Contains(w.Body.String(), "invalid `") { // a signature that the fuzzer changed
			t.Fatalf("%s is refused: %s", asJSON(turn), w.Body)
		}
	})
}

func FuzzMessagesStream(f *testing.F) { fuzzStream(f, Anthropic) }
func FuzzChatStream(f *testing.F)     { fuzzStream(f, OpenAI) }
