package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/transcript"
)

const (
	// MostCommandBytes is a little under what the kernel allows one argument.
	MostCommandBytes = 120 << 10
	mostPaths        = 256
	mostPathBytes    = 4096

	foregroundTimeout = 2 * time.Minute
	longestTimeout    = 7 * 24 * time.Hour
	longestWait       = 10 * time.Minute
)

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func badPath(path string) bool { return len(path) > mostPathBytes || strings.Contains(path, "\x00") }

func (a arguments) command() (Command, error) {
	c := Command{Script: a.Command, Dir: a.Directory}
	switch {
	case strings.TrimSpace(a.Command) == "":
		return c, errors.New("there is no command to run")
	case len(a.Command) > MostCommandBytes:
		return c, fault.Usage("a command may have at most %d bytes", MostCommandBytes).Hint("write a long script to a file, in parts")
	case strings.Contains(a.Command, "\x00"):
		return c, errors.New("a command cannot hold a NUL")
	case badPath(a.Directory):
		return c, fmt.Errorf("a directory has at most %d bytes, and no NUL", mostPathBytes)
	case a.Timeout != nil && (*a.Timeout < 0.001 || *a.Timeout > longestTimeout.Seconds()):
		return c, fmt.Errorf("timeout_seconds must be from 0.001 to %.0f", longestTimeout.Seconds())
	case a.Timeout != nil:
		c.Within = seconds(*a.Timeout)
	case !a.Background:
		c.Within = foregroundTimeout
	}
	return c, nil
}

func (s *Server) run(ctx context.Context, a arguments) (answer, error) {
	c, err := a.command()
	if err != nil {
		return answer{}, err
	}
	life, kill := context.WithCancel(s.life)
	j, err := s.jobs.add(c.Script, kill)
	if err != nil {
		kill()
		return answer{}, err
	}
	s.work.Go(func() { j.run(life, s.Box, c) })
	var started <-chan struct{}
	if a.Background {
		started = j.started
	}
	select {
	case <-ctx.Done():
		kill()
		return answer{}, ctx.Err()
	case <-started:
		return answer{text: j.heading() + fmt.Sprintf("read it with output, job %d\n", j.number)}, nil
	case <-j.ended:
	}
	more := func(from int64) string { return fmt.Sprintf("call output with job %d and offset %d", j.number, from) }
	return answer{j.heading() + j.output.Ends(more), j.failed()}, nil
}

func (s *Server) output(ctx context.Context, a arguments) (answer, error) {
	j, err := s.jobs.find(a.Job)
	if err != nil {
		return answer{}, err
	}
	switch size := j.output.Size(); {
	case a.Offset < 0 || a.Offset > size:
		return answer{}, fmt.Errorf("the offset must be from 0 to %d, which is all that job %d has written", size, j.number)
	case a.Wait < 0 || a.Wait > longestWait.Seconds():
		return answer{}, fmt.Errorf("wait_seconds must be from 0 to %.0f", longestWait.Seconds())
	}
	select {
	case <-ctx.Done():
	case <-j.ended:
	case <-j.output.Past(a.Offset):
	case <-time.After(seconds(a.Wait)):
	}
	heading := j.heading() // first, so that a job that is said to have ended has written all
	page, next, size := j.output.Page(a.Offset)
	return answer{text: fmt.Sprintf("%snext offset %d, of %d bytes\n%s", heading, next, size, page)}, nil
}

func (s *Server) stop(ctx context.Context, a arguments) (answer, error) {
	j, err := s.jobs.find(a.Job)
	if err != nil {
		return answer{}, err
	}
	j.kill()
	select {
	case <-ctx.Done():
	case <-j.ended:
	}
	return answer{text: j.heading()}, nil
}

func (s *Server) status(ctx context.Context, _ arguments) (answer, error) {
	var out transcript.Buffer
	running := s.jobs.describe()
	err := s.Box.Status(ctx, &out)
	return report(running, &out, "the list is too long to show", err), nil
}

func (s *Server) diff(ctx context.Context, a arguments) (answer, error) {
	if len(a.Paths) > mostPaths || slices.ContainsFunc(a.Paths, badPath) || slices.Contains(a.Paths, "") {
		return answer{}, fmt.Errorf("diff takes at most %d paths, each of 1 to %d bytes and with no NUL", mostPaths, mostPathBytes)
	}
	var out transcript.Buffer
	err := s.Box.Diff(ctx, a.Paths, a.Stat, &out)
	return report("", &out, "ask for fewer paths, or for stat", err), nil
}

func report(heading string, out *transcript.Buffer, advice string, err error) answer {
	if err != nil {
		heading = explain(err) + heading
	}
	return answer{heading + out.Ends(func(int64) string { return advice }), err != nil}
}
