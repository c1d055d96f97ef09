package mockmodel

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// Script is an http.Handler that plays a model through many steps, on Anthropic
// Messages (/v1/messages) and chat completions (/v1/chat/completions). It
// answers 400 to a request that the real API would refuse.
type Script struct {
	next func(Asked) Step

	mu       sync.Mutex
	asked    []Asked
	accepted int
	changed  chan struct{} // closed and replaced at each request
}

// Step is the answer to one request.
type Step struct {
	// Reasoning comes first: signed on Messages, reasoning_content on chat.
	Reasoning string
	// Redacted adds an encrypted reasoning block, on Messages only.
	Redacted bool
	Text     string
	Calls    []Call
	// Usage, if zero, is 10 tokens in and 5 out.
	Usage Usage
	// Truncated ends the turn as the limit on tokens does.
	Truncated bool
	Fault     Fault
	// RetryAfter is the header of a RateLimit, in seconds. The default is 0.01.
	RetryAfter string
	// Hold stops the stream before the turn's end, until the channel is closed
	// or the client has gone.
	Hold <-chan struct{}
}

// Call is a tool call. Arguments is sent as it is, so it may be malformed.
type Call struct{ Name, Arguments string }

// Bash returns the call that runs a command.
func Bash(command string) Call { return Call{"bash", encode(shellInput{command})} }

// Usage is a step's tokens. The counts do not overlap. Chat completions count
// CacheWrite as input.
type Usage struct{ Input, Output, CacheRead, CacheWrite int }

// Fault is a way for a step to fail. A retry gets the next step.
type Fault int

// The faults. Cut and StreamError come after the step's content.
const (
	Cut         Fault = iota + 1 // the connection breaks
	StreamError                  // an error event, of a kind worth retrying
	RateLimit                    // 429 with Retry-After
	Overloaded                   // 529 or 503
	ContextFull                  // 400, in each API's words
	BadKey                       // 401, which repeats the key
	exhausted
)

// Asked is a request to a Script.
type Asked struct {
	// N counts the accepted requests before this one.
	N          int
	Path, Auth string // Auth is as in Request
	Header     http.Header
	Body       []byte
	// Rejected says why the request was refused. It then took no step.
	Rejected string

	Model, System string
	Tools         []string
	NoCalls       bool // tool_choice is none
	Messages      []Said
	Results       []ToolResult // of the whole conversation, in order
}

// Said is a message of a request. Tool results are in Asked.Results; on chat
// completions they make no Said.
type Said struct {
	Role, Text, Reasoning string
	Calls                 []Call
}

// A stage is a wire format that a Script can play.
type stage interface {
	check(a *Asked) error
	// play returns a step's events in two parts: its content, and the turn's end.
	play(a Asked, s Step) (content, end []event)
	failure(f Fault, message string) (status int, body event)
}

// NewScript returns a model that takes one step for each accepted request, and
// answers 400 once it has none left.
func NewScript(steps ...Step) *Script {
	return NewScriptFunc(func(a Asked) Step {
		if a.N >= len(steps) {
			return Step{Fault: exhausted}
		}
		return steps[a.N]
	})
}

// NewScriptFunc returns a model that asks next for each step. Requests that
// overlap call it at the same time.
func NewScriptFunc(next func(Asked) Step) *Script {
	return &Script{next: next, changed: make(chan struct{})}
}

// Asked returns every request so far, also the rejected ones.
func (s *Script) Asked() []Asked {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.asked)
}

// Await waits until n requests have come, or until done yields, and reports
// whether they came.
func (s *Script) Await(n int, done <-chan struct{}) bool {
	for {
		s.mu.Lock()
		count, changed := len(s.asked), s.changed
		s.mu.Unlock()
		if count >= n {
			return true
		}
		select {
		case <-changed:
		case <-done:
			return false
		}
	}
}

func (s *Script) record(a *Asked) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.N = s.accepted; a.Rejected == "" {
		s.accepted++
	}
	s.asked = append(s.asked, *a)
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a := Asked{Path: r.URL.Path, Auth: auth(r), Header: r.Header.Clone()}
	var st stage
	switch r.Method + " " + r.URL.Path {
	case "POST /v1/messages":
		st = messagesStage{}
	case "POST /v1/chat/completions":
		st = chatStage{}
	default:
		a.Rejected = "no such path"
		s.record(&a)
		http.NotFound(w, r)
		return
	}
	var err error
	if a.Body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody)); err == nil {
		err = st.check(&a)
	} else if _, tooLong := errors.AsType[*http.MaxBytesError](err); !tooLong {
		panic(http.ErrAbortHandler) // its sender gave up half way, so nothing was asked
	}
	if err != nil {
		a.Rejected = err.Error()
	}
	s.record(&a)
	if err != nil {
		refuse(w, st, 0, a.Rejected)
		return
	}
	switch step := s.next(a); step.Fault {
	case RateLimit:
		w.Header().Set("Retry-After", cmp.Or(step.RetryAfter, "0.01"))
		refuse(w, st, RateLimit, "Rate limit reached")
	case Overloaded, ContextFull:
		refuse(w, st, step.Fault, "Overloaded")
	case BadKey:
		refuse(w, st, BadKey, "Incorrect API key provided: "+a.Auth)
	case exhausted:
		refuse(w, st, 0, "the script has no more steps")
	default:
		perform(w, r, st, a, step)
	}
}

func refuse(w http.ResponseWriter, st stage, f Fault, message string) {
	status, body := st.failure(f, message)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, encode(body.data))
}

func perform(w http.ResponseWriter, r *http.Request, st stage, a Asked, step Step) {
	step.Usage = cmp.Or(step.Usage, Usage{Input: 10, Output: 5})
	content, end := st.play(a, step)
	stream(w, content)
	if step.Hold != nil {
		select {
		case <-step.Hold:
		case <-r.Context().Done():
			return
		}
	}
	switch step.Fault {
	case Cut:
		panic(http.ErrAbortHandler)
	case StreamError:
		_, failure := st.failure(Overloaded, "Overloaded")
		end = []event{failure}
	}
	stream(w, end)
}

// pieces splits a text in three, as a stream might.
func pieces(text string) (parts []string) {
	runes := []rune(text)
	for part := range slices.Chunk(runes, len(runes)/3+1) {
		parts = append(parts, string(part))
	}
	return parts
}

// sign needs no state, so that a conversation can go on with another Script.
func sign(text string) string {
	sum := sha256.Sum256([]byte("mockmodel\x00" + text))
	return "+/" + base64.StdEncoding.EncodeToString(sum[:])
}

// callID differs for each request of a conversation, also across Scripts.
func callID(prefix string, a Asked, i int) string {
	return fmt.Sprintf("%s_%.4x_%d_%d", prefix, sha256.Sum256(a.Body), a.N, i)
}

func isName(s string, limit int) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return s != "" && len(s) <= limit && strings.Trim(s, allowed) == ""
}

// offer checks and records a tool.
func (a *Asked) offer(name, schemaType string) error {
	switch {
	case !isName(name, 64):
		return fmt.Errorf("tools: %q is not a valid name", name)
	case slices.Contains(a.Tools, name):
		return errors.New("tools: names must be unique")
	case schemaType != "object":
		return fmt.Errorf("tools: the schema of %s must be of type object", name)
	}
	a.Tools = append(a.Tools, name)
	return nil
}

// openCalls holds the ids of the calls that still need a result.
type openCalls []string

func (o *openCalls) answer(id string) error {
	at := slices.Index(*o, id)
	if at < 0 {
		return fmt.Errorf("the tool result %q answers no call of the previous message", id)
	}
	*o = slices.Delete(*o, at, at+1)
	return nil
}

func (o *openCalls) settled() error {
	if len(*o) > 0 {
		return fmt.Errorf("the tool calls %q have no result immediately after", *o)
	}
	return nil
}
