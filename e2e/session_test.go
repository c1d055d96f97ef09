//go:build linux

package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cordon/internal/box"
	"cordon/internal/journal"
	"cordon/internal/policy"
)

func TestSessionIsANormalLiveBox(t *testing.T) {
	sessionUsers(t, func(t *testing.T, w *world) {
		b := w.sessionBox(policy.Layer{})
		s := w.sessionOpen(b, box.Terms{Known: []string{"a-value-to-keep-out"}})
		w.sessionSh(s, "echo one > a; echo kept > /tmp/x; : a-value-to-keep-out; exit 3").exits(3)
		w.box("cat /tmp/x; echo two > b").ok().prints("kept\n")
		w.cordon("diff").ok().shows("+one", "+two")
		w.cordon("apply", "a").ok()
		w.cordon("up").exits(1).says("for its own work")
		if _, err := b.Open(t.Context(), box.Terms{}); !errors.Is(err, box.ErrBusy) {
			t.Errorf("a second session: %v", err)
		}
		var launch box.Launch
		outcome, err := s.Run(t.Context(), box.Job{Argv: []string{"true"}, Purpose: "trial", Started: func(l box.Launch) { launch = l }})
		if err != nil || launch.Run == "" || outcome.Launch.Run != launch.Run || len(launch.ExecutableSHA256) != 64 || launch.Layers["seccomp"] != "enforced" {
			t.Errorf("%+v, %v", launch, err)
		}
		if outcome, err = s.Run(t.Context(), box.Job{Argv: []string{"no-such-program"}}); err == nil || outcome.Code != box.StatusNotFound {
			t.Errorf("%+v, %v", outcome, err)
		}
		must(t, s.Record("", journal.Allow{Rule: "first.test"}))
		must(t, b.Record("", journal.Allow{Rule: "second.test"}))
		result, err := s.Close()
		if err != nil || result.Pending.Count() != 1 || w.read("a") != "one\n" {
			t.Errorf("%+v, %v", result, err)
		}
		must(t, s.Record("", journal.Allow{Rule: "third.test"}))
		w.sessionSh(s, "true").exits(box.StatusRefused).says("taken down")
		w.cordon("verify").ok()
		w.cordon("log").ok().shows("trial: true", "first.test", "second.test", "third.test").omits("a-value-to-keep-out", "unattested")

		s = w.sessionOpen(b, box.Terms{Sealed: true})
		w.box("true").exits(box.StatusRefused).says("for its own work")
		w.cordon("down").ok()
		<-s.Done()
		w.box("cat b").ok().prints("two\n")
	})
}

func TestSessionTakesOverOnlyAnIdleWarmBox(t *testing.T) {
	t.Parallel()
	asUser(t).sessionApart(func(t *testing.T, w *world) {
		defer w.cordon("down")
		mark := w.path("mark")
		w.write(mark, "")
		w.cordon("up").ok()
		b := w.sessionBox(policy.Layer{})
		run := w.command("cordon", "run", "--", "sh", "-c", "echo work > f; "+detach(mark)+"cat")
		stdin, err := run.StdinPipe()
		must(t, errors.Join(err, run.Start()))
		defer stdin.Close()
		w.awaitMarked(mark, true)
		if _, err := b.Open(t.Context(), box.Terms{}); !errors.Is(err, box.ErrBusy) || !strings.Contains(err.Error(), "it is running sh -c") {
			t.Errorf("with a run in it: %v", err)
		}
		if err := b.Adopt(w.sessionSnapshot(b)); !errors.Is(err, box.ErrBusy) {
			t.Errorf("adopting with a run in it: %v", err)
		}
		must(t, errors.Join(stdin.Close(), run.Wait()))

		var missing policy.Binding
		must(t, missing.UnmarshalText([]byte("MISSING@example.test")))
		doomed := w.sessionBox(policy.Layer{Secrets: policy.SecretKeys{Bind: []policy.Binding{missing}}})
		if _, err := doomed.Open(t.Context(), box.Terms{}); err == nil || marked(mark) == 0 {
			t.Errorf("a session that cannot start has ended the box: %v", err)
		}

		s := w.sessionOpen(b, box.Terms{})
		w.sessionSh(s, "cat f").ok().prints("work\n")
		if _, err := s.Close(); err != nil || marked(mark) > 0 {
			t.Errorf("%d processes are left: %v", marked(mark), err)
		}
		defer w.cordon("down", "-b", "other")
		w.cordon("up", "-b", "other").ok()
		must(t, w.sessionBox(policy.Layer{Run: policy.RunKeys{Box: "other"}}).Adopt(w.sessionSnapshot(b)))
		w.cordon("diff", "-b", "other").ok().shows("+work")
		w.cordon("log").ok().shows("another command needed the box")
		w.cordon("verify").ok()
	})
}

func TestSessionStopsWhilePrepRuns(t *testing.T) {
	t.Parallel()
	asUser(t).sessionApart(func(t *testing.T, w *world) {
		b := w.sessionBox(policy.Layer{Prep: []policy.Prep{{Run: []string{"sh", "-c", "echo; exec sleep 1000"}}}})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := b.Open(ctx, box.Terms{Setup: sessionOnWrite(cancel)}); !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
}

type sessionOnWrite func()

func (f sessionOnWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestSessionJobsEndWithAllTheyStarted(t *testing.T) {
	sessionUsers(t, func(t *testing.T, w *world) {
		s := w.sessionOpen(w.sessionBox(policy.Layer{}), box.Terms{})
		server, brief := w.path("server"), w.path("brief")
		w.write(server, "")
		w.write(brief, "")
		requests, ask := io.Pipe()
		answers, reply := io.Pipe()
		defer ask.Close()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ended := make(chan error, 1)
		go func() {
			_, err := s.Run(ctx, box.Job{Argv: []string{"sh", "-c", detach(server) + "exec cat"}, Stdin: requests, Stdout: reply})
			ended <- errors.Join(err, reply.Close())
		}()
		echoes := func() {
			t.Helper()
			fmt.Fprintln(ask, "ping")
			if line, err := bufio.NewReader(answers).ReadString('\n'); line != "ping\n" {
				t.Fatalf("%q, %v", line, err)
			}
		}
		echoes()
		w.awaitMarked(server, true)

		wait, release := io.Pipe()
		over := make(chan error, 1)
		go func() {
			_, err := s.Run(t.Context(), box.Job{Argv: []string{"sh", "-c", detach(brief) + "cat"}, Stdin: wait})
			over <- err
		}()
		w.awaitMarked(brief, true)
		must(t, errors.Join(release.Close(), <-over))
		if marked(brief) > 0 || marked(server) == 0 {
			t.Errorf("%d processes of the ended job, and %d of the other", marked(brief), marked(server))
		}
		late, err := s.Run(t.Context(), box.Job{Argv: []string{"sleep", "1000"}, Timeout: policy.Duration(50 * time.Millisecond)})
		if err != nil || late.Code != box.StatusTimeout || !late.ByLimit {
			t.Errorf("%+v, %v", late, err)
		}
		echoes()
		if cancel(); !errors.Is(<-ended, context.Canceled) || marked(server) > 0 {
			t.Error("the job was not ended")
		}

		var count sessionCounter
		_, err = s.Run(t.Context(), box.Job{Argv: []string{"head", "-c", "50000000", "/dev/zero"}, Stdout: &count})
		if err != nil || count != 50_000_000 {
			t.Errorf("%d bytes, %v", count, err)
		}
	})
}

func TestSessionClosesPastAReaderThatHasStopped(t *testing.T) {
	t.Parallel()
	asUser(t).sessionApart(func(t *testing.T, w *world) {
		s := w.sessionOpen(w.sessionBox(policy.Layer{}), box.Terms{})
		unread, output := io.Pipe()
		defer unread.Close()
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			_, _ = s.Run(t.Context(), box.Job{Argv: []string{"echo", "more than a byte"}, Stdout: output})
		}()
		_, err := unread.Read(make([]byte, 1))
		must(t, err)
		_, err = s.Close()
		must(t, err)
		<-ended
		w.cordon("verify").ok()
	})
}

type sessionCounter int

func (c *sessionCounter) Write(p []byte) (int, error) {
	*c += sessionCounter(len(p))
	return len(p), nil
}

func TestSessionsGoSideBySide(t *testing.T) {
	sessionUsers(t, func(t *testing.T, w *world) {
		var all sync.WaitGroup
		b := w.sessionBox(policy.Layer{}, sessionThrowaway)
		for i := range 4 {
			all.Go(func() {
				s, err := b.Open(t.Context(), box.Terms{})
				if err != nil {
					t.Error(err)
					return
				}
				var jobs sync.WaitGroup
				for j := range 4 {
					jobs.Go(func() { w.sessionSh(s, fmt.Sprintf("echo %d > f%d", i, j)) })
				}
				jobs.Wait()
				got := w.sessionSh(s, "cat f*")
				if _, err := s.Close(); err != nil || got.stdout != strings.Repeat(fmt.Sprintln(i), 4) {
					t.Errorf("session %d: %+v, %v", i, got, err)
				}
			})
		}
		all.Wait()
		if left, _ := filepath.Glob(b.Path + "/throwaway/*"); len(left) > 0 {
			t.Error("left behind:", left)
		}
		w.cordon("verify").ok()
	})
}

func TestSessionOfAThrowawayBoxCanBeAnswered(t *testing.T) {
	sessionUsers(t, func(t *testing.T, w *world) {
		layer := policy.Layer{Rules: []policy.Rule{{Action: policy.Exec, Match: "uname", Decision: policy.Ask}}}
		layer.Approvals.Timeout = policy.Duration(patience)
		layer.Approvals.Notify = &[]string{"true"}
		s := w.sessionOpen(w.sessionBox(layer, sessionThrowaway), box.Terms{})
		done := make(chan result, 1)
		go func() { done <- w.sessionSh(s, "uname") }()
		eventually(t, "a question", func() bool { return len(s.Desk().Questions()) == 1 })
		w.cordon("approve", s.Desk().Questions()[0].ID).ok()
		(<-done).ok().prints("Linux\n")
		must(t, s.Drop(policy.Exec, "id"))
		w.sessionSh(s, "id").exits(126).says("gave it up")
	})
}

func TestSessionGivesAHarnessItsProfile(t *testing.T) {
	sessionUsers(t, func(t *testing.T, w *world) {
		const key = "sk-ant-api03-made-up-for-this-test-0123456789"
		w.write(w.path("claude"), "#!/bin/sh\necho \"$* key=$ANTHROPIC_API_KEY\"; touch written\n")
		must(t, os.Chmod(w.path("claude"), 0o755))
		claude := w.path("claude")
		must(t, os.Setenv("ANTHROPIC_API_KEY", key)) // the test has the process to itself
		b := w.sessionBox(policy.Layer{Run: policy.RunKeys{Yolo: new(true)}}, sessionThrowaway, func(p *policy.Policy) { p.Workspace = policy.ReadOnly })
		s := w.sessionOpen(b, box.Terms{Argv: []string{claude, "-p", "first"}})
		for want, argv := range map[string][]string{"first": nil, "second": {claude, "-p", "second"}} {
			var out strings.Builder
			outcome, err := s.Run(t.Context(), box.Job{Argv: argv, Stdout: &out, Stderr: &out})
			must(t, err)
			result{t, argv, 0, out.String(), ""}.shows(want, "--dangerously-skip-permissions", "Read-only file system").omits(key, "key=\n")
			if l := outcome.Launch; l.Harness != "claude" || !l.Throwaway {
				t.Errorf("%+v", l)
			}
		}
	})
}

func TestSessionDiesWithItsSupervisor(t *testing.T) {
	const variable = "CORDON_TEST_SESSION_HOME"
	if home := os.Getenv(variable); home != "" {
		w := sessionInherited(t, home)
		w.sessionSh(w.sessionOpen(w.sessionBox(policy.Layer{}), box.Terms{}), "echo work > f; "+detach(w.project+"/mark")+"sleep 1000")
		return
	}
	eachUser(t, func(t *testing.T, w *world) {
		mark := w.path("mark")
		w.write(mark, "")
		cmd := w.sessionAgain(variable + "=" + w.home)
		must(t, cmd.Start())
		w.awaitMarked(mark, true)
		must(t, cmd.Process.Kill())
		_ = cmd.Wait()
		w.awaitMarked(mark, false)
		w.box("cat f").ok().prints("work\n")
	})
}

func TestSessionsWithLimitsShareAProcess(t *testing.T) {
	t.Parallel()
	w := asRoot(t)
	if os.Getenv(sessionIsApart) == "" {
		w.limited("true", "--memory", "64M").ok()
	}
	w.sessionApart(sessionsWithLimits)
}

func sessionsWithLimits(t *testing.T, w *world) {
	before, _ := os.ReadFile("/proc/self/cgroup")
	b := w.sessionBox(policy.Layer{Limits: policy.Limits{Memory: 64 << 20}}, sessionThrowaway)
	sessions := []*box.Session{w.sessionOpen(b, box.Terms{}), w.sessionOpen(b, box.Terms{})}
	for len(sessions) > 0 {
		outcome, err := sessions[0].Run(t.Context(), box.Job{Argv: []string{"dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"}})
		if err != nil || !outcome.ByLimit {
			t.Errorf("%+v, %v", outcome.Ending, err)
		}
		_, err = sessions[0].Close()
		must(t, err)
		sessions = slices.Delete(sessions, 0, 1)
	}
	if after, _ := os.ReadFile("/proc/self/cgroup"); string(after) != string(before) {
		t.Errorf("the process was in\n%sand is in\n%s", before, after)
	}
}
