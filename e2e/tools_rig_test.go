//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"cordon/internal/mockmodel"
)

// puppetKey is the provider's key. It has the shape of no token.
const puppetKey = "Made-Up-Provider-Key-51f0c2"

// puppet is a `cordon agent` whose model makes the calls that the test gives it.
type puppet struct {
	t      *testing.T
	cmd    *exec.Cmd
	script *mockmodel.Script
	steps  chan mockmodel.Step
	asked  chan mockmodel.Asked
	ended  chan struct{}
	last   mockmodel.Asked

	stdout, stderr bytes.Buffer
}

// newPuppet starts the agent, and does not wait for its first request.
func (w *world) newPuppet(flags ...string) *puppet {
	p := &puppet{t: w.t, steps: make(chan mockmodel.Step), asked: make(chan mockmodel.Asked, 16), ended: make(chan struct{})}
	p.script = mockmodel.NewScriptFunc(func(a mockmodel.Asked) (step mockmodel.Step) {
		p.asked <- a
		select {
		case step = <-p.steps:
		case <-p.ended:
		}
		return step
	})
	w.fenceProviders()
	server := httptest.NewServer(p.script)
	p.cmd = w.command("cordon", append([]string{"agent", "-p", "work", "--provider", "anthropic", "--base-url", server.URL}, flags...)...)
	p.cmd.Env = append([]string{"ANTHROPIC_API_KEY=" + puppetKey}, w.env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	must(w.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	w.t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		<-p.ended
		server.Close()
	})
	return p
}

func (w *world) puppet(flags ...string) *puppet {
	w.t.Helper()
	p := w.newPuppet(flags...)
	p.next()
	return p
}

// next waits for the agent's next request.
func (p *puppet) next() {
	p.t.Helper()
	select {
	case p.last = <-p.asked:
	case <-p.ended:
		p.wait().fail("the agent ended early")
	}
}

// send has the model call a tool, with its arguments as names and values in turn.
func (p *puppet) send(tool string, pairs ...any) {
	args := toolArgs{}
	for i := 0; i < len(pairs); i += 2 {
		args[pairs[i].(string)] = pairs[i+1]
	}
	encoded, err := json.Marshal(args)
	must(p.t, err)
	p.step(mockmodel.Step{Calls: []mockmodel.Call{{Name: tool, Arguments: string(encoded)}}})
}

func (p *puppet) step(s mockmodel.Step) {
	select {
	case p.steps <- s:
	case <-p.ended:
	}
}

// answer returns what the model is told of its last call, as a command's stdout
// and status.
func (p *puppet) answer() result {
	p.t.Helper()
	p.next()
	got := p.last.Results[len(p.last.Results)-1]
	r := result{t: p.t, stdout: got.Text}
	if got.IsError {
		r.code = 1
	}
	return r
}

func (p *puppet) call(tool string, pairs ...any) result {
	p.t.Helper()
	p.send(tool, pairs...)
	return p.answer()
}

func (p *puppet) bash(command string) result {
	p.t.Helper()
	return p.call("bash", "command", command)
}

// done has the model finish, and waits for the agent.
func (p *puppet) done() result {
	p.t.Helper()
	p.step(mockmodel.Step{Text: "done"})
	return p.wait().ok()
}

func (p *puppet) wait() result {
	<-p.ended
	return result{p.t, p.cmd.Args, p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

// sent is all that the provider has been sent.
func (p *puppet) sent() result {
	var all strings.Builder
	for _, a := range p.script.Asked() {
		all.Write(a.Body)
	}
	return result{t: p.t, stdout: all.String()}
}

func toolRule(decision, match string) string {
	return "[[rule]]\naction = \"tool\"\nmatch = '" + match + "'\ndecision = \"" + decision + "\"\n"
}
