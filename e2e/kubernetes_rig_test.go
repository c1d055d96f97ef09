//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cordon/internal/testenv"
)

// What .ci/cluster tells the command that it runs.
func clusterDir() string { return os.Getenv("CORDON_TEST_CLUSTER") }
func nodeImage() string  { return os.Getenv("CORDON_TEST_IMAGE") }

// fromPods is the address at which a pod finds the tests' listeners.
const fromPods = "10.0.2.2"

func absentImage(registry string) string {
	return registry + "/absent@sha256:" + strings.Repeat("0", 64)
}

// withoutNode runs a test again inside a new cluster that has no node.
func withoutNode(t *testing.T, test func()) {
	if clusterDir() != "" && nodeImage() == "" {
		test()
		return
	}
	t.Parallel()
	needRoot(t)
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), "../.ci/cluster", "--quick", self, "-test.v", "-test.timeout=10m", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), builtIn+"="+binDir)
	out, err := cmd.CombinedOutput()
	if what, ok := strings.CutPrefix(string(out), "cluster: missing "); ok {
		testenv.Missing(t, what)
	}
	if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("%v\n%s", err, out)
	}
}

// clusterUser is a world whose kubectl has the shipped Role and nothing more.
type clusterUser struct {
	*world
	config string // the operator's [kubernetes] table, to which keys may be added
	// boxName tells this world's Jobs from those of other tests.
	boxName string
	ended   chan struct{} // closed when the run that begin started has ended
}

func (w *world) withCluster(image string) *clusterUser {
	c := &clusterUser{world: w, boxName: filepath.Base(w.root)}
	w.onPath(clusterDir() + "/bin")
	w.write(w.home+"/.kube/config", w.read(clusterDir()+"/user"))
	c.sets(fmt.Sprintf("[kubernetes]\nimage = %q", image))
	return c
}

func (c *clusterUser) sets(line string) {
	c.config += line + "\n"
	c.operatorSays(c.config)
}

func (c *clusterUser) kubectl(args ...string) result {
	c.t.Helper()
	return c.run(c.command(clusterDir()+"/bin/kubectl", append([]string{"--namespace=cordon"}, args...)...))
}

func (c *clusterUser) admin(args ...string) result {
	c.t.Helper()
	return c.kubectl(append([]string{"--kubeconfig=" + clusterDir() + "/admin"}, args...)...)
}

// names lists the box's jobs or pods.
func (c *clusterUser) names(kind string) []string {
	c.t.Helper()
	return strings.Fields(c.admin("get", kind, "--selector=cordon/box="+c.boxName, "--output=jsonpath={.items[*].metadata.name}").ok().stdout)
}

// pod waits for the box to have a pod.
func (c *clusterUser) pod() (name string) {
	c.t.Helper()
	eventually(c.t, "a pod for "+c.boxName, func() bool {
		if name = strings.Join(c.names("pods"), " "); name == "" {
			select {
			case <-c.ended:
				c.t.Fatal("the run has ended without a pod")
			case <-time.After(300 * time.Millisecond): // each look starts kubectl
			}
		}
		return name != ""
	})
	return name
}

func (c *clusterUser) wantNoJob() {
	c.t.Helper()
	if left := c.names("jobs"); len(left) > 0 {
		c.t.Fatalf("left behind: %s", left)
	}
}

// wantSwept wants gc to find this Job and no other.
func (c *clusterUser) wantSwept(job string, removed bool) {
	c.t.Helper()
	var swept struct {
		Jobs []struct {
			Name    string
			Removed bool
		}
	}
	r := c.cordon("gc", "--json").ok()
	if r.decode(&swept); len(swept.Jobs) != 1 || swept.Jobs[0].Name != job || swept.Jobs[0].Removed != removed {
		r.fail("want only %s, with removed = %v", job, removed)
	}
}

// job prepares a run of a line of shell as a Job.
func (c *clusterUser) job(script string, flags ...string) *exec.Cmd {
	return c.command("cordon", runArgs(script, append([]string{"--backend", "kubernetes", "--box", c.boxName}, flags...))...)
}

// begin starts a run that may never get as far as to say "ready".
func (c *clusterUser) begin(cmd *exec.Cmd) (wait func() result) {
	c.t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	must(c.t, cmd.Start())
	ended := make(chan struct{})
	c.ended = ended
	go func() { _ = cmd.Wait(); close(ended) }()
	wait = func() result {
		<-ended
		return result{c.t, cmd.Args, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	}
	c.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if r := wait(); c.t.Failed() {
			c.t.Logf("%q said: %s", r.args, r.stderr)
		}
	})
	return wait
}

// prepareNode readies the conformance suite on the real node.
func prepareNode(s *stage) {
	c := s.withCluster(nodeImage())
	c.sets("[limits]\nmemory = '512M'\ncpus = 1") // redteam takes no such flags
	s.probe, s.config = "/usr/local/bin/probe", c.config
	s.leftovers = func() (left []string) {
		ids, _ := os.ReadDir(s.state + "/kubernetes/installation")
		for _, id := range ids {
			left = append(left, strings.Fields(c.admin("get", "jobs,pods", "--selector=cordon/installation="+id.Name(), "--output=name").ok().stdout)...)
		}
		return left
	}
}
