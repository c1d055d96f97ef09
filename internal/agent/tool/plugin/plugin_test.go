package plugin

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestAgainstTheOfficialServer(t *testing.T) {
	type words struct {
		Text string `json:"text"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "s", Version: "1"}, &mcp.ServerOptions{PageSize: 1})
	entered, cancelled := make(chan struct{}), make(chan struct{})
	mcp.AddTool(server, &mcp.Tool{Name: "echo"}, func(_ context.Context, _ *mcp.CallToolRequest, w words) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: w.Text}, &mcp.ImageContent{Data: []byte("x"), MIMEType: "image/png"}}}, nil, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "hang"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		close(entered)
		<-ctx.Done()
		close(cancelled)
		return nil, nil, ctx.Err()
	})
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	session, err := server.Connect(t.Context(), &mcp.IOTransport{Reader: stdin, Writer: stdout}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	c := Connect(fromServer, toServer)
	if err := c.Handshake(t.Context()); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-entered; cancel() }()
	if _, err := c.Call(ctx, "hang", []byte("{}")); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	<-cancelled
	if tools, err := c.Tools(t.Context()); err != nil || len(tools) != 2 {
		t.Errorf("%v, %v", tools, err)
	}
	if out, err := c.Call(t.Context(), "echo", []byte(`{"text":"hi"}`)); err != nil || out != "hi\n[cordon: content of type \"image\" is left out]" {
		t.Errorf("%q, %v", out, err)
	}
	if _, err := c.Call(t.Context(), "echo", []byte(`{"text":1}`)); err == nil {
		t.Error("the server's error was lost")
	}
}

// scripted answers each request with what say gives, and ends at "".
func scripted(t *testing.T, say func(m message) string) *Conn {
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	t.Cleanup(func() { _ = stdout.Close() })
	go func() {
		defer stdout.Close()
		for lines := bufio.NewScanner(stdin); lines.Scan(); {
			var m message
			if json.Unmarshal(lines.Bytes(), &m) != nil || m.Method == "" || m.ID == nil {
				continue
			}
			line := say(m)
			if line == "" {
				return
			}
			_, _ = fmt.Fprintln(stdout, strings.ReplaceAll(line, "ID", string(m.ID)))
		}
	}()
	return Connect(fromServer, toServer)
}

func TestABrokenServerIsAnError(t *testing.T) {
	for want, line := range map[string]string{
		"has ended":           "",
		"bytes long":          strings.Repeat("x", maxMessage),
		"malformed":           "noise\n" + `{"id":7,"method":"sampling/createMessage"}` + "\n" + `{"id":ID,"result":{"tools":1}}`,
		"error 5: no":         `{"id":ID,"error":{"code":5,"message":"no"}}`,
		"more than 100 pages": `{"id":ID,"result":{"nextCursor":"again"}}`,
		"more than 100 tools": `{"id":ID,"result":{"tools":[{},{}],"nextCursor":"again"}}`,
		"asks for input":      `{"id":ID,"result":{"resultType":"input_required"}}`,
	} {
		if _, err := scripted(t, func(message) string { return line }).Tools(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAStatelessServer(t *testing.T) {
	c := scripted(t, func(m message) string {
		if !strings.Contains(string(m.Params), statelessVersion) {
			return `{"id":ID,"error":{"code":-32601,"message":"no handshake"}}`
		}
		return `{"id":ID,"result":{"resultType":"complete","structuredContent":{"n":1}}}`
	})
	err := c.Handshake(t.Context())
	if out, callErr := c.Call(t.Context(), "x", nil); err != nil || out != `{"n":1}` {
		t.Errorf("%q, %v, %v", out, err, callErr)
	}
}

func TestTheHandshakeIsNeverCancelled(t *testing.T) {
	c := &Conn{outbox: make(chan message, maxQueued), waiting: map[string]chan message{}}
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-c.outbox; cancel() }()
	if err := c.Handshake(ctx); !errors.Is(err, context.Canceled) || len(c.outbox) > 0 {
		t.Errorf("%v, and %d more messages", err, len(c.outbox))
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"id":1,"result":{}}` + "\n" + `{"id":1,"result":{}}` + "\n" + `{"id":"a","method":"ping"}`)
	f.Fuzz(func(t *testing.T, said string) {
		c := &Conn{waiting: map[string]chan message{"1": make(chan message, 1)}}
		if err := c.read(strings.NewReader(said)); !errors.Is(err, ErrClosed) {
			t.Error(err)
		}
	})
}
