package turn

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

func counted(output string, step int) *Tokens {
	var m meter
	for ; output != ""; output = output[min(step, len(output)):] {
		_, _ = m.Write([]byte(output[:min(step, len(output))]))
	}
	return m.total()
}

const codexTurn = `{"type":"turn.completed","usage":{"input_tokens":9,"cached_input_tokens":4,"output_tokens":2}}` + "\n"

func TestMeter(t *testing.T) {
	for output, want := range map[string]*Tokens{
		`{"type":"result","usage":{"input_tokens":1,"cache_read_input_tokens":2,"cache_creation_input_tokens":4,"output_tokens":5}}`: {7, 5},
		codexTurn + "noise\n" + codexTurn:                                                                            {18, 4},
		`{"type":"result","stats":{"input_tokens":3,"output_tokens":1}}`:                                             {3, 1},
		`{"type":"step_finish","part":{"tokens":{"input":1,"output":2,"reasoning":3,"cache":{"read":4,"write":5}}}}`: {10, 5},
		`{"type":"result","usage":{"input_tokens":-5}}`:                                                              nil,
		`{"type":"assistant","usage":{"input_tokens":5}}`:                                                            nil,
		strings.Repeat("x", 2*maxLine) + "\n" + codexTurn:                                                            {9, 2},
	} {
		if got := counted(output, 7); !reflect.DeepEqual(got, want) {
			t.Errorf("%.80s: got %v, want %v", output, got, want)
		}
	}
}

// Each file is what that CLI printed for two replies of a mock model, which counted
// 1200 tokens in and 50 out for each, cached and reasoning ones included.
func TestMeterOnRealOutput(t *testing.T) {
	want := &Tokens{2400, 100}
	for _, cli := range []string{"claude", "codex", "gemini", "opencode"} {
		data, err := os.ReadFile("testdata/" + cli + ".jsonl")
		if err != nil {
			t.Fatal(err)
		}
		output := string(data)
		if got := counted(output, 100); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v", cli, got)
		}
		if cli != "claude" {
			continue
		}
		lines := strings.SplitAfter(output, "\n")
		if got := counted(lines[0]+strings.Join(lines[:3], ""), 100); !reflect.DeepEqual(got, want) {
			t.Errorf("cut short, with a message of two blocks: got %v", got)
		}
		withSubagent := strings.Replace(output, `"modelUsage":{`, `"modelUsage":{"small":{"inputTokens":5,"outputTokens":1},`, 1)
		if got := counted(withSubagent, 100); !reflect.DeepEqual(got, &Tokens{2405, 101}) {
			t.Errorf("with a subagent: got %v", got)
		}
	}
}

func FuzzMeter(f *testing.F) {
	f.Add(codexTurn)
	f.Fuzz(func(t *testing.T, output string) {
		whole := counted(output, len(output))
		if !reflect.DeepEqual(whole, counted(output, 1)) || whole != nil && (whole.Input < 0 || whole.Output < 0) {
			t.Errorf("got %v", whole)
		}
	})
}
