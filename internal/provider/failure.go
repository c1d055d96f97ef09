package provider

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/fault"
)

// maxWait is the longest Retry-After that is waited for.
const maxWait = 5 * time.Minute

// failure is a failed attempt. Its message is the server's, and may hold the
// key: only Client.explain makes it fit to leave the package.
type failure struct {
	kind          error
	status        int
	message, hint string
	header        http.Header
	final         bool // not worth another attempt, whatever its kind
}

func (f *failure) Error() string { return f.kind.Error() }

func malformed(format string, args ...any) error {
	return &failure{kind: ErrProtocol, message: fmt.Sprintf(format, args...)}
}

// asFailure takes any other error for one of reading the stream.
func asFailure(err error) (f *failure) {
	if errors.As(err, &f) {
		return f
	}
	return &failure{kind: ErrCut, message: err.Error()}
}

// unreachable is the failure of a request that got no answer.
func unreachable(err error) error {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	f := &failure{kind: ErrUnavailable, message: err.Error(), hint: "check the base URL, and that the server is running"}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		f.final, f.hint = true, "to trust another authority, name its file in network.upstream_ca"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		f.final, f.hint = true, "the server does not speak TLS; for a local one, use http://"
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		f.final = dns.IsNotFound
	}
	return f
}

// refusal is the failure of a request whose answer is not a stream.
func refusal(resp *http.Response, body []byte) *failure {
	f := reported(resp.StatusCode, body)
	switch f.header = resp.Header; {
	case resp.StatusCode/100 == 3:
		f.kind, f.final, f.message = ErrRejected, true, "a redirect, which is not followed"
		f.hint = "if you trust the new address, give it as --base-url"
		if to, err := resp.Location(); err == nil {
			f.message = "a redirect to " + to.Scheme + "://" + to.Host + to.Path + ", which is not followed"
		}
	case resp.StatusCode/100 == 2 && errors.Is(f.kind, ErrRejected):
		f.kind, f.message = ErrProtocol, "not an event stream: "+f.message
	case resp.StatusCode == http.StatusNotFound:
		f.hint = "check --model, --base-url and --provider"
	}
	return f
}

// complaint is an error as the two APIs and their imitators write it.
type complaint struct {
	Error, Code, Detail, Details json.RawMessage
	Type, Message                string
}

// reported classifies an error's body. The status is 0 in mid-stream.
func reported(status int, body []byte) *failure {
	var c complaint
	_ = json.Unmarshal(body, &c) // what is not JSON is quoted as it is
	if inner := c.Error; json.Unmarshal(inner, &c.Message) != nil {
		_ = json.Unmarshal(inner, &c)
	}
	f := &failure{status: status, message: cmp.Or(c.Message, string(c.Detail), string(body))}
	if code, err := strconv.Atoi(strings.Trim(string(c.Code), `"`)); err == nil && status <= http.StatusOK && 400 <= code && code < 600 {
		status = code
	}
	name, words := c.Type+" "+string(c.Code), strings.ToLower(f.message)
	switch {
	case holds(name, "insufficient_quota", "billing_", "credit_balance_exhausted", "spend_limit_exceeded", "usage_limit_exceeded") ||
		status == http.StatusPaymentRequired || holds(words, "credit balance is too low") ||
		holds(string(c.Details), "spend_limit_reached"): // a 429 that no wait will cure
		f.kind = ErrQuota
	case status == http.StatusRequestEntityTooLarge || strings.HasPrefix(words, "request too large for"):
		f.kind = ErrContextFull // also for one that is over a whole minute's tokens, which is called a rate limit
	case status == http.StatusTooManyRequests || holds(name, "rate_limit"):
		f.kind = ErrRate
	case status == http.StatusUnauthorized || status == http.StatusForbidden || holds(name, "authentication_error", "permission_error", "invalid_api_key"):
		f.kind = ErrAuth
	case holds(name, "context_length_exceeded", "exceed_context_size", "request_too_large") || saysTooLong(words):
		f.kind = ErrContextFull
	case status >= 500 || status == http.StatusRequestTimeout || status == http.StatusConflict ||
		holds(name, "overloaded_error", "server_error") || status == 0 && !holds(name, "invalid_request", "not_found"):
		f.kind = ErrUnavailable
	default:
		f.kind = ErrRejected
	}
	return f
}

// saysTooLong knows the words of servers that have no code for a full context.
func saysTooLong(words string) bool {
	return holds(words, "prompt is too long", "prompt too long", "input is too long", "reduce the length of the messages",
		"maximum context length", "maximum model length", "maximum prompt length", "maximum allowed input length",
		"exceed context limit", "exceeds the context window", "exceeds the available context", "exceeds the maximum number of tokens",
		"context length of only", "context length is only", "context length exceeded", "context window exceeds limit",
		"than the context length", "than the model's context length", "configured context size", "exceeded model token limit")
}

func holds(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// retry says whether to try again after this attempt, and when.
func (f *failure) retry(attempt int) (wait time.Duration, again bool) {
	again = slices.Contains([]error{ErrRate, ErrUnavailable, ErrCut}, f.kind)
	if told := f.header.Get("X-Should-Retry"); told == "true" || told == "false" {
		again = told == "true"
	}
	if !again || f.final || attempt >= maxAttempts {
		return 0, false
	}
	if wait = retryAfter(f.header, time.Now()); wait > 0 {
		return wait, wait <= maxWait
	}
	// As the SDKs do: doubling from half a second, less up to a quarter.
	wait = time.Second / 4 << attempt
	return wait - rand.N(wait/4), true
}

// retryAfter is the wait that a server asked for, or 0.
func retryAfter(h http.Header, now time.Time) time.Duration {
	number := func(name string, unit time.Duration) time.Duration {
		if n, err := strconv.ParseFloat(h.Get(name), 64); err == nil && n > 0 {
			return time.Duration(min(n, 1e9) * float64(unit))
		}
		return 0
	}
	var until time.Duration
	if date, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		until = max(date.Sub(now), 0)
	}
	return cmp.Or(number("Retry-After-Ms", time.Millisecond), number("Retry-After", time.Second), until)
}

// nextStep is the hint for a failure that has no better one.
func nextStep(kind error) string {
	switch {
	case errors.Is(kind, ErrQuota):
		return "add credit to the account or raise its spending limit, or use another key or --provider"
	case errors.Is(kind, ErrRejected):
		return "check --model, and that this model can call tools"
	case errors.Is(kind, ErrProtocol):
		return "check --base-url and --provider"
	case errors.Is(kind, ErrContextFull):
		return "shorten the prompt, or name a --model with a larger context"
	}
	return "try again later; what the agent has done so far is kept"
}

// explain turns a failure into the error that a person reads.
func (c *Client) explain(f *failure) error {
	from, hint := c.Host(), cmp.Or(f.hint, nextStep(f.kind))
	if f.status != 0 {
		from += " answered " + strconv.Itoa(f.status)
	}
	if id := cmp.Or(f.header.Get("Request-Id"), f.header.Get("X-Request-Id")); id != "" {
		from += " to request " + c.quote(id)
	}
	if errors.Is(f.kind, ErrAuth) {
		hint = c.keyHint()
	} else if wait := retryAfter(f.header, time.Now()); wait > maxWait {
		hint = "the server asks to try again in " + wait.Round(time.Second).String()
	}
	return fault.New("%w: %s: %s", f.kind, from, cmp.Or(c.quote(f.message), "no reason given")).Hint("%s", hint)
}
