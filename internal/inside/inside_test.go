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
			"fine": func([]string) error { return nil },
			"echo": func(args []string) error { return fault.Usage("%q", args).Hint("a hint") },
		})
	}()
	silent, err := net.Dial("unix", address) // it holds up neither others nor the end
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	if err := Call(address, "echo", "a\nb", ""); !fault.IsUsage(err) || err.Error() != `["a\nb" ""]` || fault.HintOf(err) != "a hint" {
		t.Errorf("echo gave %v", err)
	}
	for want, err := range map[string]error{
		"<nil>":        Call(address, "fine"),
		"cannot ask":   Call(address, "allow", "example.test"),
		"bytes long":   Call(address, "fine", strings.Repeat("x", maxMessage)),
		"16 arguments": Call(address, "fine", make([]string, maxArgs+1)...),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_ = l.Close()
	<-done
}

func TestMalformedRequestsReachNoOp(t *testing.T) {
	ops := Ops{"drop": func([]string) error { return nil }}
	for _, line := range []string{
		``, `null`, `{"op":"drop"}`, `{"version":2,"op":"drop"}`, `{"version":1,"op":"drop","more":1}`,
		`{"version":1,"op":"drop","args":[1]}`, `{"version":1,"op":"drop"} {}`,
	} {
		if ops.handle([]byte(line)) == nil {
			t.Errorf("%s was taken", line)
		}
	}
}

func FuzzHandle(f *testing.F) {
	f.Add([]byte(`{"version":1,"op":"drop","args":["network",""]}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		called := false
		err := Ops{"drop": func(args []string) error {
			if called = true; len(args) > maxArgs {
				t.Error("too many arguments")
			}
			return nil
		}}.handle(line)
		if called != (err == nil) {
			t.Errorf("called is %v, and the error %v", called, err)
		}
	})
}
