package agent

import (
	"fmt"
	"strings"

	"cordon/internal/journal"
	"cordon/internal/text"
)

// maxDecisions bounds those that the model is told of at once.
const maxDecisions = 20

// review follows what the user does with a conversation's changes.
type review struct {
	log journal.Follower
	// begun says that the conversation's first record has been read, and caughtUp
	// that all have which an earlier process wrote.
	begun, caughtUp bool
}

// news returns what has been done since the model was last told, or "".
func (r *review) news(conversation string) (string, error) {
	var decisions []string
	omitted := 0
	err := r.log.Next(func(record journal.Record) bool {
		ours := journal.ConversationOf(record.Event) == conversation
		r.begun = r.begun || ours
		if p, ok := record.Event.(journal.Prompt); ok && ours && p.From == journal.FromReview && !r.caughtUp {
			decisions, omitted = nil, 0
		}
		if d := spellDecision(record.Event); d != "" && r.begun {
			if decisions = append(decisions, d); len(decisions) > maxDecisions {
				decisions, omitted = decisions[1:], omitted+1
			}
		}
		return true
	})
	if r.caughtUp = true; len(decisions) == 0 {
		return "", err
	}
	lead := "cordon: the box's pending changes have been reviewed. Read a file again before you rely on it.\n"
	if omitted > 0 {
		lead += "This leaves out " + text.Count(omitted, "earlier step") + ".\n"
	}
	return lead + strings.Join(decisions, ""), err
}

func spellDecision(e journal.Event) string {
	var what string
	var changes journal.Changes
	switch e := e.(type) {
	case journal.Apply:
		what, changes = "The user applied %s to the project", journal.Changes(e)
	case journal.Discard:
		what, changes = "The user discarded %s, so that work is gone", journal.Changes(e)
	case journal.Undo:
		what, changes = "The user took back the last apply or discard, of %s", journal.Changes(e)
	case journal.Adopt:
		what, changes = "%s came in from another box", e.Changes
	default:
		return ""
	}
	paths := strings.Join(changes.Paths, "\n")
	if more := changes.Count - len(changes.Paths); more > 0 {
		paths += fmt.Sprintf("\n(and %d more)", more)
	}
	return fmt.Sprintf(what, text.Count(changes.Count, "change")) + ":\n" + quoted("paths", paths)
}

// reportReview tells a model that has worked before what became of that work.
func (c *conversation) reportReview() error {
	if c.depth > 0 || len(c.asked) == 0 {
		return nil
	}
	news, err := c.review.news(c.id)
	if news == "" || err != nil {
		return err
	}
	return c.tell(journal.FromReview, news)
}
