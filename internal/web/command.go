package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/sys"
	"cordon/internal/text"
)

const (
	maxResult = 32 << 20
	maxNotes  = 64 << 10
)

// outcome is what came of one of cordon's commands.
type outcome struct {
	// Result is what it printed for --json.
	Result json.RawMessage `json:"result,omitempty"`
	// Notes is what it said on stderr.
	Notes string `json:"notes"`

	status int
}

// err is nil if the command said yes.
func (o outcome) err() error {
	switch cause := errors.New(cmp.Or(o.Notes, "cordon was ended")); o.status {
	case 0:
		return nil
	case 2:
		return fault.Usage("%w", cause)
	default:
		return cause
	}
}

// cordon runs a command on a box, in its project, with no terminal. The end of ctx
// asks it to stop.
func cordon(ctx context.Context, b *box.Box, stdin, verb string, args ...string) (outcome, error) {
	if found, err := box.FindProject(b.Host, b.Root); err != nil || found.Root != b.Root {
		return outcome{}, fault.New("%s is no longer the top of a project", b.Root).Hint("put the project back to get at the box's work")
	}
	stdout, stderr := bounded{room: maxResult}, bounded{room: maxNotes, keepEnd: true}
	cmd := exec.CommandContext(ctx, sys.Self(), append([]string{verb, "--json", "--box=" + string(b.Name)}, args...)...)
	cmd.Args[0], cmd.Dir = "cordon", b.Root
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	// A killed server leaves no agent at work. The kernel goes by the parent thread.
	cmd.SysProcAttr = sys.Dependant()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); cmd.ProcessState == nil {
		return outcome{}, err
	}
	if stdout.over {
		return outcome{}, fault.New("the result of %s is larger than %s", verb, text.Size(maxResult)).Hint("use `cordon %s -b %s` in %s", verb, b.Name, b.Root)
	}
	o := outcome{status: cmd.ProcessState.ExitCode()}
	if json.Valid(stdout.data) {
		o.Result = stdout.data
	}
	for line := range bytes.Lines(stderr.data) {
		o.Notes += string(bytes.TrimPrefix(line, []byte("cordon: ")))
	}
	o.Notes = strings.TrimSpace(o.Notes)
	return o, nil
}

// bounded takes all that is written, and keeps its beginning or its end.
type bounded struct {
	data          []byte
	room          int
	keepEnd, over bool
}

func (b *bounded) Write(p []byte) (int, error) {
	b.over = b.over || len(b.data)+len(p) > b.room
	if !b.over || b.keepEnd {
		b.data = append(b.data, p...)
		b.data = b.data[max(0, len(b.data)-b.room):]
	}
	return len(p), nil
}
