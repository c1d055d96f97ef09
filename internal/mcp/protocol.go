package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"
)

const (
	statelessVersion = "2026-07-28"
	batchingVersion  = "2025-03-26"
)

// versions lists those that are spoken, newest first. All but the first have a handshake.
func versions() []string {
	return []string{statelessVersion, "2025-11-25", "2025-06-18", batchingVersion, "2024-11-05"}
}

const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeNoMethod       = -32601
	codeInvalidParams  = -32602
	codeInternal       = -32603
	codeVersion        = -32022
)

type request struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	// These mark a response, though the server never asks for one.
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

// params has the members of every method's parameters.
type params struct {
	Meta struct {
		Version      string    `json:"io.modelcontextprotocol/protocolVersion"`
		Capabilities *struct{} `json:"io.modelcontextprotocol/clientCapabilities"`
	} `json:"_meta"`
	ProtocolVersion string          `json:"protocolVersion"`
	Cursor          string          `json:"cursor"`
	Name            string          `json:"name"`
	Arguments       json.RawMessage `json:"arguments"`
	RequestID       json.RawMessage `json:"requestId"`
}

type response struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  *result         `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

// result has the members of every method's result.
type result struct {
	Type       string      `json:"resultType,omitempty"`
	Meta       *resultMeta `json:"_meta,omitempty"`
	TTL        *int        `json:"ttlMs,omitempty"`
	CacheScope string      `json:"cacheScope,omitempty"`

	ProtocolVersion   string        `json:"protocolVersion,omitempty"`
	SupportedVersions []string      `json:"supportedVersions,omitempty"`
	ServerInfo        *identity     `json:"serverInfo,omitempty"`
	Capabilities      *capabilities `json:"capabilities,omitempty"`
	Instructions      string        `json:"instructions,omitempty"`
	Tools             []tool        `json:"tools,omitempty"`
	Content           []content     `json:"content,omitempty"`
	IsError           bool          `json:"isError,omitempty"`
}

type resultMeta struct {
	ServerInfo *identity `json:"io.modelcontextprotocol/serverInfo"`
}

type identity struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

type capabilities struct {
	Tools struct{} `json:"tools"`
}

type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type rpcError struct {
	Code    int              `json:"code"`
	Message string           `json:"message"`
	Data    *versionMismatch `json:"data,omitempty"`
}

type versionMismatch struct {
	Supported []string `json:"supported"`
	Requested string   `json:"requested"`
}

func errorf(code int, format string, args ...any) *rpcError {
	return &rpcError{Code: code, Message: fmt.Sprintf(format, args...)}
}

func failure(id json.RawMessage, err *rpcError) []byte { return encode(response{ID: id, Error: err}) }

func encode(r response) []byte {
	r.JSONRPC = "2.0"
	data, _ := json.Marshal(r) // all that is raw in it has been parsed
	return data
}

// idKey is the same for each spelling of an id, and empty for what is none.
func idKey(id json.RawMessage) string {
	var name string
	var number json.Number
	switch {
	case len(id) == 0 || id[0] == 'n' || !utf8.Valid(id):
	case json.Unmarshal(id, &name) == nil:
		return `"` + name
	case json.Unmarshal(id, &number) == nil:
		return number.String()
	}
	return ""
}

// handle takes one message, which is valid JSON.
func (s *Server) handle(message []byte, send reply) {
	var r request
	var p params
	malformed := json.Unmarshal(message, &r) != nil || r.JSONRPC != "2.0" || r.Method == ""
	var badParams error
	if r.Params != nil {
		badParams = json.Unmarshal(r.Params, &p)
	}
	var err *rpcError
	switch {
	case r.Method == "" && (r.Result != nil || r.Error != nil):
		send(nil)
	case r.ID != nil && idKey(r.ID) == "":
		r.ID, err = nil, errorf(codeInvalidRequest, "an id is a string or a number")
	case malformed:
		err = errorf(codeInvalidRequest, `a request is an object with "jsonrpc": "2.0" and a method`)
	case r.ID == nil:
		if r.Method == "notifications/cancelled" {
			s.cancel(p.RequestID)
		}
		send(nil)
	case badParams != nil:
		err = errorf(codeInvalidParams, "the parameters are not those of %.64q", r.Method)
	default:
		err = s.serve(r, p, send)
	}
	if err != nil {
		send(failure(r.ID, err))
	}
}

// serve replies to a request, now or later, unless it returns an error.
func (s *Server) serve(r request, p params, send reply) *rpcError {
	stateless := p.Meta.Version == statelessVersion
	switch asked := p.Meta.Version; {
	case asked != "" && !slices.Contains(versions(), asked):
		return &rpcError{codeVersion, "unsupported protocol version", &versionMismatch{versions(), asked}}
	case stateless && p.Meta.Capabilities == nil:
		return errorf(codeInvalidParams, "_meta lacks io.modelcontextprotocol/clientCapabilities")
	}
	self := &identity{"cordon", s.Version}
	success := func(res result) []byte {
		if stateless {
			res.Type, res.Meta = "complete", &resultMeta{self}
			if res.Content == nil {
				res.TTL, res.CacheScope = new(int), "private"
			}
		}
		return encode(response{ID: r.ID, Result: &res})
	}
	switch {
	case r.Method == "server/discover" && stateless:
		send(success(result{SupportedVersions: versions(), Capabilities: new(capabilities), Instructions: s.Instructions}))
	case r.Method == "ping" && !stateless:
		send(success(result{}))
	case r.Method == "initialize" && !stateless:
		if p.ProtocolVersion == "" {
			return errorf(codeInvalidParams, "initialize needs a protocolVersion")
		}
		older := versions()[1:]
		s.agreed = older[max(0, slices.Index(older, p.ProtocolVersion))]
		send(success(result{ProtocolVersion: s.agreed, ServerInfo: self, Capabilities: new(capabilities), Instructions: s.Instructions}))
	case r.Method != "tools/list" && r.Method != "tools/call":
		return errorf(codeNoMethod, "there is no method %.64q", r.Method)
	case !stateless && s.agreed == "":
		return errorf(codeInvalidRequest, "send initialize first, or name the protocol version in _meta")
	case r.Method == "tools/list" && p.Cursor != "":
		return errorf(codeInvalidParams, "the list has one page, and no cursor")
	case r.Method == "tools/list":
		send(success(result{Tools: s.tools()}))
	default:
		all := s.tools()
		i := slices.IndexFunc(all, func(t tool) bool { return t.Name == p.Name })
		if i < 0 {
			return errorf(codeInvalidParams, "there is no tool %.64q", p.Name)
		}
		return s.begin(r.ID, send, func(ctx context.Context) []byte {
			a := all[i].call(ctx, p.Arguments)
			return success(result{Content: []content{{"text", a.text}}, IsError: a.failed})
		})
	}
	return nil
}
