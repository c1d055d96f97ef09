// Package plugin is a thin client of the Model Context Protocol over stdio. It
// lists a server's tools and calls them, and takes all that the server says as
// hostile. It offers the server nothing: no roots, sampling or elicitation.
package plugin

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
)

const (
	maxMessage = 4 << 20
	maxID      = 256
	// maxQueued bounds the messages that a server has not read yet.
	maxQueued    = 64
	codeNoMethod = -32601
)

// ErrClosed is in the chain of the error of a call to a server that has gone.
var ErrClosed = errors.New("the connection has ended")

type message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *rpcError) Error() string {
	return fmt.Sprintf("the server answered with error %d: %s", e.Code, e.Message)
}

// Conn is a connection to one server. After Handshake it is safe for concurrent use.
type Conn struct {
	outbox chan message
	done   chan struct{}
	cause  error // set before done is closed
	meta   *meta // nil unless the server is stateless

	mu      sync.Mutex
	last    int
	waiting map[string]chan message
}

// Connect starts reading a server's stdout. It closes that, and the server's
// stdin, when the former ends or breaks the limits.
func Connect(stdout io.ReadCloser, stdin io.WriteCloser) *Conn {
	c := &Conn{outbox: make(chan message, maxQueued), done: make(chan struct{}), waiting: map[string]chan message{}}
	go func() {
		c.cause = c.read(stdout)
		close(c.done)
		_, _ = stdout.Close(), stdin.Close()
	}()
	go c.write(stdin)
	return c
}

func (c *Conn) write(w io.Writer) {
	for {
		select {
		case m := <-c.outbox:
			m.JSONRPC = "2.0"
			_ = json.NewEncoder(w).Encode(m) // a server that takes nothing answers nothing
		case <-c.done:
			return
		}
	}
}

// post sends a message that may be lost if the server is not reading.
func (c *Conn) post(m message) {
	select {
	case c.outbox <- m:
	default:
	}
}

func (c *Conn) read(r io.Reader) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		var m message
		switch err := json.Unmarshal(lines.Bytes(), &m); {
		case err != nil, m.ID == nil, len(m.ID) > maxID: // stray output, or a notification
		case m.Method == "ping":
			c.post(message{ID: m.ID, Result: json.RawMessage("{}")})
		case m.Method != "":
			c.post(message{ID: m.ID, Error: &rpcError{codeNoMethod, "cordon offers a server nothing"}})
		default:
			if answer := c.take(string(m.ID)); answer != nil {
				answer <- m
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%w: a message was over %d bytes long", ErrClosed, maxMessage)
	}
	return ErrClosed
}

func (c *Conn) take(id string) chan message {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := c.waiting[id]
	delete(c.waiting, id)
	return answer
}

// request waits for one answer.
func (c *Conn) request(ctx context.Context, method string, p params) (r result, err error) {
	p.Meta = c.meta
	encoded, err := json.Marshal(p)
	if err != nil {
		return r, err
	}
	answer := make(chan message, 1)
	c.mu.Lock()
	c.last++
	id := strconv.Itoa(c.last)
	c.waiting[id] = answer
	c.mu.Unlock()
	defer c.take(id)

	for outbox := c.outbox; ; outbox = nil {
		select {
		case outbox <- message{ID: json.RawMessage(id), Method: method, Params: encoded}:
		case m := <-answer:
			return decode(m)
		case <-c.done:
			if len(answer) > 0 { // its last words
				return decode(<-answer)
			}
			return r, c.cause
		case <-ctx.Done():
			if sent := outbox == nil; sent && method != "initialize" { // the protocol lets no other be cancelled
				c.post(message{Method: "notifications/cancelled", Params: json.RawMessage(`{"requestId":` + id + `}`)})
			}
			return r, context.Cause(ctx)
		}
	}
}

func decode(m message) (r result, err error) {
	if m.Error != nil {
		return r, m.Error
	}
	if err := json.Unmarshal(m.Result, &r); err != nil {
		return r, fmt.Errorf("the server's answer is malformed: %w", err)
	}
	if r.Type != "" && r.Type != "complete" {
		return r, errors.New("the server asks for input, which cordon does not give")
	}
	return r, nil
}
