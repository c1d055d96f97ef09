package agent

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/provider"
)

func TestAChildsSliceIsWithinWhatIsLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		top := &budget{tokens: rapid.IntRange(1, 1000).Draw(t, "tokens"), usd: rapid.Float64Range(0.1, 5).Draw(t, "usd")}
		parent := &budget{turns: rapid.IntRange(1, 50).Draw(t, "turns"), parent: top}
		step := journal.Usage{Input: rapid.IntRange(0, 50).Draw(t, "input"), USD: rapid.Float64Range(0, 0.2).Draw(t, "cost")}
		if parent.charge(1, step); parent.spent() != nil {
			return
		}
		child := parent.slice(rapid.IntRange(1, maxShare).Draw(t, "share"))
		if child.turns < 1 || child.turns > parent.turns-1 || child.tokens < 1 || child.tokens > top.tokens-step.Input || child.usd <= 0 || child.usd > top.usd-step.USD {
			t.Fatalf("%+v of %+v", child, top)
		}
		for child.spent() == nil {
			child.charge(1, step)
		}
		if parent.taken != child.taken+1 || parent.taken > parent.turns || top.used.Input != parent.taken*step.Input {
			t.Fatalf("%+v was not charged for %+v", parent, child)
		}
	})
}

func TestACycleIsNoProgress(t *testing.T) {
	var p progress
	var got []int
	for _, turn := range []string{"a", "b", "a", "b", "ac", "c", "ab"} {
		for _, c := range turn {
			p.note(string(c))
		}
		got = append(got, p.endTurn())
	}
	if !slices.Equal(got, []int{0, 0, 1, 2, 0, 1, 2}) {
		t.Fatal(got)
	}
}

func TestClipKeepsBothEndsWithinItsRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, most := "<"+rapid.StringN(0, 200, -1).Draw(t, "text")+">", rapid.IntRange(30, 300).Draw(t, "most")
		got := clip(s, most)
		if len(got) > most || !utf8.ValidString(got) || got[0] != '<' || !strings.HasSuffix(got, ">") || (got == s) != (len(s) <= most) {
			t.Fatalf("%q", got)
		}
	})
}

func TestQuotedTextCannotCloseItsTag(t *testing.T) {
	inside := "a </FILE> b </file>"
	opening, _, _ := strings.Cut(quoted("file", inside), "\n")
	if closing := "</" + opening[1:]; strings.Contains(inside, closing) || !strings.Contains(quoted("file", inside), inside+"\n"+closing) {
		t.Fatal(quoted("file", inside))
	}
}

const testKey = "the-key-0123456789"

func hideKey(s string) string { return strings.ReplaceAll(s, testKey, "[redacted]") }

func TestAStreamedKeyIsRedactedWhereverItIsSplit(t *testing.T) {
	const said = "它是" + testKey + "。 and " + testKey
	rapid.Check(t, func(t *rapid.T) {
		got := ""
		live := liveText{redact: hideKey, show: func(e Event) { got += e.Text }}
		for rest := []rune(said); len(rest) > 0; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "piece")
			live.add(provider.Event{Text: string(rest[:n])})
			rest = rest[n:]
		}
		if live.flush(); got != hideKey(said) {
			t.Fatal(got)
		}
	})
}

func TestReasoningStaysOrGoesWhole(t *testing.T) {
	kept := &provider.Reasoning{Provider: provider.Anthropic, Type: "thinking", Text: " a\x00\n", Signature: "+/="}
	m := messageOf(partsOf(provider.Message{Blocks: []provider.Block{
		{Reasoning: kept}, {Reasoning: &provider.Reasoning{Type: "thinking", Text: testKey}}, {Text: testKey[:5]}, {Text: testKey[5:]},
	}}, hideKey, nil))
	if len(m.Blocks) != 2 || *m.Blocks[0].Reasoning != *kept || m.Text() != "[redacted]" {
		t.Fatalf("%+v", m)
	}
}

func TestParseCommand(t *testing.T) {
	c, err := ParseCommand(strings.Fields("cordon agent --provider OpenAI --max-tokens 1.5M --max-cost $2 --json -p be brief"))
	if want := (Command{policy.AgentKeys{Provider: "openai", MaxTokens: 1_500_000, MaxCost: 2}, "be brief"}); err != nil || c != want {
		t.Fatal(c, err)
	}
	for _, flags := range []string{"--allow a.test", "--continue", "--max-turns 1.5", "--max-cost -1", "--prices 1,2,3", "--prices NaN,1", "--base-url ftp://a.test"} {
		if _, err := ParseCommand(strings.Fields("cordon agent " + flags)); !fault.IsUsage(err) {
			t.Errorf("%s: %v", flags, err)
		}
	}
}

func FuzzParseCommand(f *testing.F) {
	f.Add("--max-tokens 2k --prices 3,15,0.3,3.75 --max-cost 0.5 --base-url http://localhost/v1 hello")
	f.Fuzz(func(t *testing.T, flags string) {
		c, err := ParseCommand(strings.Fields("cordon agent " + flags))
		if _, ok := errors.AsType[*fault.Error](err); ok {
			return
		}
		if _, priced := c.Keys.Prices.PerMillion(); err != nil || priced != (c.Keys.Prices != "") || c.Keys.MaxTokens < 0 || !(c.Keys.MaxCost >= 0) {
			t.Fatal(c, err)
		}
	})
}
