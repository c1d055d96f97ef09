package web

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"cordon/internal/agent"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

// mostAgents work at once.
const mostAgents = 16

// working is the state of an agent that has not stopped.
const working agent.Reason = "working"

type promptJSON struct {
	Project  string         `json:"project"`
	Box      policy.BoxName `json:"box"`
	Prompt   string         `json:"prompt"`
	Continue bool           `json:"continue"`
}

type startedJSON struct {
	Box string `json:"box"`
}

type agentJSON struct {
	State  agent.Reason `json:"state"`
	Detail string       `json:"detail,omitempty"`
}

// errand is one prompt, and the `cordon agent` that works on it. The conversation
// is in the box's log, so the next prompt's process takes it up from there.
type errand struct {
	box   *box.Box
	stop  context.CancelFunc
	ended chan struct{}
	how   agentJSON // to be read once it has ended
}

func (e *errand) state() agentJSON {
	select {
	case <-e.ended:
		return e.how
	default:
		return agentJSON{State: working}
	}
}

// agents has the last errand of each box, by the box's folder.
type agents struct {
	mu   sync.Mutex
	last map[string]*errand
}

func (s *Server) promptAgent(_ *http.Request, in promptJSON) (out startedJSON, err error) {
	if err := agent.CheckPrompt(in.Prompt); err != nil {
		return out, err
	}
	if strings.TrimSpace(in.Prompt) == "" && !in.Continue {
		return out, fault.Usage("there is no prompt")
	}
	if info, err := os.Stat(in.Project); err != nil || !info.IsDir() || !filepath.IsAbs(in.Project) {
		return out, fault.Usage("%.200q is not the absolute path of a folder", in.Project)
	}
	project, err := box.FindProject(s.config.Host, in.Project)
	if err == nil {
		err = project.Check()
	}
	if err != nil {
		return out, err
	}
	named := *s.config.Policy
	if named.Box = in.Box; in.Box == "" {
		named.Box = policy.DefaultBox
	}
	b := project.Box(&named, func(string) {})
	return startedJSON{boxID(b)}, s.agents.start(s.life, b, in)
}

func (a *agents) start(ctx context.Context, b *box.Box, in promptJSON) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	busy := 0
	for path, e := range a.last {
		if e.state().State != working {
			continue
		}
		if busy++; path == b.Path {
			return fault.New("an agent is at work in box %s", b.Name).Hint("wait for it, stop it, or use another box")
		} else if busy == mostAgents {
			return fault.New("%d agents are at work, which is the most", mostAgents).Hint("wait for one, or stop one")
		}
	}
	if ctx.Err() != nil {
		return fault.New("the server is stopping")
	}
	// Its questions wait for the user, whether or not a page is open.
	listening, err := b.Approvals().Listen(string(b.Name))
	if err != nil {
		return err
	}
	if a.last == nil {
		a.last = map[string]*errand{}
	}
	e := &errand{box: b, ended: make(chan struct{})}
	ctx, e.stop = context.WithCancel(ctx)
	a.last[b.Path] = e
	go func() {
		defer close(e.ended)
		defer e.stop()
		defer listening.Close()
		e.how = work(ctx, b, in)
	}()
	return nil
}

func work(ctx context.Context, b *box.Box, in promptJSON) agentJSON {
	args := []string{"--quiet", "--prompt=-"}
	if in.Continue {
		args = append(args, "--continue")
	}
	o, err := cordon(ctx, b, in.Prompt, "agent", args...)
	var result struct {
		Stop   agent.Reason `json:"stop"`
		Detail string       `json:"detail"`
	}
	if json.Unmarshal(o.Result, &result) == nil && result.Stop != agent.Failed && (o.status == 0 || result.Stop != agent.Done) {
		return agentJSON{result.Stop, result.Detail}
	}
	if ctx.Err() != nil {
		return agentJSON{State: agent.Interrupted}
	}
	if err != nil {
		o.Notes = err.Error()
	}
	return agentJSON{agent.Failed, o.Notes}
}

// stopAgent returns once the agent has ended, and its box is sealed.
func (s *Server) stopAgent(r *http.Request) (agentJSON, error) {
	b, err := s.boxOf(r)
	if err != nil {
		return agentJSON{}, err
	}
	e := s.agents.errandIn(b)
	if e == nil {
		return agentJSON{}, fault.New("this server has started no agent in box %s", b.Name).Hint("`cordon down -b %s` ends whatever runs there", b.Name)
	}
	e.stop()
	<-e.ended
	return e.how, nil
}

func (a *agents) errandIn(b *box.Box) *errand {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.last[b.Path]
}

// in returns nil for a box in which no agent was started.
func (a *agents) in(b *box.Box) *agentJSON {
	if e := a.errandIn(b); e != nil {
		return new(e.state())
	}
	return nil
}

// boxes lists those whose agent works or has failed, which may not be on disk.
func (a *agents) boxes() (list []*box.Box) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, e := range a.last {
		if state := e.state().State; state == working || state == agent.Failed {
			list = append(list, e.box)
		}
	}
	return list
}

func (a *agents) wait() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, e := range a.last {
		<-e.ended
	}
}
