package hook

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

const request = `{"cwd": "/p", "tool_name": "Bash", "tool_input": {"command": "ls"}}`

// serve runs an exchange whose stdin holds request, and is closed or not.
func serve(t *testing.T, x Exchange, closed bool) (status int, stdout, stderr string) {
	in, feed, err := os.Pipe()
	out, err2 := os.Create(t.TempDir() + "/out")
	_, err3 := feed.WriteString(request)
	if err := errors.Join(err, err2, err3); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _, _ = feed.Close(), in.Close(), out.Close() }()
	if closed {
		_ = feed.Close()
	}
	var said strings.Builder
	x.In, x.Out, x.Err = in, out, &said
	status = x.Serve()
	data, _ := os.ReadFile(out.Name())
	return status, string(data), said.String()
}

func TestAPanicIsADenial(t *testing.T) {
	for _, h := range harnesses() {
		status, stdout, stderr := serve(t, Exchange{Harness: h, Patience: time.Minute, Decide: func(*Request) (Answer, error) { panic("oh") }}, true)
		if (status == StatusBlock) == h.dropsStderr || !strings.Contains(stdout, `"deny"`) || !strings.Contains(stdout, "internal error: oh") || !strings.Contains(stderr, "oh") {
			t.Errorf("%s: exit %d, %q, %q", h.Name, status, stdout, stderr)
		}
	}
}

func TestAStdinThatNeverClosesIsADenial(t *testing.T) {
	for _, h := range harnesses() {
		status, _, stderr := serve(t, Exchange{Harness: h, Patience: time.Millisecond, Decide: func(*Request) (Answer, error) { return Answer{}, nil }}, false)
		if status != StatusBlock || !strings.Contains(stderr, "must close stdin") {
			t.Errorf("%s: exit %d, %q", h.Name, status, stderr)
		}
	}
}

func TestTheCommandIsTheOneThatTheHarnessWouldRun(t *testing.T) {
	h, _ := Named("claude")
	for input, want := range map[string]string{
		`{"command": "a", "Command": "b", "COMMAND": "c"}`: "a",
		`{"command": "a", "comm\u0061nd": "b"}`:            "b",
		"{\"command\": \"\xffa\\n\xc3\uFFFD\xfe\"}":        "\xffa\n\xc3\uFFFD\xfe",
		`{"command": "\ud83d\ude00 \ud800"}`:               "😀 \uFFFD",
	} {
		r, err := h.Parse([]byte("\uFEFF" + `{"tool_name": "Bash", "Tool_Name": "Read", "tool_input": ` + input + "}\r\n"))
		if err != nil || r.Line != want {
			t.Errorf("%s gave %+v, %v", input, r, err)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add([]byte(request))
	f.Add([]byte("{\"tool_name\":\"Monitor\",\"tool_input\":{\"command\":\"\xff\\\\\",\"\xfe\":[\"\xfd\",1e999]}}"))
	w := wrapperFor("codex")
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := w.Harness.Parse(data)
		if err != nil {
			return
		}
		if r.Line == "" && r.Tool == "Bash" {
			t.Fatal("a shell call would pass unseen")
		}
		line, err := w.Contain(r.Line)
		if err != nil || r.Line == "" {
			return
		}
		answer := w.Harness.spell(r, Answer{Line: line})
		var read reply
		var command string
		if !utf8.Valid(answer) || json.Unmarshal(answer, &read) != nil || json.Unmarshal(read.Specific.UpdatedInput["command"], &command) != nil || command != line {
			t.Fatalf("the answer is %q", answer)
		}
	})
}
