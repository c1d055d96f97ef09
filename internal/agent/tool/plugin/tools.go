package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// MaxTools bounds those of one server.
	MaxTools = 100
	maxPages = 100

	handshakeVersion = "2025-11-25"
	statelessVersion = "2026-07-28"
)

// params has the members of every method's parameters.
type params struct {
	Meta         *meta           `json:"_meta,omitempty"`
	Version      string          `json:"protocolVersion,omitempty"`
	Capabilities *struct{}       `json:"capabilities,omitempty"`
	Client       *identity       `json:"clientInfo,omitempty"`
	Cursor       string          `json:"cursor,omitempty"`
	Name         string          `json:"name,omitempty"`
	Arguments    json.RawMessage `json:"arguments,omitempty"`
}

type meta struct {
	Version      string   `json:"io.modelcontextprotocol/protocolVersion"`
	Capabilities struct{} `json:"io.modelcontextprotocol/clientCapabilities"`
	Client       identity `json:"io.modelcontextprotocol/clientInfo"`
}

type identity struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// result has the members of every method's result.
type result struct {
	Type       string          `json:"resultType"`
	Version    string          `json:"protocolVersion"`
	Tools      []Tool          `json:"tools"`
	Next       string          `json:"nextCursor"`
	Content    []content       `json:"content"`
	Structured json.RawMessage `json:"structuredContent"`
	IsError    bool            `json:"isError"`
}

type content struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	URI      string `json:"uri"`
	Resource struct {
		Text string `json:"text"`
	} `json:"resource"`
}

// Tool is as a server describes it.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"inputSchema"`
}

// Handshake agrees on a version. A server that refuses to is taken for a stateless one.
func (c *Conn) Handshake(ctx context.Context) error {
	self := identity{"cordon", "1"}
	r, err := c.request(ctx, "initialize", params{Version: handshakeVersion, Capabilities: new(struct{}), Client: &self})
	if _, refused := errors.AsType[*rpcError](err); refused {
		c.meta = &meta{Version: statelessVersion, Client: self}
		if _, again := c.request(ctx, "server/discover", params{}); again == nil {
			return nil
		}
	}
	if err != nil {
		return err
	}
	if !slices.Contains([]string{handshakeVersion, "2025-06-18", "2025-03-26", "2024-11-05"}, r.Version) {
		return fmt.Errorf("the server speaks version %.40q of the protocol, which cordon does not", r.Version)
	}
	c.post(message{Method: "notifications/initialized"})
	return nil
}

// Tools lists what the server offers now.
func (c *Conn) Tools(ctx context.Context) (tools []Tool, err error) {
	var r result
	for range maxPages {
		if r, err = c.request(ctx, "tools/list", params{Cursor: r.Next}); err != nil {
			return nil, err
		}
		if tools = append(tools, r.Tools...); len(tools) > MaxTools {
			return nil, fmt.Errorf("the server has more than %d tools", MaxTools)
		}
		if r.Next == "" {
			return tools, nil
		}
	}
	return nil, fmt.Errorf("the server's list of tools has more than %d pages", maxPages)
}

// Call calls a tool, and returns the text of its result. A result that is marked
// as an error is one.
func (c *Conn) Call(ctx context.Context, name string, args json.RawMessage) (string, error) {
	r, err := c.request(ctx, "tools/call", params{Name: name, Arguments: args})
	if err != nil {
		return "", err
	}
	var parts []string
	for _, item := range r.Content {
		words := cmp.Or(item.Text, item.Resource.Text, item.URI)
		if words == "" && item.Type != "text" {
			words = fmt.Sprintf("[cordon: content of type %.20q is left out]", item.Type)
		}
		parts = append(parts, words)
	}
	out := cmp.Or(strings.Join(parts, "\n"), string(r.Structured), "[cordon: the result is empty]")
	if r.IsError {
		return "", errors.New(out)
	}
	return out, nil
}
