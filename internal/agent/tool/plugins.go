package tool

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"cordon/internal/agent/tool/plugin"
	"cordon/internal/provider"
	"cordon/internal/text"
)

const (
	maxName        = 64 // what providers take
	maxDescription = 2 << 10
	maxSchema      = 16 << 10
	maxTools       = 120 // of a set; chat completions take 128, and the loop adds its own
)

// startPlugins starts the servers side by side, and fixes their tools. The first
// to fail ends the wait for the others.
func (s *Set) startPlugins(ctx context.Context) error {
	tables := s.Box.Policy.Config.MCP
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		s.servers = append(s.servers, &server{Plugin: tables[name], name: name, session: s.Session, tasks: s.tasks})
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	lists := make([][]plugin.Tool, len(s.servers))
	var starting sync.WaitGroup
	for i, srv := range s.servers {
		starting.Go(func() {
			var err error
			if lists[i], err = srv.start(ctx, s.Config); err != nil {
				fail(err)
			}
		})
	}
	starting.Wait()
	if err := context.Cause(ctx); err != nil {
		return err
	}
	for i, srv := range s.servers {
		for _, offered := range lists[i] {
			if t, err := s.pluginTool(srv, offered); err != nil {
				s.Box.Notify(fmt.Sprintf("the tool %.64q of the MCP server %s is left out: %v", s.Redact(offered.Name), srv.name, err))
			} else {
				s.tools = append(s.tools, t)
			}
		}
	}
	return nil
}

// pluginName is the name that the model and the rules know a server's tool by.
func pluginName(server, tool string) string {
	name := "mcp__" + server + "__" + tool
	plain := strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z' {
			return r
		}
		return '_'
	}, name)
	if len(plain) > maxName {
		plain = fmt.Sprintf("%s_%.4x", plain[:maxName-9], sha256.Sum256([]byte(name)))
	}
	return plain
}

func (s *Set) pluginTool(srv *server, offered plugin.Tool) (Tool, error) {
	name := pluginName(srv.name, s.Redact(offered.Name))
	shape, err := usableSchema(offered.Schema)
	switch {
	case offered.Name == "" || s.index(name) >= 0:
		return Tool{}, errors.New("its name is empty or taken")
	case len(s.tools) >= maxTools:
		return Tool{}, fmt.Errorf("there are %d tools already", maxTools)
	case err != nil:
		return Tool{}, err
	}
	from := "From the MCP server " + srv.name
	var placeholder func(string) (string, bool)
	if !srv.Shared {
		placeholder = srv.session.Placeholder
		from += " (which has a sandbox of its own, and sees none of your changes)"
	}
	return Tool{
		placeholder: placeholder,
		definition: provider.Tool{
			Name: name, Schema: s.RedactJSON(shape),
			Description: from + ". It says: " + clip(text.EscapeLines(s.Redact(offered.Description)), maxDescription),
		},
		subject: func(_ *Set, args []byte) (string, error) {
			spelled, err := canonical(args)
			return string(spelled), err
		},
		run: func(ctx context.Context, _ *Set, args []byte) (out string, err error) {
			if args, err = canonical(args); err != nil {
				return "", err
			}
			err = srv.use(ctx, cmp.Or(time.Duration(srv.Timeout), defaultTimeout), func(ctx context.Context, c *plugin.Conn) (err error) {
				out, err = c.Call(ctx, offered.Name, args)
				return err
			})
			return out, err
		},
	}, nil
}

// usableSchema mends or refuses a schema for which a provider would refuse every request.
func usableSchema(data []byte) ([]byte, error) {
	var members map[string]json.RawMessage
	switch {
	case len(data) > maxSchema:
		return nil, fmt.Errorf("its schema is over %d bytes long", maxSchema)
	case !utf8.Valid(data) || json.Unmarshal(data, &members) != nil || string(members["type"]) != `"object"`:
		return nil, errors.New("its schema is not that of an object")
	case members["properties"] == nil:
		members["properties"] = json.RawMessage("{}")
	}
	// Providers take none of these at the top. The server still checks them.
	maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool {
		return name == "oneOf" || name == "anyOf" || name == "allOf"
	})
	return json.Marshal(members)
}

// canonical gives JSON one spelling: compact, in order of name, with no member
// twice. So a rule sees what the server will.
func canonical(data []byte) ([]byte, error) {
	var value any
	in := json.NewDecoder(strings.NewReader(string(data)))
	in.UseNumber()
	if err := in.Decode(&value); err != nil {
		return nil, err
	}
	var spelled strings.Builder
	out := json.NewEncoder(&spelled)
	out.SetEscapeHTML(false)
	err := out.Encode(value)
	return []byte(strings.TrimSpace(spelled.String())), err
}
