//go:build linux

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// toolArgs are the arguments of a call, as a model might spell them.
type toolArgs map[string]any

// mcpClient is the official client, talking to a process of the world's user.
type mcpClient struct {
	*sdk.ClientSession
	w     *world
	cmd   *exec.Cmd
	stdin io.Closer
	// wait returns all that the server wrote, once it has ended.
	wait func() result
}

// mcp starts `cordon mcp`, and ends whichever box it has used with the test.
func (w *world) mcp(flags ...string) *mcpClient {
	w.t.Helper()
	w.downAfterwards()
	return w.connect(w.command("cordon", append([]string{"mcp"}, flags...)...), "")
}

func (w *world) downAfterwards() {
	w.t.Cleanup(func() {
		for _, name := range []string{"harness", "mcp", "default", "held"} {
			w.cordon("down", "-b", name) // most do not exist
		}
	})
}

// connect speaks this version of the protocol, or the newest.
func (w *world) connect(cmd *exec.Cmd, version string) *mcpClient {
	w.t.Helper()
	stdin, err := cmd.StdinPipe()
	must(w.t, err)
	var stdout, stderr bytes.Buffer
	heard, said := io.Pipe()
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&stdout, said), &stderr
	must(w.t, cmd.Start())
	c := &mcpClient{w: w, cmd: cmd, stdin: stdin, wait: sync.OnceValue(func() result {
		_ = cmd.Wait()
		_ = said.Close()
		return result{w.t, cmd.Args, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	})}
	go c.wait()
	w.t.Cleanup(func() {
		_ = stdin.Close()
		c.wait()
	})
	client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil)
	transport := &sdk.IOTransport{Reader: io.NopCloser(heard), Writer: stdin}
	if c.ClientSession, err = client.Connect(context.Background(), transport, &sdk.ClientSessionOptions{ProtocolVersion: version}); err != nil {
		_ = stdin.Close()
		c.wait().fail("connecting: %v", err)
	}
	return c
}

// call gives a tool's text as stdout, and an error as status 1.
func (c *mcpClient) call(tool string, args toolArgs) result {
	c.w.t.Helper()
	res, err := c.CallTool(context.Background(), &sdk.CallToolParams{Name: tool, Arguments: args})
	must(c.w.t, err)
	r := result{t: c.w.t, args: []string{tool, fmt.Sprintf("%.200v", args)}}
	for _, part := range res.Content {
		r.stdout += part.(*sdk.TextContent).Text
	}
	if res.IsError {
		r.code = 1
	}
	return r
}

func (c *mcpClient) sh(script string) result {
	c.w.t.Helper()
	return c.call("run", toolArgs{"command": script})
}

// hangUp closes the server's input, and wants nothing but protocol from it.
func (c *mcpClient) hangUp() result {
	c.w.t.Helper()
	_ = c.stdin.Close()
	r := c.wait()
	for line := range strings.Lines(r.stdout) {
		var message struct{ JSONRPC string }
		if json.Unmarshal([]byte(line), &message) != nil || message.JSONRPC != "2.0" {
			r.fail("stdout has the line %q", line)
		}
	}
	return r
}
