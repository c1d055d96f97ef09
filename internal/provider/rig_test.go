package provider

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"cordon/internal/secret"
	"cordon/internal/testenv"
)

func init() { testenv.Seed(200) }

const testKey = "made-up/key-0123456789"

func eachKind(t *testing.T, f func(*testing.T, Kind)) {
	for _, k := range []Kind{Anthropic, OpenAI} {
		t.Run(string(k), func(t *testing.T) { f(t, k) })
	}
}

// config sees the variables of pairs, and no others.
func config(k Kind, base string, pairs ...string) Config {
	env := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		env[pairs[i]] = pairs[i+1]
	}
	return Config{Kind: k, Model: "mock", BaseURL: base, Getenv: func(name string) string { return env[name] },
		Lookup: func(name string) (string, error) {
			if env[name] == "" {
				return "", fmt.Errorf("%s %w", name, secret.ErrNotSet)
			}
			return env[name], nil
		}}
}

func serve(t *testing.T, h http.Handler) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.URL
}

// open returns a client that does not wait between attempts, and that dials
// nothing but a loopback address, however wrong its endpoint is.
func open(t *testing.T, cfg Config) *Client {
	t.Helper()
	c, err := New(cfg)
	must(t, err)
	t.Cleanup(c.Close)
	c.sleep = func(context.Context, time.Duration) error { return nil }
	connect := c.transport.DialContext
	c.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if !strings.HasPrefix(address, "127.0.0.1:") {
			return nil, &failure{kind: ErrRejected, message: "a test would have dialled " + address}
		}
		return connect(ctx, network, address)
	}
	return c
}

func dial(t *testing.T, k Kind, h http.Handler) *Client {
	t.Helper()
	return open(t, config(k, serve(t, h), k.KeyName(), testKey))
}

func hello() Request {
	return Request{System: "Be brief.", Messages: []Message{UserText("Fix <main.go> & say “done” 🙂")}, MaxTokens: 1000, Tools: []Tool{
		{"bash", "Runs a command.", []byte(`{"type":"object","properties":{"command":{"type":"string"}},"required":["command"]}`)},
	}}
}

// ask streams a turn, and collects the retries.
func ask(t *testing.T, c *Client, r Request) (turn Turn, retries []Retry, err error) {
	turn, err = c.Stream(t.Context(), r, func(e Event) {
		if e.Retry != nil {
			retries = append(retries, *e.Retry)
		}
	})
	return turn, retries, err
}

// converse answers every call until the model makes none. A turn's second call
// fails.
func converse(t *testing.T, c *Client, r *Request) (turns []Turn) {
	t.Helper()
	for {
		turn, _, err := ask(t, c, *r)
		must(t, err)
		turns, r.Messages = append(turns, turn), append(r.Messages, turn.Message)
		if turn.Stop != StopTools {
			return turns
		}
		for i, call := range turn.Message.Calls() {
			r.Messages = append(r.Messages, Message{User, []Block{{Result: &ToolResult{call.ID, "ran " + call.ID, i == 1}}}})
		}
	}
}

func answering(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}
