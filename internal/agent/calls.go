package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"cordon/internal/agent/tool"
	"cordon/internal/journal"
	"cordon/internal/provider"
)

// mostAtOnce bounds the calls that run side by side.
const mostAtOnce = 8

// carryOut makes the calls of the last reply, in order. Neighbours that only read
// go side by side.
func (c *conversation) carryOut(ctx context.Context, calls []provider.ToolCall) error {
	for at := 0; at < len(calls); {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if c.question != "" {
			return c.settle("it came after a question to the user")
		}
		n := 1
		for n < mostAtOnce && at+n < len(calls) && c.set.ReadOnly(calls[at].Name) && c.set.ReadOnly(calls[at+n].Name) {
			n++
		}
		var group sync.WaitGroup
		errs := make([]error, n)
		for i := range n {
			raw, logged := calls[at+i], c.calls[at+i].ToolCall
			group.Go(func() { errs[i] = c.call(ctx, raw, logged) })
		}
		group.Wait()
		if err := errors.Join(errs...); err != nil {
			return err
		}
		for _, done := range c.calls[at : at+n] {
			c.progress.note(done.Name, done.Arguments, done.result.Text)
			c.progress.fresh = c.progress.fresh || waited(done)
		}
		at += n
	}
	return context.Cause(ctx)
}

// call makes one call, between the two records that tell a later cordon how far it came.
func (c *conversation) call(ctx context.Context, raw, logged provider.ToolCall) error {
	if err := c.recordAbout(journal.Call{Conversation: c.id, ID: logged.ID, Tool: logged.Name}, subjectOf(logged.Arguments)); err != nil {
		return err
	}
	// The provider has the key, so its model could put it in the box.
	r := tool.Result{Failed: true, Text: "refused by cordon: the call holds the provider's key"}
	if !c.model.keyIn(raw.Arguments) {
		r = c.set.Call(ctx, raw.Name, []byte(raw.Arguments))
	}
	if r.Err != nil {
		return r.Err
	}
	if r.Failed && ctx.Err() != nil {
		r.Text += "\n[This call was interrupted. It may have done part of its work.]"
	}
	return c.record(journal.Result{Conversation: c.id, ID: logged.ID, Tool: logged.Name, Subject: r.Subject, Text: r.Text, Failed: r.Failed})
}

// waited reports whether a call was a wait for a task that still runs. To wait
// again is not to go round in circles.
func waited(c call) bool {
	var a struct {
		Wait int `json:"wait_seconds"`
	}
	return c.Name == "task_output" && !c.result.IsError && json.Unmarshal([]byte(c.Arguments), &a) == nil && a.Wait > 0 &&
		strings.Contains(c.result.Text, ": running\nthe next offset")
}

// subjectOf picks from a call's arguments what a person would want to see first.
func subjectOf(arguments string) string {
	var a struct{ Command, URL, Pattern, Path, Task, Name string }
	_ = json.Unmarshal([]byte(arguments), &a) // whatever fits is enough
	return cmp.Or(a.Command, a.URL, a.Pattern, a.Path, a.Task, a.Name)
}
