package turn

import (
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

func FuzzMeter(f *testing.F) {
	f.Add(codexTurn)
	f.Fuzz(func(t *testing.T, output string) {
		whole := counted(output, len(output))
		if !reflect.DeepEqual(whole, counted(output, 1)) || whole != nil && (whole.Input < 0 || whole.Output < 0) {
			t.Errorf("got %v", whole)
		}
	})
}
