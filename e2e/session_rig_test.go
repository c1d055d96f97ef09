//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"cordon/internal/box"
	_ "cordon/internal/guest" // a session's guest is the program that opens it
	"cordon/internal/policy"
	"cordon/internal/view"
)

// sessionUsers is eachUser for a test that opens boxes in its own process. It runs
// itself again, to be that user and to have none of the caller's variables.
func sessionUsers(t *testing.T, test func(t *testing.T, w *world)) {
	t.Helper()
	eachUser(t, func(_ *testing.T, w *world) { w.sessionApart(test) })
}

// sessionIsApart names the variable that is set in the second process.
const sessionIsApart = "CORDON_TEST_SESSION"

func (w *world) sessionApart(test func(t *testing.T, w *world)) {
	if os.Getenv(sessionIsApart) != "" {
		test(w.t, w)
		return
	}
	w.run(w.sessionAgain(sessionIsApart + "=1")).ok().shows("--- PASS: " + w.t.Name())
}

// sessionAgain prepares to run the current test alone, as the world's user.
func (w *world) sessionAgain(env ...string) *exec.Cmd {
	cmd := w.command("/proc/self/exe", "-test.v", "-test.run", "^"+strings.ReplaceAll(w.t.Name(), "/", "$/^")+"$")
	cmd.Env = append(append(env, builtIn+"="+binDir), w.env...)
	return cmd
}

// sessionBox returns the default box under a policy, which narrow may change.
func (w *world) sessionBox(layer policy.Layer, narrow ...func(*policy.Policy)) *box.Box {
	w.t.Helper()
	host := view.Host{Home: w.home, State: w.state, Config: w.home + "/.config/cordon", Self: binDir + "/cordon", Environ: w.env, UID: w.uid, GID: w.gid}
	project, err := box.FindProject(host, w.project)
	must(w.t, err)
	p, err := policy.Merge(project.Root, w.home, layer)
	must(w.t, err)
	for _, edit := range narrow {
		edit(p)
	}
	return project.Box(p, func(line string) { w.t.Log(line) })
}

func sessionThrowaway(p *policy.Policy) { p.Throwaway = true }

func (w *world) sessionOpen(b *box.Box, terms box.Terms) *box.Session {
	w.t.Helper()
	s, err := b.Open(w.t.Context(), terms)
	must(w.t, err)
	w.t.Cleanup(func() { _, _ = s.Close() })
	return s
}

// sessionSh runs a script as a job. Any goroutine may call it.
func (w *world) sessionSh(s *box.Session, script string) result {
	var stdout, stderr strings.Builder
	job := box.Job{Argv: []string{"sh", "-c", script}, Stdout: &stdout, Stderr: &stderr}
	outcome, err := s.Run(w.t.Context(), job)
	if err != nil {
		stderr.WriteString(err.Error())
	}
	return result{w.t, job.Argv, outcome.Code, stdout.String(), stderr.String()}
}

func (w *world) sessionSnapshot(b *box.Box) *box.Snapshot {
	w.t.Helper()
	s, err := b.Snapshot()
	must(w.t, err)
	w.t.Cleanup(s.Close)
	return s
}
