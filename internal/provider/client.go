package provider

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"cordon/internal/secret"
	"cordon/internal/text"
)

const (
	maxAttempts = 5
	maxSilence  = 10 * time.Minute // a local model can read a long prompt for minutes
	maxErrBody  = 64 << 10
)

// Config says which model to talk to. Lookup and Getenv are required.
type Config struct {
	// Kind, if empty, follows from the model, the base URL, or the key that is set.
	Kind Kind
	// Model, if empty, is the provider's default.
	Model string
	// BaseURL, if empty, is the variable of the provider's SDK, or else the
	// provider's own.
	BaseURL string
	// Lookup finds a key, as secret.Store.Lookup does.
	Lookup func(name string) (string, error)
	// Bindings are the operator's. A key that they name goes to their hosts only.
	Bindings []secret.Binding
	// UpstreamCAs are files of more roots to trust.
	UpstreamCAs []string
	Getenv      func(string) string
}

// Client talks to one model. It is safe for concurrent use.
type Client struct {
	endpoint
	model string
	// Being a transport and not an http.Client, it follows no redirect.
	transport *http.Transport
	dialect   dialect
	learnt    learnt

	// The clock, which tests replace.
	silence time.Duration
	sleep   func(context.Context, time.Duration) error
}

// A dialect is one protocol.
type dialect interface {
	// headers adds those that are the protocol's own.
	headers(h http.Header, key string, q quirks)
	encode(model string, r Request, q quirks) ([]byte, error)
	// decode reads a stream into d. It returns nil only for a whole turn.
	decode(events *eventReader, d *draft) error
}

// New finds the key and checks where it may go. It opens no connection.
func New(cfg Config) (*Client, error) {
	e, err := newEndpoint(cfg)
	if err != nil {
		return nil, err
	}
	c := &Client{endpoint: e, model: cmp.Or(cfg.Model, e.kind.defaultModel()), dialect: messages{}, silence: maxSilence, sleep: sleep}
	if e.kind == OpenAI {
		c.dialect = chat{}
	}
	c.learnt.quirks = quirks{official: e.official(), completionTokens: e.official(), oldVersion: !e.official()}
	if c.transport, err = e.newTransport(cfg); err != nil {
		return nil, err
	}
	return c, nil
}

// Kind is the protocol in use.
func (c *Client) Kind() Kind { return c.kind }

// Model is the name that requests carry.
func (c *Client) Model() string { return c.model }

// Host is the server's name, with the port if the base URL has one.
func (c *Client) Host() string { return c.urls[0].Host }

// Official reports whether the server is the provider's own.
func (c *Client) Official() bool { return c.official() }

// Key is the key in use, or "". It is for a redactor to know.
func (c *Client) Key() string { return c.key }

// Close ends the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Stream asks for the next turn, and retries what is worth it. It calls report,
// which may be nil, on the caller's goroutine. With an error, the Turn holds
// nothing but the Usage that the server had counted for the last attempt.
func (c *Client) Stream(ctx context.Context, r Request, report func(Event)) (Turn, error) {
	if report == nil {
		report = func(Event) {}
	}
	for attempt := 1; ; {
		q := c.learnt.get()
		body, err := c.dialect.encode(c.model, r, q)
		if err != nil {
			return Turn{}, err
		}
		d := &draft{report: report}
		if err = c.try(ctx, body, d); err == nil {
			return d.turn(r, len(body)), nil
		}
		if ctx.Err() != nil {
			return Turn{Usage: d.usage}, ctx.Err()
		}
		f := asFailure(err)
		// Each adaptation is made once, so it need not count as an attempt.
		if d.size == 0 && c.learnt.adapt(c.kind, q, r, f) {
			continue
		}
		wait, again := f.retry(attempt)
		if err = c.explain(f); !again {
			return Turn{Usage: d.usage}, err
		}
		report(Event{Retry: &Retry{Wait: wait, Err: err, Usage: d.usage}})
		if err := c.sleep(ctx, wait); err != nil {
			return Turn{}, err
		}
		attempt++
	}
}

// try makes one attempt. Where the base URL can be read in two ways, a 404 that
// is not about the model leads to the other, until one has worked.
func (c *Client) try(ctx context.Context, body []byte, d *draft) (first error) {
	urls := c.urls
	if found := c.learnt.url.Load(); found != nil {
		urls = []*url.URL{found}
	}
	for _, u := range urls {
		err := c.post(ctx, u, body, d)
		if err == nil {
			c.learnt.url.Store(u)
			return nil
		}
		if f := asFailure(err); f.status != http.StatusNotFound || strings.Contains(f.message, c.model) {
			return err
		}
		first = cmp.Or(first, err)
	}
	return first
}

func (c *Client) post(ctx context.Context, u *url.URL, body []byte, d *draft) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silent := &failure{kind: ErrCut, message: "nothing came for " + c.silence.String()}
	watchdog := time.AfterFunc(c.silence, func() { cancel(silent) })
	defer func() {
		if watchdog.Stop(); err != nil && errors.Is(context.Cause(ctx), silent) {
			err = silent
		}
	}()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), bytes.NewReader(body))
	if err != nil {
		return &failure{kind: ErrRejected, message: "the base URL cannot be used"}
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"cordon"}}
	if c.key != "" {
		req.Header.Set("Authorization", "Bearer "+c.key)
	}
	c.dialect.headers(req.Header, c.key, c.learnt.get())
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return unreachable(err)
	}
	defer func() { _ = resp.Body.Close() }()

	stream := &watched{resp.Body, func() { watchdog.Reset(c.silence) }}
	media, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if resp.StatusCode != http.StatusOK || media == "application/json" || media == "text/html" {
		data, _ := io.ReadAll(io.LimitReader(stream, maxErrBody)) // the status says enough without it
		return refusal(resp, data)
	}
	if err = c.dialect.decode(newEventReader(stream), d); err == nil {
		// Reading to the end keeps the connection, if the server ends it promptly.
		watchdog.Reset(100 * time.Millisecond)
		_, _ = io.CopyN(io.Discard, resp.Body, maxErrBody)
	}
	return err
}

// watched is a reader that says when bytes have come.
type watched struct {
	io.Reader
	alive func()
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if n > 0 {
		w.alive()
	}
	return n, err
}

// quote makes a server's words fit to show: without the key, on one line, short.
func (c *Client) quote(words string) string {
	if c.key != "" {
		inJSON, _ := json.Marshal(c.key) // a string always encodes
		for _, form := range []string{c.key, url.QueryEscape(c.key), strings.ReplaceAll(c.key, "/", `\/`), strings.Trim(string(inJSON), `"`)} {
			if len(form) >= minKey {
				words = strings.ReplaceAll(words, form, "[key]")
			}
		}
	}
	if words = strings.Join(strings.Fields(words), " "); len(words) > 500 {
		words = strings.ToValidUTF8(words[:500], "") + "..."
	}
	return text.Escape(words)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
