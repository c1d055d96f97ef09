package tool

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"cordon/internal/agent/tool/plugin"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/provider"
	"cordon/internal/text"
)

const (
	maxName        = 64 // what providers take
	maxDescription = 2 << 10
	maxSchema      = 16 << 10
	maxTools       = 120 // of a set; chat completions take 128, and the loop adds its own
	// leastPatience is for a start, whatever the time-out of a call is.
	leastPatience = time.Minute
	maxStarts     = 4 // of one server in a run
)

var errSilent = errors.New("there was no answer")

// server is one [mcp.NAME] table, and the process that serves it.
type server struct {
	*policy.Plugin
	name    string
	session *box.Session
	tasks   *tasks

	mu      sync.Mutex
	current *process
	starts  int
}

type process struct {
	*plugin.Conn
	task
}

// startPlugins starts the servers side by side, and fixes their tools.
func (s *Set) startPlugins(ctx context.Context) error {
	tables := s.Box.Policy.Config.MCP
	names := slices.Sorted(maps.Keys(tables))
	servers, lists, errs := make([]*server, len(names)), make([][]plugin.Tool, len(names)), make([]error, len(names))
	var starting sync.WaitGroup
	for i, name := range names {
		servers[i] = &server{Plugin: tables[name], name: name, session: s.Session, tasks: s.tasks}
		starting.Go(func() {
			errs[i] = servers[i].use(ctx, leastPatience, func(ctx context.Context, c *plugin.Conn) (err error) {
				lists[i], err = c.Tools(ctx)
				return err
			})
		})
	}
	starting.Wait()
	for i, srv := range servers {
		if errs[i] != nil {
			return fault.New("the MCP server %s did not start: %s", srv.name, text.EscapeLines(clip(s.Redact(errs[i].Error()), maxDescription))).
				Hint("it runs in the box, as `cordon run -- %s` would; mend or remove [mcp.%s]", text.Shell(srv.Run...), srv.name)
		}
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
	return Tool{
		definition: provider.Tool{
			Name: name, Schema: s.RedactJSON(shape),
			Description: "From the MCP server " + srv.name + ", which describes it so: " + clip(text.EscapeLines(s.Redact(offered.Description)), maxDescription),
		},
		subject: func(_ *Set, args []byte) (string, error) {
			spelled, err := canonical(args)
			return string(spelled), err
		},
		run: func(ctx context.Context, _ *Set, args []byte) (out string, err error) {
			if args, err = canonical(args); err != nil {
				return "", err
			}
			err = srv.use(ctx, 0, func(ctx context.Context, c *plugin.Conn) (err error) {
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
	maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool { return name == "oneOf" || name == "anyOf" || name == "allOf" })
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

// within bounds ctx by the server's time-out, or by least if that is longer.
func (srv *server) within(ctx context.Context, least time.Duration) (context.Context, context.CancelFunc) {
	limit := max(least, cmp.Or(time.Duration(srv.Timeout), defaultTimeout))
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w within %v", errSilent, limit))
}

// use calls f with the server running. One that hangs is ended, so that the next
// call gets a new one.
func (srv *server) use(ctx context.Context, least time.Duration, f func(context.Context, *plugin.Conn) error) error {
	p, err := srv.process(ctx)
	if err == nil {
		timed, cancel := srv.within(ctx, least)
		defer cancel()
		err = f(timed, p.Conn)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return errInterrupted
	case p != nil && (errors.Is(err, plugin.ErrClosed) || errors.Is(err, errSilent)):
		p.stop()
		return fmt.Errorf("%w; the MCP server %s: %s\n%s", err, srv.name, p.state(), p.output.Ends(lost))
	}
	return err
}

// process returns the server's process, and starts one if the last has ended.
func (srv *server) process(ctx context.Context) (p *process, err error) {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	if p = srv.current; p != nil && p.running() {
		return p, nil
	}
	if srv.starts++; srv.starts > maxStarts {
		return nil, fmt.Errorf("the MCP server %s has ended %d times, and is not started again", srv.name, maxStarts)
	}
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	p = &process{plugin.Connect(fromServer, toServer), task{ended: make(chan struct{})}}
	p.kill, err = srv.tasks.spawn(func(ctx context.Context) {
		said := srv.session.Redacting(&p.output)
		p.finish(ctx, srv.session, said, box.Job{
			Argv: srv.Run, Dir: srv.Dir, Env: srv.Env, Stdin: stdin, Stdout: stdout, Stderr: said, Purpose: "mcp", Name: srv.name,
		})
		_ = stdout.Close()
	})
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	ctx, cancel := srv.within(ctx, leastPatience)
	defer cancel()
	if err := p.Handshake(ctx); err != nil {
		p.stop()
		return p, err
	}
	srv.current = p
	return p, nil
}
