package inside

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/fault"
)

func TestCallsAndTheirErrors(t *testing.T) {
	address := filepath.Join(t.TempDir(), "s")
	l, err := net.Listen("unix", address)
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		Serve(l, Ops{
			"fine": func(args []string) (string, error) { return strings.Join(args, ""), nil },
			"echo": func(args []string) (string, error) { return "", fault.Usage("%q", args).Hint("a hint") },
		})
	}()
	silent, err := net.Dial("unix", address) // it holds up neither others nor the end
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	if _, err := Call(address, "echo", "a\nb", ""); !fault.IsUsage(err) || err.Error() != `["a\nb" ""]` || fault.HintOf(err) != "a hint" {
		t.Errorf("echo gave %v", err)
	}
	largest := append(make([]string, MaxArgs-1), strings.Repeat("\x01", MaxBytes))
	if text, err := Call(address, "fine", largest...); err != nil || text != largest[MaxArgs-1] {
		t.Errorf("the largest request gave %d bytes and %v", len(text), err)
	}
	for want, words := range map[string][]string{
		"<nil>":          {"fine"},
		"cannot ask":     {"allow", "example.test"},
		"bytes long":     {"fine", strings.Repeat("x", MaxBytes), "x"},
		"4096 arguments": append([]string{"fine"}, make([]string, MaxArgs+1)...),
	} {
		if _, err := Call(address, words[0], words[1:]...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_ = l.Close()
	<-done
}

func TestMalformedRequestsReachNoOp(t *testing.T) {
	ops := Ops{"drop": func(args []string) (string, error) { return strings.Join(args, ""), nil }}
	for _, line := range []string{
		``, `null`, `{"op":"drop"}`, `{"version":2,"op":"drop"}`, `{"version":1,"op":"drop","more":1}`,
		`{"version":1,"op":"drop","args":[1]}`, `{"version":1,"op":"drop"} {}`,
		`{"version":1,"op":"drop","args":["` + strings.Repeat("x", MaxBytes+1) + `"]}`,
	} {
		if _, err := ops.handle([]byte(line)); err == nil {
			t.Errorf("%.80s was taken", line)
		}
	}
}

func FuzzHandle(f *testing.F) {
	f.Add([]byte(`{"version":1,"op":"drop","args":["network",""]}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		called := false
		_, err := Ops{"drop": func(args []string) (string, error) {
			if called = true; len(args) > MaxArgs {
				t.Error("too many arguments")
			}
			return "", nil
		}}.handle(line)
		if called != (err == nil) {
			t.Errorf("called is %v, and the error %v", called, err)
		}
	})
}
