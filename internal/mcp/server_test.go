package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"
)

// echoBox prints each command, and runs "hang" until it is killed.
type echoBox struct{ running atomic.Int32 }

func (b *echoBox) Run(ctx context.Context, c Command, out io.Writer) (Ending, error) {
	b.running.Add(1)
	defer b.running.Add(-1)
	c.Started()
	if c.Script == "hang" {
		<-ctx.Done()
		return Ending{}, ctx.Err()
	}
	_, err := fmt.Fprint(out, c.Script, " within ", c.Within)
	return Ending{}, err
}

func (*echoBox) Status(context.Context, io.Writer) error               { return nil }
func (*echoBox) Diff(context.Context, []string, bool, io.Writer) error { return nil }

type client struct {
	t   *testing.T
	in  io.WriteCloser
	out *bufio.Reader
}

const stateless = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`

func connect(t *testing.T) *client {
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	box, served := new(echoBox), make(chan error)
	go func() { served <- (&Server{Box: box}).Serve(context.Background(), in, out) }()
	t.Cleanup(func() {
		_ = toServer.Close()
		if err := <-served; err != nil || box.running.Load() != 0 {
			t.Errorf("the server ended with %v, and %d commands", err, box.running.Load())
		}
	})
	return &client{t, toServer, bufio.NewReader(fromServer)}
}

func (c *client) send(line string) { _, _ = io.WriteString(c.in, line+"\n") }

// expect wants the next line from the server to hold each part.
func (c *client) expect(parts ...string) {
	c.t.Helper()
	line, _ := c.out.ReadString('\n')
	for _, part := range parts {
		if !strings.Contains(line, part) {
			c.t.Fatalf("want %s in %.500s", part, line)
		}
	}
}

func (c *client) ask(line string, parts ...string) {
	c.t.Helper()
	sent := make(chan struct{})
	go func() { c.send(line); close(sent) }()
	c.expect(parts...)
	<-sent
}

func ask(id any, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":%q,"params":{%s}}`, id, method, params)
}

func call(id any, tool, args string) string {
	return ask(id, "tools/call", fmt.Sprintf(`%s,"name":%q,"arguments":%s`, stateless, tool, args))
}

func TestHandshake(t *testing.T) {
	c := connect(t)
	c.ask(ask(0, "ping", ""), `{"jsonrpc":"2.0","id":0,"result":{}}`)
	c.ask(ask(1, "tools/list", ""), "-32600")
	c.ask(ask(1, "server/discover", ""), "-32601")
	c.ask(ask(1, "initialize", ""), "-32602")
	for _, unknown := range []string{"1999-01-01", statelessVersion} {
		c.ask(ask(1, "initialize", `"protocolVersion":"`+unknown+`"`), `"protocolVersion":"2025-11-25"`)
	}
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	c.send(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"run","arguments":{"command":"x"}}}`)
	c.send(`{"jsonrpc":"2.0","id":9,"result":{}}`)
	c.ask("\ufeff"+ask(`"a"`, "tools/list", "")+"\r", `"id":"a","result":{"tools":[`)
	c.ask(call(12345678901234567, "run", `{"command":"x"}`), `"id":12345678901234567,`, "job 1: exit 0")
	c.ask(ask(1, "tools/list", `"cursor":"x"`), "-32602")
}

func TestStatelessRequests(t *testing.T) {
	c := connect(t)
	c.ask(ask(1, "server/discover", stateless), `"supportedVersions":["2026-07-28",`, `"resultType":"complete"`, `"ttlMs":0`, "/serverInfo")
	c.ask(ask(1, "tools/list", stateless), `"cacheScope":"private"`)
	c.ask(ask(1, "ping", stateless), "-32601")
	c.ask(ask(1, "tools/list", strings.Replace(stateless, "2026", "2099", 1)), "-32022", `"requested":"2099-07-28"`, `"supported":["2026-07-28"`)
	c.ask(ask(1, "tools/list", strings.Replace(stateless, "clientCap", "x", 1)), "-32602")
}

func TestBadMessages(t *testing.T) {
	c := connect(t)
	for line, want := range map[string]string{
		`{"jsonrpc":`:                           `"id":null,"error":{"code":-32700`,
		strings.Repeat("[", 20000):              "-32700",
		strings.Repeat("x", 3*MostMessageBytes): "at most 1048576 bytes",
		`7`:                                     "-32600",
		`{"id":4,"method":"ping"}`:              `"id":4,"error":{"code":-32600`,
		ask("null", "ping", ""):                 "-32600",
		ask("{}", "ping", ""):                   `"id":null`,
		"[" + ask(1, "ping", "") + "]":          "a batch needs",
		ask(1, "resources/list", ""):            "-32601",
		ask(1, "tools/call", `"name":5`):        "-32602",
		call(1, "apply", "{}"):                  `no tool \"apply\"`,
	} {
		c.ask(line, want)
	}
	ping := ask(2, "ping", "")
	c.ask(ping+strings.Repeat(" ", MostMessageBytes-len(ping)), `"id":2,"result"`)
}

func TestBadArguments(t *testing.T) {
	c := connect(t)
	c.ask(call(0, "run", `{"command":"x"}`), "x within 2m0s")
	for _, bad := range [][3]string{
		{"run", `[]`, "must be an object"},
		{"run", `{"command":null}`, "needs the argument"},
		{"run", `{"Command":"x"}`, "has no argument"},
		{"run", `{"command":["ls"]}`, "of type string"},
		{"run", `{"command":" "}`, "no command"},
		{"run", `{"command":"a\u0000"}`, "NUL"},
		{"run", `{"command":"` + strings.Repeat("x", MostCommandBytes+1) + `"}`, "at most"},
		{"run", `{"command":"x","timeout_seconds":0}`, "timeout_seconds must"},
		{"run", `{"command":"x","timeout_seconds":1e30}`, "timeout_seconds must"},
		{"output", `{"job":2}`, "no job 2"},
		{"output", `{"job":1,"offset":-1}`, "offset must"},
		{"output", `{"job":1,"offset":999}`, "offset must"},
		{"output", `{"job":1,"wait_seconds":601}`, "wait_seconds must"},
		{"stop", `{"job":1,"offset":0}`, "has no argument"},
		{"diff", `{"paths":[1]}`, "array of strings"},
		{"diff", `{"paths":[""]}`, "at most 256 paths"},
	} {
		c.ask(call(1, bad[0], bad[1]), `"isError":true`, bad[2])
	}
}

func TestBatch(t *testing.T) {
	c := connect(t)
	c.ask(ask(1, "initialize", `"protocolVersion":"2025-03-26"`), "2025-03-26")
	c.send(`[{"jsonrpc":"2.0","method":"notifications/initialized"}]`)
	c.ask("["+call(2, "run", `{"command":"x"}`)+`,{"jsonrpc":"2.0","method":"n"},`+ask(3, "ping", "")+",1]", "[{", `"id":2`, `"id":3`, "-32600", "}]")
	c.ask("[]", "-32600")
}

func TestCancelledCallGetsNoAnswer(t *testing.T) {
	c := connect(t)
	c.ask(call(1, "run", `{"command":"hang","background":true}`), "job 1: running")
	c.send(call(`"7"`, "output", `{"job":1,"wait_seconds":600}`))
	c.send(call(7, "output", `{"job":1,"wait_seconds":600}`))
	c.ask(call(7, "status", "{}"), "still under way")
	c.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"\u0037"}}`)
	c.send(call(8, "stop", `{"job":1}`))
	c.expect("job 1: stopped")
	c.expect("job 1: stopped")
	c.ask(ask(9, "ping", ""), `"id":9`)
}

func TestLimits(t *testing.T) {
	c := connect(t)
	const hang = `{"command":"hang","background":true}`
	for range MostRunning {
		c.ask(call(1, "run", hang), "running")
	}
	c.ask(call(1, "run", hang), "16 commands are running")
	c.ask(call(1, "stop", `{"job":2}`), "stopped")
	for range MostEnded + 1 {
		c.ask(call(1, "run", `{"command":"x"}`), "exit 0")
	}
	c.ask(call(1, "output", `{"job":2}`), "only the last 32")
	c.ask(call(1, "stop", `{"job":3}`), "stopped")
	c.ask(call(1, "run", `{"command":"x"}`), "exit 0")
	c.ask(call(1, "output", `{"job":3}`), "job 3: stopped") // old, but lately ended
	for id := range MostCalls {
		c.send(call(id, "output", `{"job":1,"wait_seconds":600}`))
	}
	c.ask(call(-1, "status", "{}"), "64 calls are under way")
}

func TestClientThatStopsReading(t *testing.T) {
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	_ = fromServer.Close()
	defer toServer.Close()
	go func() { _, _ = io.WriteString(toServer, call(1, "run", `{"command":"hang","background":true}`)+"\n") }()
	box := new(echoBox)
	if err := (&Server{Box: box}).Serve(context.Background(), in, out); err == nil || box.running.Load() != 0 {
		t.Errorf("the server ended with %v, and %d commands", err, box.running.Load())
	}
}

// protocolOnly takes each write for a whole message.
type protocolOnly struct{ bad atomic.Pointer[string] }

func (p *protocolOnly) Write(line []byte) (int, error) {
	if !utf8.Valid(line) || !json.Valid(line) || bytes.IndexByte(line, '\n') != len(line)-1 {
		p.bad.Store(new(string(line)))
	}
	return len(line), nil
}

func FuzzServe(f *testing.F) {
	f.Add(ask(1, "initialize", `"protocolVersion":"2025-03-26"`) + "\n[" + call(2, "run", `{"command":"hang"}`) + ",3]\n")
	f.Add(call("\"\xff\"", "output", `{"job":1,"offset":3}`))
	f.Add(call(1, "diff", `{"paths":["a"],"stat":true}`) + "\n" + `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	f.Fuzz(func(t *testing.T, input string) {
		box, out := new(echoBox), new(protocolOnly)
		err := (&Server{Box: box}).Serve(context.Background(), strings.NewReader(input), out)
		if err != nil || box.running.Load() != 0 {
			t.Errorf("the server ended with %v, and %d commands", err, box.running.Load())
		}
		if bad := out.bad.Load(); bad != nil {
			t.Errorf("it wrote %q", *bad)
		}
	})
}
