package timeline

import (
	"fmt"
	"strings"
	"time"

	"cordon/internal/journal"
	"cordon/internal/text"
)

// describeAgent is for the records of a conversation. What a model says is
// marked as its word.
func describeAgent(e journal.Event) string {
	switch e := e.(type) {
	case journal.Agent:
		return fmt.Sprintf("conversation %s %s with %s at %s", e.Conversation, choose(e.Continued, "goes on", "begins"), e.Model, e.Host) +
			unlessEmpty(", as a child of %s", e.Parent)
	case journal.Prompt:
		return "from " + choose(e.From == journal.FromCordon, "", "the ") + e.From + ": " + Gist(e.Text)
	case journal.Reply:
		var said string
		var tools []string
		for _, part := range e.Parts {
			switch part.Kind {
			case journal.PartText:
				said += part.Text
			case journal.PartCall:
				tools = append(tools, part.Tool)
			}
		}
		asks := unlessEmpty("asks for %s", Gist(strings.Join(tools, ", ")))
		return "the model " + unlessEmpty("says: %s", Gist(said)) + choose(said != "" && asks != "", "; ", "") + asks +
			choose(said == "" && asks == "", "says nothing", "") + " (" + Spent(e.Usage) + ")"
	case journal.Retry:
		return fmt.Sprintf("%s; trying again in %v", Gist(e.Error), time.Duration(e.WaitMS)*time.Millisecond)
	case journal.Call:
		return e.Tool + " begins"
	case journal.Result:
		return e.Tool + unlessEmpty(" %s", Gist(e.Subject)) + choose(e.Failed, " failed", "") + unlessEmpty(": %s", Gist(e.Text))
	case journal.Plan:
		steps := make([]string, len(e.Steps))
		for i, step := range e.Steps {
			steps[i] = "[" + step.Status + "] " + step.Text
		}
		return "the model's plan: " + Gist(strings.Join(steps, " "))
	case journal.Compact:
		return "the conversation so far was replaced by a summary (" + Spent(e.Usage) + ")"
	case journal.Stop:
		return fmt.Sprintf("%s%s (%s, %s)", e.Reason, unlessEmpty(": %s", Gist(e.Detail)), text.Count(e.Turns, "turn"), Spent(e.Usage))
	}
	return ""
}

// Spent spells what requests to a model took, as "1200 tokens, $0.0042".
func Spent(u journal.Usage) string {
	return choose(u.Estimated, "about ", "") + text.Count(u.Tokens(), "token") + choose(u.USD > 0, fmt.Sprintf(", $%.4f", u.USD), "")
}

// Gist is the beginning of a text, on one line.
func Gist(s string) string {
	const most = 200
	var words []rune
	for word := range strings.FieldsSeq(s) {
		for _, r := range " " + word {
			if len(words) > most {
				return string(words[1:]) + " …"
			}
			words = append(words, r)
		}
	}
	return strings.TrimPrefix(string(words), " ")
}
