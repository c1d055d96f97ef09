//go:build linux

package e2e

import (
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// asksAboutEcho makes `echo asked...` a question that waits.
func (w *world) asksAboutEcho() {
	w.operatorSays(patient + execRule("ask", "echo asked*"))
}

// commandQuestions returns the id of each question that waits, by its subject.
func (w *world) commandQuestions() map[string]string {
	var waiting struct {
		Questions []struct{ ID, Subject string }
	}
	w.cordon("approve", "--json").decode(&waiting)
	ids := map[string]string{}
	for _, q := range waiting.Questions {
		ids[q.Subject] = q.ID
	}
	return ids
}

func (w *world) askedAbout(command string) (id string) {
	w.t.Helper()
	eventually(w.t, "a question about "+command, func() bool {
		id = w.commandQuestions()[command]
		return id != ""
	})
	return id
}

func (w *world) wantQuestions(n int) {
	w.t.Helper()
	if got := w.recordsOf("question"); len(got) != n {
		w.t.Errorf("%d questions were put, want %d", len(got), n)
	}
}

func TestAQuestionPausesOneProcess(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.asksAboutEcho()
		l := w.start(`echo ready; /bin/echo asked first & read x; /bin/echo meanwhile; wait
			/bin/echo asked first || echo "status $?"`)
		id := w.askedAbout("echo asked first")
		_, _ = io.WriteString(l.stdin, "\n")
		l.await("meanwhile")
		w.cordon("approve", id).ok()
		l.await("asked first")
		// A yes for once is spent.
		w.cordon("approve", "--deny", w.askedAbout("echo asked first")).ok()
		l.wait().ok().prints("status 126\n").says("refused by policy: echo asked first (the user said no)")
	})
}

func TestApplyWhileAQuestionWaits(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.asksAboutEcho()
		l := w.start(`echo ready; for how in plain thread; do echo 1 > $how; probe exec $how /bin/echo echo asked $how; done`)
		for _, how := range []string{"plain", "thread"} {
			id := w.askedAbout("echo asked " + how)
			w.cordon("apply").ok()
			w.host("cat " + how).prints("1\n")
			w.cordon("approve", id).ok()
			l.await("asked " + how)
		}
		l.wait().ok()
	})
}

func TestOneCommandIsOneQuestion(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.asksAboutEcho()
	l := w.start(`echo ready
		env A=1 timeout 600 echo asked wrapped
		probe exec signalled /bin/echo echo asked signalled
		probe exec plain /usr/bin/env env PATH=/bin:/usr/bin:/bin/. echo asked searched`)
	w.cordon("approve", w.askedAbout("env A=1 timeout 600 echo asked wrapped")).ok()
	w.cordon("approve", w.askedAbout("echo asked signalled")).ok()
	w.cordon("approve", "--deny", w.askedAbout("env PATH=/bin:/usr/bin:/bin/. echo asked searched")).ok()
	l.wait().ok().prints("asked wrapped\nasked signalled\nEACCES\n")
	w.wantQuestions(3)
}

func TestAQuestionEndsWithItsProcess(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.asksAboutEcho()
	l := w.start(`echo ready; /bin/echo asked killed & read x; kill -9 $!; /bin/echo asked left & read x`)
	w.askedAbout("echo asked killed")
	_, _ = io.WriteString(l.stdin, "\n")
	eventually(t, "the question withdrawn", func() bool { return w.commandQuestions()["echo asked killed"] == "" })
	w.askedAbout("echo asked left")
	l.finish().ok().prints("")
	records := w.recordsOf("answer", "exec", "exit")
	withdrawn := slices.DeleteFunc(slices.Clone(records), func(r execRecord) bool { return r.By != "withdrawn" })
	if len(withdrawn) != 2 || records[len(records)-1].Type != "exit" {
		t.Errorf("the log has %+v", records)
	}
}

func TestTheRunsOwnCommandAsks(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.asksAboutEcho()
	begin := func() (*exec.Cmd, *strings.Builder, string) {
		cmd, out := w.command("cordon", "run", "env", "echo", "asked"), new(strings.Builder)
		cmd.Stdout, cmd.Stderr = out, out
		must(t, cmd.Start())
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		return cmd, out, w.askedAbout("env echo asked")
	}
	want := func(cmd *exec.Cmd, out *strings.Builder, code int, part string) {
		t.Helper()
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != code || !strings.Contains(out.String(), part) {
			t.Fatalf("%v: %s", cmd.ProcessState, out)
		}
	}
	cmd, out, id := begin()
	w.cordon("approve", id).ok()
	want(cmd, out, 0, "asked\n")
	cmd, out, id = begin()
	w.cordon("approve", "--deny", id).ok()
	want(cmd, out, 126, "refused by policy: env echo asked (the user said no)")
	cmd, out, _ = begin()
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	want(cmd, out, 143, "")
	w.wantQuestions(3)
	w.cordon("run", "--timeout", "50ms", "echo", "asked").exits(124).prints("")
}
