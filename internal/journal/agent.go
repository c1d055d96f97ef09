package journal

// These are the records of cordon's own agent. Each names its conversation,
// which outlasts a run, and the conversation is rebuilt from them alone.

// OfAgent reports whether a run is a tool call or a plugin of an agent, and so a
// part of the agent's own run.
func (s Start) OfAgent() bool { return s.Purpose == "tool" || s.Purpose == "mcp" }

// Agent says that an agent has begun a conversation, or taken one up again.
type Agent struct {
	Conversation string `json:"conversation"`
	// Format is the version of the conversation's records.
	Format    int  `json:"format"`
	Continued bool `json:"continued,omitempty"`
	// Parent is the conversation that started this one.
	Parent string `json:"parent,omitempty"`
	// Once says that the conversation is not one to take up again.
	Once     bool   `json:"once,omitempty"`
	Provider string `json:"provider"`
	Host     string `json:"host"`
	// BaseURL is there if a flag gave it.
	BaseURL string   `json:"base_url,omitempty"`
	Model   string   `json:"model"`
	System  string   `json:"system"`
	Tools   []string `json:"tools"`
}

// The senders of a Prompt.
const (
	FromUser    = "user"
	FromParent  = "parent"
	FromProject = "project" // AGENTS.md and the notes
	FromReview  = "review"  // what became of the box's changes
	FromCordon  = "cordon"
)

// Prompt is a message to the model.
type Prompt struct {
	Conversation string `json:"conversation"`
	From         string `json:"from"`
	Text         string `json:"text"`
}

// Reply is what the model said and asked for. None of it need be true, and a
// call in it has not been made until a Call says so.
type Reply struct {
	Conversation string `json:"conversation"`
	Parts        []Part `json:"parts,omitempty"`
	Stop         string `json:"stop"`
	Usage        Usage  `json:"usage"`
}

// The kinds of Part. Any other is the provider's name for a kind of reasoning.
const (
	PartText = "text"
	PartCall = "call"
)

// Part is a piece of a Reply.
type Part struct {
	Kind string `json:"kind"`
	Text string `json:"text,omitempty"`

	ID        string `json:"id,omitempty"`
	Tool      string `json:"tool,omitempty"`
	Arguments string `json:"arguments,omitempty"`

	// Provider made the reasoning. It wants Signature and Data back as they are.
	Provider  string `json:"provider,omitempty"`
	Signature string `json:"signature,omitempty"`
	Data      string `json:"data,omitempty"`
}

// Usage is what requests to a model took. The counts of tokens do not overlap.
type Usage struct {
	Input      int `json:"input"`
	Output     int `json:"output"`
	CacheRead  int `json:"cache_read,omitempty"`
	CacheWrite int `json:"cache_write,omitempty"`
	// Estimated says that the server gave no counts.
	Estimated bool `json:"estimated,omitempty"`
	// USD is absent if the model's prices are not known.
	USD float64 `json:"usd,omitempty"`
}

// Tokens is the sum of the counts.
func (u Usage) Tokens() int { return u.Input + u.Output + u.CacheRead + u.CacheWrite }

// Add returns the sum of two.
func (u Usage) Add(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.Estimated || v.Estimated, u.USD + v.USD}
}

// Retry says that a request failed and is made again.
type Retry struct {
	Conversation string `json:"conversation"`
	Error        string `json:"error"`
	WaitMS       int64  `json:"wait_ms"`
	Usage        Usage  `json:"usage,omitzero"`
}

// Call says that cordon is about to carry out a call of the last Reply.
type Call struct {
	Conversation string `json:"conversation"`
	ID           string `json:"id"`
	Tool         string `json:"tool"`
}

// Result is what the model is told of a call.
type Result struct {
	Conversation string `json:"conversation"`
	ID           string `json:"id"`
	Tool         string `json:"tool"`
	Subject      string `json:"subject,omitempty"`
	Text         string `json:"text"`
	Failed       bool   `json:"failed,omitempty"`
	// Unfinished is CallCut or CallSkipped, for a call that has no result of its own.
	Unfinished string `json:"unfinished,omitempty"`
}

// Why a call is unfinished.
const (
	CallCut     = "cut"     // it had begun when cordon ended
	CallSkipped = "skipped" // it never began
)

// Plan is the agent's list of steps, which replaces any before it.
type Plan struct {
	Conversation string     `json:"conversation"`
	Steps        []PlanStep `json:"steps"`
}

// PlanStep is a step, with the status that the model gives it.
type PlanStep struct {
	Text   string `json:"text"`
	Status string `json:"status"`
}

// Compact says that from here on the model sees Text in place of all that came before.
type Compact struct {
	Conversation string `json:"conversation"`
	Text         string `json:"text"`
	Usage        Usage  `json:"usage"`
}

// Stop says that the agent has done all that it will for a prompt.
type Stop struct {
	Conversation string `json:"conversation"`
	Reason       string `json:"reason"`
	// Detail puts the reason in words, or is the question to the user.
	Detail string `json:"detail,omitempty"`
	// Turns and Usage are of this prompt, with those of child agents.
	Turns int   `json:"turns"`
	Usage Usage `json:"usage"`
}

// Type implements Event.
func (Agent) Type() string { return "agent" }

// Type implements Event.
func (Prompt) Type() string { return "prompt" }

// Type implements Event.
func (Reply) Type() string { return "reply" }

// Type implements Event.
func (Retry) Type() string { return "retry" }

// Type implements Event.
func (Call) Type() string { return "call" }

// Type implements Event.
func (Result) Type() string { return "result" }

// Type implements Event.
func (Plan) Type() string { return "plan" }

// Type implements Event.
func (Compact) Type() string { return "compact" }

// Type implements Event.
func (Stop) Type() string { return "stop" }

// ConversationOf returns the conversation that a record is of, or "".
func ConversationOf(e Event) string {
	switch e := e.(type) {
	case Agent:
		return e.Conversation
	case Prompt:
		return e.Conversation
	case Reply:
		return e.Conversation
	case Retry:
		return e.Conversation
	case Call:
		return e.Conversation
	case Result:
		return e.Conversation
	case Plan:
		return e.Conversation
	case Compact:
		return e.Conversation
	case Stop:
		return e.Conversation
	}
	return ""
}
