package mcp

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"cordon/internal/fault"
	"cordon/internal/text"
	"cordon/internal/transcript"
)

const (
	// MostRunning bounds the commands under way, in the foreground or not.
	MostRunning = 16
	// MostEnded is how many ended jobs can still be read.
	MostEnded = 32
	mostNotes = 32
)

// job is one call of run.
type job struct {
	number         int
	script         string
	kill           context.CancelFunc
	started, ended chan struct{}
	output         transcript.Buffer
	// These are set when it has ended.
	ending  Ending
	err     error
	stopped bool

	mu    sync.Mutex
	notes []string
}

func (j *job) run(ctx context.Context, box Box, c Command) {
	defer j.kill()
	defer close(j.ended)
	c.Started, c.Note = sync.OnceFunc(func() { close(j.started) }), j.note
	j.ending, j.err = box.Run(ctx, c, &j.output)
	j.stopped = j.err != nil && ctx.Err() != nil
}

func (j *job) note(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.notes) < mostNotes {
		j.notes = append(j.notes, fmt.Sprintf("%.1000s", line))
	}
}

func (j *job) running() bool {
	select {
	case <-j.ended:
		return false
	default:
		return true
	}
}

func (j *job) failed() bool { return j.err != nil || j.ending.Code != 0 }

// heading is the job's state and what cordon has to say of it. It comes before
// the output, so that a command cannot write the first line.
func (j *job) heading() string {
	lines := fmt.Sprintf("job %d: ", j.number)
	switch {
	case j.running():
		lines += "running\n"
	case j.stopped:
		lines += "stopped\n"
	case j.err != nil:
		lines += fmt.Sprintf("exit %d\n%s", j.ending.Code, explain(j.err))
	case j.ending.Reason != "":
		lines += fmt.Sprintf("exit %d (%s)\n", j.ending.Code, text.Escape(j.ending.Reason))
	default:
		lines += fmt.Sprintf("exit %d\n", j.ending.Code)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, note := range j.notes {
		lines += "cordon: " + text.Escape(note) + "\n"
	}
	return lines
}

// jobs are those that run and the latest that have ended.
type jobs struct {
	mu   sync.Mutex
	all  []*job // those that ended longest ago come first
	made int
}

func (js *jobs) add(script string, kill context.CancelFunc) (*job, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	ended := slices.DeleteFunc(slices.Clone(js.all), (*job).running)
	if len(js.all)-len(ended) >= MostRunning {
		return nil, fault.New("%d commands are running, which is the limit", MostRunning).Hint("wait for one, or stop one; status lists them")
	}
	forgotten := ended[:max(0, len(ended)-MostEnded)]
	js.made++
	j := &job{number: js.made, script: script, kill: kill, started: make(chan struct{}), ended: make(chan struct{})}
	// One that still runs counts as new, or a server's last words would be the first to go.
	running := slices.DeleteFunc(slices.Clone(js.all), func(j *job) bool { return slices.Contains(ended, j) })
	js.all = slices.Concat(ended[len(forgotten):], running, []*job{j})
	return j, nil
}

func (js *jobs) find(number int) (*job, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if i := slices.IndexFunc(js.all, func(j *job) bool { return j.number == number }); i >= 0 {
		return js.all[i], nil
	}
	if number < 1 || number > js.made {
		return nil, fault.Usage("there is no job %d", number).Hint("status lists those that are running")
	}
	return nil, fmt.Errorf("job %d has ended, and only the last %d to end are kept", number, MostEnded)
}

func (js *jobs) describe() (lines string) {
	js.mu.Lock()
	defer js.mu.Unlock()
	for _, j := range js.all {
		if j.running() {
			lines += fmt.Sprintf("job %d: running: %s\n", j.number, text.Escape(fmt.Sprintf("%.100s", j.script)))
		}
	}
	if lines == "" {
		return "no job is running\n"
	}
	return lines
}
