package agent

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/journal"
	"cordon/internal/provider"
	"cordon/internal/signing"
	"cordon/internal/testenv"
)

func init() { testenv.Seed(60) }

func logOf(t testing.TB, events ...journal.Event) (dir string) {
	t.Helper()
	dir = t.TempDir()
	log, err := journal.Open(dir, signing.Config{Own: filepath.Join(t.TempDir(), "key")})
	for _, e := range events {
		if err == nil {
			err = log.Append("run", e)
		}
	}
	if err != nil || log.Close() != nil {
		t.Fatal(err)
	}
	return dir
}

func TestTheSampleOfFormat1IsRebuilt(t *testing.T) {
	id, h, err := replay("testdata/format1")
	if err != nil || id != "first" {
		t.Fatal(id, err)
	}
	want := []provider.Message{
		provider.UserText("the summary"),
		{Role: provider.Assistant, Blocks: []provider.Block{
			{Reasoning: &provider.Reasoning{Provider: provider.Anthropic, Type: "thinking", Text: "hm", Signature: "c2ln"}},
			{Text: "Testing."},
			{Call: &provider.ToolCall{ID: "b", Name: "bash", Arguments: `{"command":"make"}`}},
			{Call: &provider.ToolCall{ID: "c", Name: "bash", Arguments: `{`}},
			{Call: &provider.ToolCall{ID: "d", Name: "glob", Arguments: `{}`}},
		}},
		{Role: provider.User, Blocks: []provider.Block{{Result: &provider.ToolResult{CallID: "b", Text: "Error: exit 2\xff", IsError: true}}}},
	}
	if !reflect.DeepEqual(h.messages, want) || SpellPlan(h.plan) != "[>] build\n" || h.asked[0] != "build it" {
		t.Fatalf("%+v", h)
	}
	if loose := h.loose(""); len(loose) != 2 || loose[0].Unfinished != journal.CallCut || loose[1].Unfinished != journal.CallSkipped {
		t.Fatalf("%+v", loose)
	}
}

func TestOnlyAUsersLastConversationIsContinued(t *testing.T) {
	says := func(id string) journal.Event {
		return journal.Prompt{Conversation: id, From: journal.FromUser, Text: id}
	}
	id, h, err := replay(logOf(t,
		journal.Agent{Conversation: "old"}, says("old"),
		journal.Agent{Conversation: "mine"}, says("mine"),
		journal.Agent{Conversation: "child", Parent: "mine"}, says("child"),
		journal.Agent{Conversation: "role", Once: true}, says("role"),
		journal.Agent{Conversation: "silent"},
		journal.Agent{Conversation: "mine", Continued: true}, says("mine"),
	))
	if err != nil || id != "mine" || fmt.Sprint(h.asked) != "[mine mine]" {
		t.Fatal(id, h.asked, err)
	}
	_, _, err = replay(logOf(t, journal.Agent{Conversation: "a", Format: 1}, says("a"), journal.Agent{Conversation: "a", Format: 2}))
	if err == nil || !strings.Contains(err.Error(), "newer cordon (format 2") {
		t.Fatal(err)
	}
}

// Wherever a kill falls, each call ends up with one result, in its place, and
// only one that had begun is said to be cut.
func TestAKillAtAnyRecordLeavesAWholeConversation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var events []journal.Event
		for turn := range rapid.IntRange(1, 4).Draw(t, "turns") {
			var reply journal.Reply
			for i := range rapid.IntRange(0, 4).Draw(t, "calls") {
				reply.Parts = append(reply.Parts, journal.Part{Kind: journal.PartCall, ID: fmt.Sprint(turn, i)})
			}
			events = append(events, journal.Prompt{Text: "go"}, reply)
			for _, p := range reply.Parts {
				events = append(events, journal.Call{ID: p.ID})
			}
			for _, p := range rapid.Permutation(reply.Parts).Draw(t, "order") {
				events = append(events, journal.Result{ID: p.ID})
			}
		}
		var h history
		begun := map[string]bool{}
		for _, e := range events[:rapid.IntRange(0, len(events)).Draw(t, "kill")] {
			if c, ok := e.(journal.Call); ok {
				begun[c.ID] = true
			}
			h.apply(e)
		}
		for _, r := range h.loose("") {
			if h.apply(r); begun[r.ID] != (r.Unfinished == journal.CallCut) {
				t.Fatalf("%+v", r)
			}
		}
		for i, m := range h.messages {
			for j, c := range m.Calls() {
				if next := h.messages[i+1].Blocks; len(next) != len(m.Calls()) || next[j].Result.CallID != c.ID {
					t.Fatalf("%s has no result in its place: %+v", c.ID, next)
				}
			}
		}
	})
}

func BenchmarkReplay100000Records(b *testing.B) {
	events := []journal.Event{journal.Agent{Conversation: "c"}, journal.Prompt{Conversation: "c", From: journal.FromUser}}
	for len(events) < 100_000 {
		events = append(events, journal.Reply{Conversation: "c", Parts: []journal.Part{{Kind: journal.PartCall, ID: "a"}}},
			journal.Call{Conversation: "c", ID: "a"}, journal.Result{Conversation: "c", ID: "a", Text: strings.Repeat("output ", 150)})
	}
	dir := logOf(b, events...)
	for b.Loop() {
		if _, _, err := replay(dir); err != nil {
			b.Fatal(err)
		}
	}
}
