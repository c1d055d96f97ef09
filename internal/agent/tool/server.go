package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"cordon/internal/agent/tool/plugin"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/timeline"
)

const (
	defaultStart = time.Minute
	slowStart    = 5 * time.Second // after which the user is told of the wait
	maxStarts    = 4               // of one server in a run
	mostRefusals = 5               // that are shown at a time
)

var errSilent = errors.New("there was no answer")

// server is one [mcp.NAME] table, its box, and the process that serves it.
type server struct {
	*policy.Plugin
	name    string
	session box.Venue // the agent's, unless annexed
	annexed bool
	tasks   *tasks

	mu      sync.Mutex
	current *process
	starts  int
}

type process struct {
	*plugin.Conn
	task
}

// start brings up the server's box and process, and lists its tools.
func (srv *server) start(ctx context.Context, c Config) (tools []plugin.Tool, err error) {
	defer time.AfterFunc(slowStart, func() { c.Box.Notify("waiting for the MCP server " + srv.name + " to start") }).Stop()
	where := "in the agent's box"
	if !srv.Shared {
		where = "in a read-only box of its own, without the agent's changes, setup or volumes"
		if err := srv.annex(ctx, c); err != nil {
			return nil, fmt.Errorf("the MCP server %s did not start: %w", srv.name, err)
		}
	}
	err = srv.use(ctx, srv.patience(), func(ctx context.Context, c *plugin.Conn) (err error) {
		tools, err = c.Tools(ctx)
		return err
	})
	if err != nil {
		return nil, fault.New("the MCP server %s did not start: %s", srv.name, text.EscapeLines(clip(c.Session.Redact(strings.TrimSpace(err.Error())), maxDescription))).
			Hint("it runs %s; mend or remove [mcp.%s]", where, srv.name)
	}
	return tools, nil
}

func (srv *server) annex(ctx context.Context, c Config) error {
	p, err := c.Box.Policy.ForPlugin(srv.name)
	if err != nil {
		return err
	}
	b := c.Box.Box(p, func(line string) { c.Box.Notify("MCP server " + srv.name + ": " + line) })
	if c.Vet != nil {
		b.RememberSecrets()
		if err := c.Vet(b); err != nil {
			return err
		}
	}
	session, err := c.Session.Annex(ctx, b)
	if err == nil {
		srv.session, srv.annexed = session, true
	}
	return err
}

// close takes the server's own box down, and tells of what it was refused.
func (srv *server) close(notify func(string)) error {
	if !srv.annexed {
		return nil
	}
	result, err := srv.session.Close()
	for _, r := range result.Refused[:min(len(result.Refused), mostRefusals)] {
		notify(fmt.Sprintf("the MCP server %s was refused %s (%s); see allow in [mcp.%[1]s]", srv.name, timeline.Place(r.Host, r.Port), r.Reason))
	}
	return err
}

func (srv *server) patience() time.Duration {
	return cmp.Or(time.Duration(srv.StartTimeout), defaultStart)
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w within %v", errSilent, limit))
}

// use calls f with the server running. One that hangs is ended, so that the next
// call gets a new one.
func (srv *server) use(ctx context.Context, limit time.Duration, f func(context.Context, *plugin.Conn) error) error {
	p, err := srv.process(ctx)
	if err == nil {
		timed, cancel := within(ctx, limit)
		defer cancel()
		err = f(timed, p.Conn)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		if p != nil { // or it might go on with what the user has stopped
			srv.abandon(p)
		}
		return errInterrupted
	case p != nil && (errors.Is(err, plugin.ErrClosed) || errors.Is(err, errSilent)):
		p.stop()
		return fmt.Errorf("%w; the MCP server %s: %s\n%s", err, srv.name, p.state(), p.output.Ends(lost))
	}
	return err
}

// abandon ends a process through no fault of its own, so its start does not count.
func (srv *server) abandon(p *process) {
	p.stop()
	srv.mu.Lock()
	defer srv.mu.Unlock()
	srv.starts--
}

// process returns the server's process, and starts one if the last has ended.
func (srv *server) process(ctx context.Context) (p *process, err error) {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	if p = srv.current; p != nil && p.running() {
		return p, nil
	}
	if srv.current = nil; p != nil && p.outcome.ByLimit && p.outcome.Code == box.StatusTimeout {
		srv.starts-- // limits.timeout ends a sound server too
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
	ctx, cancel := within(ctx, srv.patience())
	defer cancel()
	if err := p.Handshake(ctx); err != nil {
		p.stop()
		return p, err
	}
	srv.current = p
	return p, nil
}
