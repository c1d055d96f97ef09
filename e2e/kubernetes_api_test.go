//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// TestKubernetesAPI has a real API server, controller manager and scheduler. It
// plays the kubelet itself, by setting a pod's status.
func TestKubernetesAPI(t *testing.T) {
	withoutNode(t, func() {
		for name, test := range map[string]func(*clusterUser){
			"role": roleAllowsNothingMore, "admission": podIsAdmittedAsRestricted, "gc": gcTellsTheLiveFromTheGone,
			"pending": pendingPodIsExplained, "quota": fullQuotaIsExplained, "forbidden": missingRoleIsExplained,
			"unpullable": podReports(unpullableStatus, "cannot pull the image", "not found"),
			"evicted":    podReports(evictedStatus, "was evicted", "low on resource"),
			"memory":     podReports(outOfMemoryStatus, "ran out of memory", "--memory"),
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(asUser(t).withCluster(absentImage("cordon.test")))
			})
		}
	})
}

func roleAllowsNothingMore(c *clusterUser) {
	granted := func(namespace string) (list []string) {
		var review struct {
			Status struct {
				ResourceRules []struct{ Verbs, Resources []string }
			}
		}
		c.write("review.json", fmt.Sprintf(`{"spec": {"namespace": %q}}`, namespace))
		c.kubectl("create", "--raw=/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", "--filename=review.json").ok().decode(&review)
		for _, rule := range review.Status.ResourceRules {
			if !strings.HasPrefix(rule.Resources[0], "selfsubject") { // every user has these
				list = append(list, fmt.Sprint(rule.Resources, slices.Sorted(slices.Values(rule.Verbs))))
			}
		}
		return slices.Sorted(slices.Values(list))
	}
	want := []string{"[events] [list]", "[jobs] [create delete get list]", "[pods/exec] [create get]", "[pods] [get list]"}
	if here, elsewhere := granted("cordon"), granted("default"); !slices.Equal(here, want) || len(elsewhere) > 0 {
		c.t.Errorf("the user may %q, and in another namespace %q", here, elsewhere)
	}
	for _, line := range []string{"get secrets", "delete networkpolicy deny-all --dry-run=server",
		"label namespace cordon pod-security.kubernetes.io/enforce- --dry-run=server"} {
		c.kubectl(strings.Fields(line)...).exits(1).says("Forbidden")
		c.admin(strings.Fields(line)...).ok()
	}
}

func podIsAdmittedAsRestricted(c *clusterUser) {
	cmd := c.job("true", "--memory", "300M", "--cpus", "0.5")
	wait := c.begin(cmd)
	pod := c.pod()
	c.admin("get", "pod", pod, "--output=jsonpath={.spec.automountServiceAccountToken} {.spec.volumes[*].projected}|{.spec.containers[*].resources.limits['cpu','memory']}").
		ok().prints(fmt.Sprint("false |500m ", 300<<20))
	var job struct {
		Spec struct{ ActiveDeadlineSeconds, TTLSecondsAfterFinished int }
	}
	r := c.admin("get", "job", c.names("jobs")[0], "--output=json").ok()
	if r.decode(&job); job.Spec.ActiveDeadlineSeconds == 0 || job.Spec.TTLSecondsAfterFinished == 0 {
		r.fail("want a deadline and a time to live")
	}

	// The control: the same pod, but for one thing that only `restricted` forbids.
	spec := c.admin("get", "pod", pod, "--output=jsonpath={.spec}").ok().stdout
	twin := func(spec string) result {
		c.write(c.root+"/twin.json", `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "twin"}, "spec": `+spec+`}`)
		return c.admin("create", "--dry-run=server", "--validate=false", "--filename="+c.root+"/twin.json")
	}
	twin(spec).ok()
	twin(strings.ReplaceAll(spec, `"allowPrivilegeEscalation":false`, `"allowPrivilegeEscalation":true`)).exits(1).says(`violates PodSecurity "restricted`)

	must(c.t, cmd.Process.Signal(syscall.SIGINT))
	wait().prints("")
	c.wantNoJob()
}

func pendingPodIsExplained(c *clusterUser) {
	c.sets("wait = '20s'")
	c.run(c.job("echo ran")).exits(125).prints("").says("cannot be scheduled", "no nodes available")
	c.wantNoJob()
}

func fullQuotaIsExplained(c *clusterUser) {
	c.sets("wait = '20s'")
	c.run(c.job("echo ran", "--memory", "300G")).exits(125).prints("").says("over its quota", "limits.memory")
	c.wantNoJob()
}

func missingRoleIsExplained(c *clusterUser) {
	c.sets("namespace = 'default'")
	c.run(c.job("echo ran")).exits(125).prints("").says("forbidden", "deploy/kubernetes")
}

// What a kubelet reports.
const (
	unpullableStatus = `{"containerStatuses": [{"name": "box", "image": "absent", "imageID": "", "ready": false, "restartCount": 0,
		"state": {"waiting": {"reason": "ErrImagePull", "message": "failed to resolve reference: not found"}}}]}`
	evictedStatus     = `{"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory."}`
	outOfMemoryStatus = `{"phase": "Failed", "containerStatuses": [{"name": "box", "image": "absent", "imageID": "", "ready": false, "restartCount": 0,
		"state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}]}`
)

func podReports(status string, words ...string) func(*clusterUser) {
	return func(c *clusterUser) {
		wait := c.begin(c.job("echo ran"))
		pod := c.pod()
		c.write(c.root+"/binding.json", fmt.Sprintf(`{"metadata": {"name": %q}, "target": {"name": "absent"}}`, pod))
		c.admin("create", "--raw=/api/v1/namespaces/cordon/pods/"+pod+"/binding", "--filename="+c.root+"/binding.json").ok()
		c.admin("patch", "pod", pod, "--subresource=status", "--type=merge", `--patch={"status": `+status+`}`).ok()
		wait().exits(125).prints("").says(words...)
		c.wantNoJob()
	}
}

func gcTellsTheLiveFromTheGone(c *clusterUser) {
	other := *c
	other.boxName += "-live"
	doomed := c.job("true")
	wait := c.begin(doomed)
	other.begin(other.job("true"))
	c.pod()
	other.pod()
	gone, live := c.names("jobs")[0], other.names("jobs")
	must(c.t, doomed.Process.Kill())
	wait()

	c.wantSwept(gone, true)
	c.wantNoJob()
	if left := other.names("jobs"); !slices.Equal(left, live) {
		c.t.Errorf("the live run has the Jobs %q, want %q", left, live)
	}
}
