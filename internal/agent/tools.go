package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/agent/tool"
	"cordon/internal/journal"
	"cordon/internal/text"
	"cordon/internal/timeline"
)

// The tools that belong to the loop.
const (
	planTool  = "plan"
	askTool   = "ask_user"
	childTool = "agent"
)

const (
	maxSteps, maxStep = 50, 500
	maxQuestion       = 4000
	// maxDepth is how many generations may be beneath the agent.
	maxDepth = 2
	// A child leaves its parent something with which to use its answer.
	usualShare, maxShare = 50, 90
)

type planArgs struct {
	Steps []struct {
		Text   string `json:"text"`
		Status string `json:"status" enum:"pending,doing,done"`
	} `json:"steps" doc:"The whole plan, in order."`
}

type askArgs struct {
	Question string   `json:"question"`
	Choices  []string `json:"choices,omitempty" doc:"Answers to offer. The user may give another."`
}

type childArgs struct {
	Task  string   `json:"task" doc:"All that the child needs to know. It sees nothing of this conversation."`
	Tools []string `json:"tools,omitempty" doc:"Give it only these of your tools. The default is all of them."`
	Share int      `json:"budget_percent,omitempty" doc:"Its share of what is left of your budget, from 1 to 90. The default is 50."`
}

// ownTools returns those of the loop's tools that the conversation may have.
func (c *conversation) ownTools(may func(name string) bool) (tools []tool.Tool) {
	if may(planTool) {
		tools = append(tools, tool.New(planTool, "Write down your plan, or bring it up to date. The user sees it, and it survives compaction.", nil, c.setPlan))
	}
	if may(askTool) {
		tools = append(tools, tool.New(askTool, "Ask the user something that you cannot find out and must know. Your work pauses, and the answer is their next message.", nil, c.ask))
	}
	if may(childTool) {
		tools = append(tools, tool.New(childTool, "Hand a task to a child agent with a fresh context, and wait for its answer. It works on the same files, and what it uses comes out of your budget.",
			func(a childArgs) string { return timeline.Gist(a.Task) }, c.delegate))
	}
	return tools
}

func (c *conversation) setPlan(_ context.Context, a planArgs) (string, error) {
	if len(a.Steps) > maxSteps {
		return "", fmt.Errorf("a plan has at most %d steps", maxSteps)
	}
	plan := journal.Plan{Conversation: c.id, Steps: []journal.PlanStep{}}
	for i, step := range a.Steps {
		if len(step.Text) > maxStep || strings.TrimSpace(step.Text) == "" {
			return "", fmt.Errorf("step %d needs a text of 1 to %d bytes", i+1, maxStep)
		}
		plan.Steps = append(plan.Steps, journal.PlanStep{Text: c.set.Redact(step.Text), Status: step.Status})
	}
	return "The plan is noted: " + text.Count(len(plan.Steps), "step") + ".", c.record(plan)
}

// SpellPlan gives each step a line.
func SpellPlan(steps []journal.PlanStep) string {
	var b strings.Builder
	for _, step := range steps {
		mark := " "
		switch step.Status {
		case "doing":
			mark = ">"
		case "done":
			mark = "x"
		}
		fmt.Fprintf(&b, "[%s] %s\n", mark, strings.Join(strings.Fields(step.Text), " "))
	}
	return b.String()
}

func (c *conversation) ask(_ context.Context, a askArgs) (string, error) {
	question := strings.TrimSpace(a.Question)
	if question == "" {
		return "", errors.New("the question is empty")
	}
	for i, choice := range a.Choices {
		question += fmt.Sprintf("\n  %d. %s", i+1, choice)
	}
	if len(question) > maxQuestion {
		return "", fmt.Errorf("a question and its choices have at most %d bytes", maxQuestion)
	}
	c.question = c.set.Redact(question)
	return "The user is shown this, and their next message is the answer:\n" + c.question, nil
}

// delegate runs a child in the same box, under the same policy, with some or all
// of its parent's tools.
func (c *conversation) delegate(ctx context.Context, a childArgs) (answer string, err error) {
	switch {
	case strings.TrimSpace(a.Task) == "":
		return "", errors.New("the task is empty")
	case a.Share < 0 || a.Share > maxShare:
		return "", fmt.Errorf("budget_percent is from 1 to %d", maxShare)
	}
	if err := errors.Join(CheckPrompt(a.Task), c.budget.spent()); err != nil {
		return "", err
	}
	child := &conversation{Agent: c.Agent, id: newID(), depth: c.depth + 1}
	names := a.Tools
	if len(names) == 0 {
		names = c.toolNames()
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == askTool || name == childTool && child.depth == maxDepth })
	if len(names) == 0 {
		return "", errors.New("a child can have none of those tools")
	}
	narrowed, err := c.set.Narrow(names)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, narrowed.Close()) }()
	child.set = narrowed.With(child.ownTools(func(name string) bool { return slices.Contains(names, name) })...)
	if err := child.begin(journal.Agent{Parent: c.id, Once: true}); err != nil {
		return "", err
	}
	o, err := child.answer(ctx, journal.Prompt{From: journal.FromParent, Text: a.Task}, c.budget.slice(cmp.Or(a.Share, usualShare)))
	if err == nil && o.Reason != Done {
		err = fmt.Errorf("the child did not finish: %s. What it changed stays. It last said: %s", o.Detail, cmp.Or(o.Text, "nothing"))
	}
	if err != nil {
		return "", err
	}
	return cmp.Or(o.Text, "The child ended without a word."), nil
}
