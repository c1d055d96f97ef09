//go:build linux && cluster

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// smallPod are flags with which several pods fit on the node.
func smallPod() []string { return []string{"--memory", "512M", "--cpus", "1"} }

// TestKubernetesNode runs real pods. That takes minutes, so it has a build tag.
func TestKubernetesNode(t *testing.T) {
	if nodeImage() == "" {
		t.Fatal("run it with: .ci/cluster go test -tags cluster ./e2e -timeout 1h -parallel 2 -run TestKubernetesNode")
	}
	for name, test := range map[string]func(*clusterUser){
		"apply": jobEndsInAnAppliedDiff, "network": podReachesOnlyTheGateway, "token": podHasNoToken,
		"resume": brokenStreamResumes, "fetch": workOutlivesItsSupervisor,
		"unpullable": absentImageIsExplained, "memory": killedPodIsExplained, "evicted": evictedPodIsExplained,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(asUser(t).withCluster(nodeImage()))
		})
	}
}

// inPod runs a line of shell in a pod, outside any box.
func (c *clusterUser) inPod(pod, script string) result {
	c.t.Helper()
	return c.kubectl("exec", pod, "--", "sh", "-ec", script)
}

func jobEndsInAnAppliedDiff(c *clusterUser) {
	c.write("edited", "old\n")
	c.write("deleted", "old\n")
	c.gitInit()
	before := c.snapshot("edited") + c.snapshot("deleted")
	run := c.startCommand(c.job("echo ready; read x; hostname; cat edited; echo new >edited; rm deleted; echo made >made; exit 7", smallPod()...))
	pod := c.pod()
	run.finish().exits(7).prints(pod + "\nold\n")
	c.wantNoJob()
	if c.snapshot("edited")+c.snapshot("deleted") != before || c.exists("made") {
		c.t.Fatal("the project changed before apply")
	}
	c.cordon("diff", "--box", c.boxName).ok().shows("-old\n+new\n", "deleted file", "+made\n")
	c.cordon("apply", "--box", c.boxName).ok()
	c.host("cat edited made; test ! -e deleted").ok().prints("new\nmade\n")
	c.cordon("verify", "--box", c.boxName).ok().omits("unsealed", "uncontained")
}

func podReachesOnlyTheGateway(c *clusterUser) {
	var key atomic.Value
	allowed := c.serveSite(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		key.Store(r.Header.Get("X-Key"))
		fmt.Fprintln(rw, r.Header.Get("X-Key"))
	}))
	nearby := c.servePlainSite(saying("served\n"))
	c.setenv("KEY", realValue)
	c.write("file", "a marker\n")
	direct := fmt.Sprintf("probe do 'fetch direct http://%s:%s'; probe dial udp %[1]s:%[2]s", fromPods, nearby.port)
	run := c.startCommand(c.job(fmt.Sprintf("echo ready; read x; probe do environ 'fetch proxy %s' 'fetch proxy http://%s:%s'; %s", allowed.url, fromPods, nearby.port, direct),
		append(smallPod(), "--allow", allowed.host, "--resolve", "site.test=127.0.0.1", "--upstream-ca", allowed.ca, "--secret", "KEY@"+allowed.host)...))

	// The control: this cluster ignores deny-all, so outside the box the same pod gets through.
	pod := c.pod()
	c.inPod(pod, direct).ok().prints("200 served\nok\n")
	c.admin("get", "pod", pod, "--output=json").ok().omits(realValue)
	c.inPod(pod, "find /cordon /tmp -type f -size -1000k -exec cat {} +").shows("a marker").omits(realValue)

	r := run.finish().ok().shows("KEY=cordon_placeholder_", "200 cordon_placeholder_", "403 ", "fetch: E").omits(realValue, "served", "\nok\n")
	if key.Load() != realValue {
		r.fail("the secret's host got %q", key.Load())
	}
	nearby.wantRequests(c.t, 1)
}

func podHasNoToken(c *clusterUser) {
	const look = "test -s /var/run/secrets/kubernetes.io/serviceaccount/token && echo token || echo none"
	run := c.startCommand(c.job("echo ready; read x", smallPod()...))
	pod := c.pod()
	c.inPod(pod, look).ok().prints("none\n")
	run.finish().ok()

	// The control: a pod that asks for one.
	c.admin("run", c.boxName, "--image="+nodeImage(), "--restart=Never", "--override-type=strategic",
		fmt.Sprintf(`--overrides={"spec": {"automountServiceAccountToken": true,
		"securityContext": {"runAsNonRoot": true, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
		"containers": [{"name": %q, "resources": {"limits": {"cpu": "250m", "memory": "64Mi", "ephemeral-storage": "64Mi"}},
		"securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}}`, c.boxName),
		"--", "sleep", "600").ok()
	defer c.admin("delete", "pod", c.boxName, "--now", "--wait=false")
	c.admin("wait", "pod", c.boxName, "--for=condition=Ready", "--timeout=4m").ok()
	c.inPod(c.boxName, look).ok().prints("token\n")
}

// viaRelay leads the user's kubectl to the API server by way of the test. cut
// ends the connections that are open, and counts them.
func (c *clusterUser) viaRelay() (cut func() int) {
	const server = "127.0.0.1:6443"
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(c.t, err)
	c.t.Cleanup(func() { _ = l.Close() })
	c.write(c.home+"/.kube/config", strings.Replace(c.read(c.home+"/.kube/config"), server, l.Addr().String(), 1))
	var open sync.Map
	relay := func(near net.Conn) {
		open.Store(near, true)
		defer open.Delete(near)
		defer near.Close()
		if far, err := net.Dial("tcp", server); err == nil {
			go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			_, _ = io.Copy(near, far)
		}
	}
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			go relay(near)
		}
	}()
	return func() (n int) {
		for near := range open.Range {
			_ = near.(net.Conn).Close()
			n++
		}
		return n
	}
}

func brokenStreamResumes(c *clusterUser) {
	cut := c.viaRelay()
	run := c.startCommand(c.job("echo ready; seq 200000; echo counted; read x; echo after >file; echo end", smallPod()...))
	// Nothing reads the output yet, so the first cut falls in the middle of it.
	cuts := cut()
	for i := 1; i <= 200000; i++ {
		if line, err := run.stdout.ReadString('\n'); line != fmt.Sprintln(i) {
			run.finish().fail("line %d is %q, %v", i, line, err)
		}
	}
	run.await("counted")
	if cuts == 0 || cut() == 0 {
		c.t.Fatal("there was no stream to cut")
	}
	run.finish().ok().prints("end\n")
	c.cordon("diff", "--box", c.boxName).ok().shows("+after\n")
	c.wantNoJob()
}

func workOutlivesItsSupervisor(c *clusterUser) {
	run := c.startCommand(c.job("echo unsaved >file; echo ready; read x", smallPod()...))
	job := c.names("jobs")[0]
	must(c.t, run.cmd.Process.Kill())
	run.wait()
	c.wantSwept(job, false)
	c.cordon("fetch", "--box", c.boxName).ok()
	c.cordon("diff", "--box", c.boxName).ok().shows("+unsaved\n")
	c.wantNoJob()
}

func absentImageIsExplained(c *clusterUser) {
	registry := fromPods + ":" + c.servePlainSite(http.NotFoundHandler()).port
	c.config = ""
	c.sets(fmt.Sprintf("[kubernetes]\nimage = %q", absentImage(registry)))
	c.run(c.job("echo ran", smallPod()...)).exits(125).prints("").says("cannot pull the image", registry)
	c.wantNoJob()
}

func killedPodIsExplained(c *clusterUser) {
	c.run(c.job("probe do 'allocate 16' 'say little' 'allocate 400' 'say much'", "--memory", "256M", "--cpus", "1")).
		exits(125).prints("little\n").says("ran out of memory")
	c.wantNoJob()
}

func evictedPodIsExplained(c *clusterUser) {
	c.sets("disk = '64M'")
	c.run(c.job("echo ran; dd if=/dev/zero of=large bs=1M count=100; sleep 600", smallPod()...)).exits(125).prints("ran\n").says("was evicted")
	c.wantNoJob()
}
