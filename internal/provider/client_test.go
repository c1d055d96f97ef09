package provider

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cordon/internal/fault"
	"cordon/internal/mockmodel"
)

type step = mockmodel.Step

func TestAFaultIsRetriedAndLeavesNothingBehind(t *testing.T) {
	eachKind(t, func(t *testing.T, k Kind) {
		half := []mockmodel.Call{mockmodel.Bash("rm -r src")}
		script := mockmodel.NewScript(
			step{Text: "half", Calls: half, Fault: mockmodel.Cut}, step{Fault: mockmodel.RateLimit, RetryAfter: "17"},
			step{Text: "half", Calls: half, Fault: mockmodel.StreamError}, step{Fault: mockmodel.Overloaded},
			step{Reasoning: "so then", Text: "whole"})
		c := dial(t, k, script)
		var slept []time.Duration
		c.sleep = func(_ context.Context, d time.Duration) error { slept = append(slept, d); return nil }
		var shown string
		var retries []Retry
		turn, err := c.Stream(t.Context(), hello(), func(e Event) {
			if shown += e.Reasoning + e.Text + e.Call; e.Retry != nil {
				shown, retries = shown+"|", append(retries, *e.Retry)
			}
		})
		must(t, err)
		equal(t, "progress", shown, "halfbash||halfbash||so thenwhole")
		equal(t, "text", turn.Message.Text(), "whole")
		equal(t, "calls", turn.Message.Calls(), nil)
		equal(t, "usage", turn.Usage, Usage{Input: 10, Output: 5})
		for i, want := range []error{ErrCut, ErrRate, ErrUnavailable, ErrUnavailable} {
			limit := []time.Duration{time.Second / 2, 17 * time.Second, 2 * time.Second, 4 * time.Second}[i]
			if r := retries[i]; !errors.Is(r.Err, want) || r.Wait != slept[i] || r.Wait > limit || r.Wait < limit*3/4 {
				t.Errorf("retry %d: %+v", i, r)
			}
			equal(t, "body", string(script.Asked()[i+1].Body), string(script.Asked()[0].Body))
		}
		equal(t, "Retry-After", slept[1], 17*time.Second)
		equal(t, "the cut attempt is counted", retries[0].Usage.Input == 10, k == Anthropic)
	})
}

func TestFaultsHaveTheirKinds(t *testing.T) {
	eachKind(t, func(t *testing.T, k Kind) {
		for f, want := range map[mockmodel.Fault]struct {
			err      error
			requests int
		}{mockmodel.Cut: {ErrCut, 5}, mockmodel.RateLimit: {ErrRate, 5}, mockmodel.ContextFull: {ErrContextFull, 1}, mockmodel.BadKey: {ErrAuth, 1}} {
			script := mockmodel.NewScriptFunc(func(mockmodel.Asked) step { return step{Text: "half", Fault: f} })
			turn, _, err := ask(t, dial(t, k, script), hello())
			if !errors.Is(err, want.err) || len(script.Asked()) != want.requests || turn.Message.Blocks != nil {
				t.Fatalf("fault %d: %v after %d requests, with %+v", f, err, len(script.Asked()), turn)
			}
			if strings.Contains(err.Error(), testKey) || f == mockmodel.BadKey && !strings.Contains(err.Error(), "[key]") {
				t.Errorf("the key is not blotted out: %v", err)
			}
		}
	})
}

func TestRefusals(t *testing.T) {
	for _, tc := range []struct {
		handler http.HandlerFunc
		want    error
		retries int
		says    string
	}{
		{answering(408, ""), ErrUnavailable, 4, "no reason given"},
		{answering(409, "busy"), ErrUnavailable, 4, "busy"},
		{answering(529, "", "Request-Id", "req_1"), ErrUnavailable, 4, "529 to request req_1"},
		{answering(500, "", "X-Should-Retry", "false"), ErrUnavailable, 0, ""},
		{answering(400, "", "X-Should-Retry", "true"), ErrRejected, 4, ""},
		{answering(429, "", "Retry-After", "3600"), ErrRate, 0, "again in 1h0m0s"},
		{answering(429, `{"error":{"type":"insufficient_quota","message":"pay"}}`), ErrQuota, 0, ": pay"},
		{answering(429, `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`), ErrQuota, 0, "spending limit"},
		{answering(429, `{"error":{"type":"rate_limit_error","details":{"error_code":"ramp_limit_exceeded"}}}`), ErrRate, 4, ""},
		{answering(403, `{"error":"no"}`), ErrAuth, 0, "cordon secret set OPENAI_API_KEY"},
		{answering(429, `{"error":{"code":"project_spend_limit_exceeded"}}`), ErrQuota, 0, "spending limit"},
		{answering(429, `{"error":{"code":"organization_usage_limit_exceeded"}}`), ErrQuota, 0, ""},
		{answering(429, `{"error":{"code":"credit_balance_exhausted"}}`), ErrQuota, 0, ""},
		{answering(413, ""), ErrContextFull, 0, ""},
		{answering(413, `{"error":{"code":"rate_limit_exceeded"}}`), ErrContextFull, 0, ""},
		{answering(429, `{"error":{"code":"rate_limit_exceeded","message":"Request too large for m on tokens per min (TPM)"}}`), ErrContextFull, 0, "TPM"},
		{answering(429, `{"error":{"code":"rate_limit_exceeded","message":"Rate limit reached for m on tokens per min (TPM)"}}`), ErrRate, 4, "TPM"},
		{answering(400, `{"error":"This model's maximum prompt length is 9"}`), ErrContextFull, 0, ""},
		{answering(400, `{"message":"The input (10 tokens) is longer than the model's context length (9 tokens)."}`), ErrContextFull, 0, ""},
		{answering(400, `{"object":"error","message":"This model's maximum context length is 4096 tokens"}`), ErrContextFull, 0, "4096"},
		{answering(500, `{"error":{"code":500,"type":"exceed_context_size_error"}}`), ErrContextFull, 0, ""},
		{answering(404, `{"detail":"Not Found"}`), ErrRejected, 0, "check --model"},
		{answering(200, "<html>Sign in</html>"), ErrProtocol, 0, "not an event stream"},
		{answering(200, `{"error":{"code":429}}`, "Content-Type", "application/json"), ErrRate, 4, ""},
		{answering(200, "data: {\"error\":{\"type\":\"invalid_request_error\"}}\n\n"), ErrRejected, 0, ""},
		{answering(200, "data: "+testKey+"\n\n"), ErrProtocol, 0, "[key]"},
		{answering(400, strings.Repeat("x", 490)+testKey+strings.Repeat("y", 1<<20)), ErrRejected, 0, "x[key]y"},
		{answering(400, `"`+strings.ReplaceAll(testKey, "/", `\/`)+"\x1b[2J", "X-Request-Id", testKey), ErrRejected, 0, "[key]"},
	} {
		_, retries, err := ask(t, dial(t, OpenAI, tc.handler), hello())
		if !errors.Is(err, tc.want) {
			t.Fatalf("got %v, want %v", err, tc.want)
		}
		all := err.Error() + "\n" + fault.HintOf(err)
		if len(retries) != tc.retries || fault.HintOf(err) == "" || !strings.Contains(all, tc.says) || holds(all, "made-up", "\x1b") || len(all) > 1000 {
			t.Errorf("%d retries, and %q; want %d, and %q", len(retries), all, tc.retries, tc.says)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for given, want := range map[[2]string]time.Duration{
		{"250", "9"}: 250 * time.Millisecond, {"soon", "1.5"}: 1500 * time.Millisecond,
		{"", "Fri, 02 Jan 2026 03:04:35 GMT"}: 30 * time.Second, {"", "Fri, 02 Jan 2026 03:00:00 GMT"}: 0,
		{"NaN", "-1"}: 0, {"", "1e300"}: 1e9 * time.Second,
	} {
		equal(t, given[0]+" "+given[1], retryAfter(http.Header{"Retry-After-Ms": {given[0]}, "Retry-After": {given[1]}}, now), want)
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	eachKind(t, func(t *testing.T, k Kind) {
		for _, h := range []http.Handler{
			mockmodel.NewScriptFunc(func(mockmodel.Asked) step { return step{Text: "half", Hold: make(chan struct{})} }),
			http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body); <-r.Context().Done() }),
		} {
			c := dial(t, k, h)
			c.silence = 10 * time.Millisecond
			if _, _, err := ask(t, c, hello()); !errors.Is(err, ErrCut) || !strings.Contains(err.Error(), "nothing came") {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestInterrupt(t *testing.T) {
	eachKind(t, func(t *testing.T, k Kind) {
		for _, s := range []step{{Text: "half", Hold: make(chan struct{})}, {Fault: mockmodel.RateLimit, RetryAfter: "290"}} {
			c := dial(t, k, mockmodel.NewScript(s))
			c.sleep = sleep
			ctx, cancel := context.WithCancel(t.Context())
			turn, err := c.Stream(ctx, hello(), func(Event) { cancel() })
			if cancel(); !errors.Is(err, context.Canceled) || turn.Message.Blocks != nil {
				t.Errorf("got %+v, %v", turn, err)
			}
		}
	})
}

func TestMalformedCallsAreHandedOnAndCanBeSentBack(t *testing.T) {
	eachKind(t, func(t *testing.T, k Kind) {
		calls := []mockmodel.Call{{Name: "bash", Arguments: `{"command": "ls`}, {Name: "no such.tool", Arguments: "[1]"}, {Name: "bash"}}
		script := mockmodel.NewScript(step{Calls: calls}, step{Text: "sorry"})
		var got []string
		for _, call := range converse(t, dial(t, k, script), new(hello()))[0].Message.Calls() {
			got = append(got, call.Name+" "+call.Arguments)
		}
		equal(t, "calls", got, []string{`bash {"command": "ls`, "no such.tool [1]", "bash {}"})
		equal(t, "sent back", script.Asked()[1].Messages[1].Calls[0].Arguments, `{"INVALID_JSON":"{\"command\": \"ls"}`)
	})
}

func TestAConversationGoesOnFromItsJSONWithEitherProvider(t *testing.T) {
	eachKind(t, func(t *testing.T, first Kind) {
		const thought = "\n <a> & \u2028 é\t"
		r := hello()
		converse(t, dial(t, first, mockmodel.NewScript(
			step{Reasoning: thought, Redacted: true, Text: "\n\n", Calls: []mockmodel.Call{mockmodel.Bash("ls")}}, step{Reasoning: "only"})), &r)
		logged := asJSON(append(r.Messages, UserText(" "), UserText("go on")))
		eachKind(t, func(t *testing.T, second Kind) {
			r := Request{Tools: []Tool{{Name: "bare"}, {Name: "untyped", Schema: []byte(`{"properties":{}}`)}}, NoCalls: true}
			must(t, json.Unmarshal([]byte(logged), &r.Messages))
			script := mockmodel.NewScript(step{Text: "ok"})
			converse(t, dial(t, second, script), &r)
			asked := script.Asked()[0]
			equal(t, "refusal", asked.Rejected, "")
			equal(t, "tool_choice none", asked.NoCalls, true)
			equal(t, "reasoning", asked.Messages[1].Reasoning, map[bool]string{true: thought}[first == second])
			equal(t, "redacted", strings.Contains(string(asked.Body), "redacted_thinking"), first == Anthropic && second == Anthropic)
		})
	})
}

func TestRefusedSignaturesAreLeftOutFromThenOn(t *testing.T) {
	ls := []mockmodel.Call{mockmodel.Bash("ls")}
	script := mockmodel.NewScript(step{Reasoning: "old", Text: "a"}, step{Reasoning: "new", Calls: ls}, step{Text: "b"})
	c, r := dial(t, Anthropic, script), hello()
	converse(t, c, &r)
	r.Messages[1].Blocks[0].Reasoning.Text = "edited"
	r.Messages = append(r.Messages, UserText("more"))
	converse(t, c, &r)
	asked := script.Asked()
	if len(asked) != 4 || !strings.Contains(asked[1].Rejected, "signature") {
		t.Fatalf("%d requests; the second: %q", len(asked), asked[1].Rejected)
	}
	equal(t, "reasoning", []string{asked[3].Messages[1].Reasoning, asked[3].Messages[3].Reasoning}, []string{"", "new"})

	_, _, err := ask(t, dial(t, Anthropic, answering(400, "Invalid `signature` in `thinking` block")), r)
	equal(t, "a server that is never content", errors.Is(err, ErrRejected), true)
}

func TestParametersThatAServerRefusesAreReplacedOnce(t *testing.T) {
	script := mockmodel.NewScript(step{Reasoning: "hm", Calls: []mockmodel.Call{mockmodel.Bash("ls")}}, step{Text: "a"}, step{Text: "b"})
	var refused atomic.Int32
	fields := []string{"max_tokens", "stream_options", "reasoning_content"}
	c := dial(t, OpenAI, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if i := slices.IndexFunc(fields, func(f string) bool { return strings.Contains(string(body), f) }); i >= 0 {
			refused.Add(1)
			answering(400, `{"error":{"message":"Unsupported parameter: '`+fields[i]+`'"}}`)(w, r)
			return
		}
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		script.ServeHTTP(w, r)
	}))
	r := hello()
	converse(t, c, &r)
	r.Messages = append(r.Messages, UserText("more"))
	usage := converse(t, c, &r)[0].Usage
	equal(t, "refusals", refused.Load(), 3)
	equal(t, "estimated", usage.Estimated && usage.Input > 50, true)
	equal(t, "limit", strings.Contains(string(script.Asked()[2].Body), `"max_completion_tokens":1000`), true)

	_, _, err := ask(t, dial(t, OpenAI, answering(400, "unsupported: "+strings.Join(fields, " "))), r)
	equal(t, "a server that is never content", errors.Is(err, ErrRejected), true)
}

func TestMessagesServersOfEveryAge(t *testing.T) {
	// An old server need not say what it dislikes, so it gets its version first.
	for version, complaint := range map[string]string{"2023-06-01": "bad request", "2026-10-21": "anthropic-version: not a valid version"} {
		script := mockmodel.NewScript(step{Text: "ok"})
		converse(t, dial(t, Anthropic, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Anthropic-Version") != version {
				answering(400, `{"error":{"message":"`+complaint+`"}}`)(w, r)
				return
			}
			script.ServeHTTP(w, r)
		})), new(hello()))
		equal(t, "key", script.Asked()[0].Header.Get("X-Api-Key"), testKey)
		equal(t, "token", script.Asked()[0].Header.Get("Authorization"), "Bearer "+testKey)
	}
}

func TestChatCountsCacheWrites(t *testing.T) {
	for written, want := range map[string]Usage{"30": {Input: 10, CacheRead: 60, CacheWrite: 30}, "99": {CacheRead: 60, CacheWrite: 40}} {
		turn, err := decode(OpenAI, strings.NewReader(`data: {"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}],"usage":{"prompt_tokens":100,`+
			`"completion_tokens":1,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":`+written+"}}}\n\n"))
		must(t, err)
		want.Output = 1
		equal(t, written, turn.Usage, want)
	}
}

func TestPrices(t *testing.T) {
	for model, want := range map[string]float64{"claude-haiku-4-5": 16.3, "claude-haiku-4-5-20251001": 16.3, "gpt-4.1-2025-04-14": 27.5, "claude-fable-5": 163} {
		info, known := Lookup(model)
		if got := info.Cost(Usage{Input: 1e6, Output: 2e6, CacheRead: 3e6, CacheWrite: 4e6}); !known || got != want {
			t.Errorf("%s costs %v, want %v", model, got, want)
		}
	}
	for model, want := range map[string]bool{
		Anthropic.defaultModel(): true, OpenAI.defaultModel(): true, "": false, "gpt-5-pro": false, "claude-opus-5-9": false, "x/gpt-5": false,
	} {
		_, known := Lookup(model)
		equal(t, model, known, want)
	}
}
