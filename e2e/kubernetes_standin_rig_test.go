//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/testenv"
)

const standInImage = "registry.test/cordon@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

// standIn is a user whose kubectl is the probe's (see probe/kubectl_linux.go). The
// steward, the channel and the walls are real, and the cluster is not.
type standIn struct {
	*world
	cluster string
	config  string // ends inside [kubernetes]
}

func (w *world) withStandIn() *standIn {
	testenv.Program(w.t, "nsenter")
	s := &standIn{world: w, cluster: w.root + "/cluster", config: fmt.Sprintf("[kubernetes]\nimage = %q\n", standInImage)}
	w.mkdir(s.cluster + "/jobs")
	w.write(s.cluster+"/bin/kubectl", fmt.Sprintf("#!/bin/sh\nexec %s/probe kubectl %s \"$@\"\n", binDir, s.cluster))
	w.onPath(s.cluster + "/bin")
	s.put("context", "first")
	s.sets("")
	w.t.Cleanup(func() {
		s.put("down", "")
		for _, job := range s.jobs() {
			w.host("kubectl delete job " + job).ok()
		}
	})
	return s
}

func newStandIn(t *testing.T) *standIn {
	t.Parallel()
	return asUser(t).withStandIn()
}

// sets adds to [kubernetes], and makes the backend the operator's choice.
func (s *standIn) sets(lines string) {
	s.config += lines + "\n"
	s.operatorSays("run.backend = 'kubernetes'\n" + s.config)
}

func (s *standIn) put(file, text string) { s.write(s.cluster+"/"+file, text) }

func (s *standIn) get(file string) string {
	data, _ := os.ReadFile(s.cluster + "/" + file)
	return string(data)
}

func (s *standIn) jobs() (names []string) {
	entries, err := os.ReadDir(s.cluster + "/jobs")
	must(s.t, err)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func (s *standIn) wantNoJob() {
	s.t.Helper()
	if records, _ := os.ReadDir(s.state + "/kubernetes/jobs"); len(s.jobs())+len(records) > 0 {
		s.t.Fatalf("the Jobs %v are left, and the records %v", s.jobs(), records)
	}
}

// signal is for the only Job's steward ("pid"), or its last kubectl exec ("exec").
func (s *standIn) signal(file string, sig syscall.Signal) {
	s.t.Helper()
	pid, err := strconv.Atoi(s.get("jobs/" + s.jobs()[0] + "/" + file))
	must(s.t, err)
	must(s.t, syscall.Kill(pid, sig))
}

// count returns how many Jobs there have been, in all and at once.
func (s *standIn) count() (all, atOnce int) {
	now := 0
	for line := range strings.Lines(s.get("history")) {
		if now--; line[0] == '+' {
			all, now = all+1, now+2
		}
		atOnce = max(atOnce, now)
	}
	return all, atOnce
}

func prepareKubernetes(s *stage) {
	if nodeImage() != "" {
		prepareNode(s)
		return
	}
	k := s.withStandIn()
	s.probe, s.config, s.leftovers = "/usr/local/bin/probe", k.config, k.jobs
}
