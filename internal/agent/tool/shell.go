package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/timeline"
)

const (
	maxCommand = 100 << 10 // the kernel takes 128 KiB in one argument
	maxSeconds = 3600
	// inShell runs its $0 with bash, or with sh where there is none.
	inShell = `if command -v bash >/dev/null; then exec bash -c "$0"; else exec sh -c "$0"; fi`
)

type bashArgs struct {
	Command    string `json:"command" doc:"The command line."`
	Timeout    int    `json:"timeout_seconds,omitempty" doc:"Kill it after this long, up to 3600. The default is 120, and none in the background."`
	Background bool   `json:"background,omitempty" doc:"Return once it has started, as for a server. It runs until task_stop, or until your run ends."`
}

type outputArgs struct {
	Task   int   `json:"task" doc:"The number that bash gave."`
	Offset int64 `json:"offset,omitempty" doc:"The byte to start at; 0 by default."`
	Wait   int   `json:"wait_seconds,omitempty" doc:"Wait up to this long for output at the offset, or for the task's end."`
}

type stopArgs struct {
	Task int `json:"task" doc:"The number that bash gave."`
}

func shellTools() []Tool {
	return []Tool{
		define("bash", "Run a command in the sandbox. Each call has a new shell in the working directory, and no stdin. "+
			"Every process that it starts ends with the call, unless background is set. "+
			"The first line of the result says how it ended; stdout and stderr follow together. Of long output you get both ends.",
			bashSubject, (*Set).bash),
		define("task_output", "Read the output of a background task, or what was cut from that of bash, and see whether it still runs. A line shows once it is complete.",
			func(_ *Set, a outputArgs) (string, error) { return strconv.Itoa(a.Task), nil }, (*Set).taskOutput).reading(),
		define("task_stop", "Kill a background task, with every process that it started.",
			func(_ *Set, a stopArgs) (string, error) { return strconv.Itoa(a.Task), nil }, (*Set).taskStop),
	}
}

func bashSubject(_ *Set, a bashArgs) (string, error) {
	switch command := strings.TrimSpace(a.Command); {
	case command == "" || len(a.Command) > maxCommand || strings.Contains(command, "\x00"):
		return "", fmt.Errorf("a command has 1 to %d bytes, and no NUL", maxCommand)
	case a.Timeout > maxSeconds:
		return "", fmt.Errorf("timeout_seconds is at most %d; run what takes longer in the background", maxSeconds)
	default:
		return command, nil
	}
}

func (s *Set) bash(ctx context.Context, a bashArgs) (string, error) {
	limit := time.Duration(a.Timeout) * time.Second
	if !a.Background {
		limit = cmp.Or(limit, defaultTimeout)
	}
	t, err := s.tasks.start(s.Session, box.Job{
		Argv: []string{"/bin/sh", "-c", inShell, a.Command}, Dir: s.Dir, Timeout: policy.Duration(limit), Purpose: purpose, Name: "bash",
	})
	if err != nil {
		return "", err
	}
	until := t.ended
	if a.Background {
		until = t.started
	}
	select {
	case <-until:
	case <-t.ended:
	case <-ctx.Done():
		t.stop()
	}
	if t.running() {
		return fmt.Sprintf("task %d is running; read it with task_output", t.number), nil
	}
	out := t.state() + "\n" + t.output.Ends(func(from int64) string {
		return fmt.Sprintf("task_output reads them, with task %d and offset %d", t.number, from)
	})
	if t.err != nil || t.outcome.Code != 0 {
		return "", errors.New(out)
	}
	return out, nil
}

func (s *Set) taskOutput(ctx context.Context, a outputArgs) (string, error) {
	t, err := s.tasks.find(a.Task)
	if err != nil {
		return "", err
	}
	if size := t.output.Size(); a.Offset > size {
		return "", fmt.Errorf("task %d has written only %d bytes", a.Task, size)
	}
	select {
	case <-t.output.Past(a.Offset):
	case <-t.ended:
	case <-time.After(time.Duration(min(a.Wait, maxSeconds)) * time.Second):
	case <-ctx.Done():
		return "", errInterrupted
	}
	state := t.state() // first, so that one that has ended has written everything
	page, next, size := t.output.Page(a.Offset)
	return fmt.Sprintf("task %d: %s\nthe next offset is %d, of %d bytes\n%s", a.Task, state, next, size, page), nil
}

func (s *Set) taskStop(_ context.Context, a stopArgs) (string, error) {
	t, err := s.tasks.find(a.Task)
	if err != nil {
		return "", err
	}
	t.stop()
	return fmt.Sprintf("task %d: %s", a.Task, t.state()), nil
}

// ending says how a job ended.
func ending(o box.Outcome, err error) string {
	if err != nil {
		return strings.TrimSpace(err.Error() + "\n" + fault.HintOf(err))
	}
	lines := fmt.Sprintf("exit %d", o.Code)
	if o.Reason != "" {
		lines += " (" + o.Reason + ")"
	}
	// Many programs report a refusal as no more than a broken network.
	for _, r := range o.Refused[:min(len(o.Refused), mostRefusals)] {
		lines += "\ncordon's policy refused " + timeline.Place(r.Host, r.Port) + ": " + r.Reason
	}
	return lines
}
