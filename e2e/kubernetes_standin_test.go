//go:build linux

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestPodRunEndsInAnAppliedDiff(t *testing.T) {
	s := newStandIn(t)
	s.write("file", "before\n")
	s.setenv("KEY", realValue)
	s.put("deny", strconv.Itoa(unix.SYS_PROCESS_VM_READV)) // as containerd 1.6 does
	run := s.start(`echo after >file; touch /tmp/x /dev/shm/x; env; echo on-stderr >&2; echo ready; read x; env`, "--secret", "KEY@site.test", "--env", "PLAIN=a-plain-value")
	job := "jobs/" + s.jobs()[0]
	for _, private := range []string{realValue, "a-plain-value", "on-stderr", s.project} {
		if strings.Contains(s.get(job+"/manifest")+s.get("calls"), private) {
			t.Errorf("the Job or a call of kubectl holds %q", private)
		}
	}
	if log := s.get(job + "/log"); log != "" {
		t.Errorf("the container's log holds %q", log)
	}
	run.finish().ok().shows("PLAIN=a-plain-value").says("on-stderr").omits(realValue, "KUBERNETES_SERVICE_HOST")
	s.wantNoJob()
	s.cordon("log", "--json").ok().shows(`"network_closed":"reported"`, `"restricted_pod":"reported"`, standInImage).omits(`"enforced"`)
	s.cordon("apply").ok()
	if got := s.read("file"); got != "after\n" {
		t.Fatalf("the file holds %q", got)
	}
}

func TestPodKeepsTheBoxFromItsOwnProcesses(t *testing.T) {
	s := newStandIn(t)
	// A plain exec stands for a relay that has not yet protected itself, and is the control.
	const tries = `for p in /proc/[0-9]*; do grep -qs '^sleep' $p/cmdline && break; done
		(exec 3<>$p/mem) 2>/dev/null && echo memory
		touch /cordon/store/planted 2>/dev/null && echo store
		[ $(probe dial unix @cordon-steward) = ok ] && echo channel
		kill -0 1 2>/dev/null && echo steward
		true`
	run := s.start("echo ready; read x; set +e; " + tries)
	enter := []string{"exec", "--stdin", "--container=box", s.jobs()[0], "--", "sh", "-c"}
	s.startCommand(s.command(s.cluster+"/bin/kubectl", append(enter, "echo ready; exec sleep 600")...))
	control := s.run(s.command(s.cluster+"/bin/kubectl", append(enter, "sleep 600 >/dev/null 2>&1 & "+tries)...))
	control.ok().shows("store\nchannel\nsteward\n")
	if s.host("cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null || echo 0").stdout == "0\n" {
		control.shows("memory")
	}
	run.finish().ok().prints("")
}

func TestPodOutlastsAShortBreakAndNotALongOne(t *testing.T) {
	s := newStandIn(t)
	s.sets("lease = '6s'")
	run := s.start("echo ready; read x; echo unsaved >file; echo resumed; exec sleep 600")
	s.put("context", "second")
	s.signal("exec", syscall.SIGKILL)
	fmt.Fprintln(run.stdin)
	run.await("resumed")

	s.put("down", "yes")
	s.signal("exec", syscall.SIGKILL)
	run.wait().exits(125).says("lease", "cordon fetch")
	s.put("down", "")
	eventually(t, "the box stop by its lease", func() bool {
		return !strings.Contains(s.host("kubectl exec -i -c "+s.jobs()[0]+" -- sh -c 'cat /proc/[0-9]*/comm; true'").ok().stdout, "sleep")
	})
	s.cordon("fetch").ok()
	s.cordon("diff").ok().shows("+unsaved\n")
	s.wantNoJob()
	if calls := s.get("calls"); strings.Contains(calls, "second") || !strings.Contains(calls, "--context=first --namespace=cordon delete") {
		t.Fatalf("the context has not held:\n%s", calls)
	}
}

func TestPodThatEndsSaysWhy(t *testing.T) {
	s := newStandIn(t)
	run := s.start("echo saved >file; echo ready; read x")
	s.put("evicted", "yes")
	s.signal("pid", syscall.SIGTERM)
	run.wait().exits(125).says("was evicted: the node is drained")
	s.cordon("diff").ok().shows("+saved\n")
	s.cordon("log").ok().shows("status 125", "was evicted")
	s.wantNoJob()

	s.put("evicted", "")
	run = s.start("echo lost >file; echo ready; read x")
	s.signal("pid", syscall.SIGKILL)
	const cause = "the box ended unexpectedly: cordon in the pod of Job"
	if r := run.wait().exits(125).says("are lost").omits("cordon fetch"); !strings.HasPrefix(r.stderr, "cordon: "+cause) || strings.Count(r.stderr, "in the pod") != 1 {
		r.fail("want the cause first, and once")
	}
	s.cordon("status").ok().omits("unfetched")
	s.cordon("log").ok().shows(cause)
	s.cordon("diff").ok().shows("+saved\n")
	s.wantNoJob()

	s.cordon("up").ok()
	run = s.start("[ $(cat file) = saved ]; echo ready; read x")
	s.put("evicted", "yes")
	s.signal("pid", syscall.SIGTERM)
	run.wait().exits(125).says("was evicted")
	eventually(t, "the Job go", func() bool { return len(s.jobs()) == 0 })
}

func TestKubectlRunsNothingOfTheProjects(t *testing.T) {
	s := newStandIn(t)
	// As a kubeconfig names the program that logs in.
	s.put("bin/kubectl", strings.Replace(s.get("bin/kubectl"), "\nexec", "\ncloud-login\nexec", 1))
	s.put("bin/cloud-login", "#!/bin/sh\necho yours >"+s.cluster+"/login\n")
	s.write(".venv/bin/cloud-login", "#!/bin/sh\necho theirs >>"+s.cluster+"/planted\n")
	s.onPath(s.project + "/.venv/bin")
	s.put("down", "yes")
	if s.box("true").exits(125).says("unable to connect"); s.get("planted") != "" || s.get("login") == "" {
		t.Fatalf("the project's program wrote %q, and the user's %q", s.get("planted"), s.get("login"))
	}
	if s.host("kubectl config").ok(); s.get("planted") == "" {
		t.Fatal("without cordon, the project's program does not run either")
	}
	s.write(".venv/bin/kubectl", "#!/bin/sh\n")
	s.box("true").exits(125).says(".venv/bin/kubectl", "not trusted")
}

func TestKubectlDoesWithoutSettingsInTheProject(t *testing.T) {
	s := newStandIn(t)
	s.put("bin/kubectl", strings.Replace(s.get("bin/kubectl"), "\nexec", "\necho $AWS_CONFIG_FILE $KUBECONFIG >>"+s.cluster+"/given\nexec", 1))
	s.setenv("AWS_CONFIG_FILE", s.path("aws"))
	s.put("refusal", "getting credentials: exec: executable aws failed")
	s.box("true").exits(125).says("AWS_CONFIG_FILE names", "env -u AWS_CONFIG_FILE")

	run := s.start("echo unsaved >file; echo ready; read x")
	must(t, run.cmd.Process.Kill())
	run.wait()
	s.setenv("KUBECONFIG", s.path("kubeconfig")) // which is not the one that the Job was made with
	s.cordon("fetch").ok()
	s.cordon("diff").ok().shows("+unsaved\n")
	if given := s.get("given"); given == "" || strings.Contains(given, s.project) {
		t.Fatalf("kubectl was given:\n%s", given)
	}
	if s.host("kubectl config").ok(); !strings.Contains(s.get("given"), s.project) {
		t.Fatal("without cordon, kubectl is not given them either")
	}
}

func TestJobIsMadeAgainOnlyAfterACollision(t *testing.T) {
	s := newStandIn(t)
	s.put("refusal", `from server (Conflict): Operation cannot be fulfilled on resourcequotas "cordon": the object has been modified`)
	s.box("echo ran").ok().prints("ran\n")
	s.put("refusal", `from server (Forbidden): exceeded quota: cordon, requested: count/jobs.batch=1`)
	s.box("echo ran").exits(125).prints("").says("over its quota")
	s.wantNoJob()
}

func TestClusterThatHasGoneHoldsNothingUp(t *testing.T) {
	s := newStandIn(t)
	s.put("silent", "yes")
	defer s.put("silent", "")
	cmd := s.command("cordon", "run", "true")
	must(t, cmd.Start())
	eventually(t, "the Job be asked for", func() bool { return strings.Contains(s.get("calls"), " create ") })
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	eventually(t, "a second signal end it", func() bool {
		_ = cmd.Process.Signal(syscall.SIGINT)
		return len(ended) > 0
	})
	if calls := s.get("calls"); strings.Contains(calls, " delete ") {
		t.Fatalf("it has waited for the cluster:\n%s", calls)
	}
	s.put("down", "yes")
	s.put("silent", "")

	s.cordon("gc").ok().shows("kept", "unable to connect")
	records, _ := filepath.Glob(s.state + "/kubernetes/jobs/*/job.json")
	if len(records) != 1 {
		t.Fatalf("the records are %v", records)
	}
	s.write(records[0], regexp.MustCompile(`"expires": "\d+`).ReplaceAllString(s.read(records[0]), `"expires": "2001`))
	s.cordon("gc", "--dry-run").ok()
	s.read(records[0])
	s.cordon("gc").ok().omits("job")
	s.wantNoJob()
}

func TestPodThatCannotBeTrustedRunsNothing(t *testing.T) {
	s := newStandIn(t)
	for _, c := range []struct{ file, text, want string }{
		{"webhook", `"automountServiceAccountToken":false` + "\n" + `"hostPID":true`, "it has a service-account token, and the node's namespaces"},
		{"image", `version\":\"` + "\n" + `version\":\"9`, "of another version"},
		{"image", "pod-steward\npod-steward-of-old", "of another version"},
		{"deny", strconv.Itoa(unix.SYS_SECCOMP), "cannot close the network"},
		{"deny", strconv.Itoa(unix.SYS_LANDLOCK_CREATE_RULESET), "Landlock ABI 0"},
	} {
		s.put(c.file, c.text)
		s.box("echo ran").exits(125).prints("").says(c.want)
		s.wantNoJob()
		s.put(c.file, "")
	}
}

func TestKubernetesRefusesBeforeItMakesAJob(t *testing.T) {
	s := newStandIn(t)
	s.cordon("gc").ok().omits("job")
	for flags, want := range map[string]string{
		"--image name:tag": "not pinned", "--pids 9": "limits.pids", "--tmp 1G": "limits.tmp", "--without-landlock": "refuses --without-landlock",
		"--timeout 25h": "kubernetes.deadline", "--risk high": "a kernel of its own", "--secret ABSENT@site.test": "ABSENT",
	} {
		s.box("true", strings.Fields(flags)...).exits(125).says(want)
	}
	s.write("cordon.toml", "[kubernetes]\nnamespace = 'theirs'\n")
	s.box("true").exits(125).says("kubernetes.namespace")
	s.write("cordon.toml", fmt.Sprintf("[run]\nimage = %q\n", standInImage))
	s.operatorSays("")
	s.cordon("trust", "--yes").ok()
	s.box("true", "--backend", "kubernetes").exits(125).says("takes none from a project")
	s.operatorSays("[kubernetes]\ncontext = '--server=elsewhere'\n")
	s.box("true").exits(125).says("not the name of a context")
	if calls := s.get("calls"); calls != "" {
		t.Fatalf("kubectl was called:\n%s", calls)
	}
	s.sets("")
	s.put("context", "")
	s.box("true").exits(125).says("kubectl config use-context")
	s.setenv("KUBECONFIG", "config")
	s.box("true").exits(125).says("KUBECONFIG", "not trusted")
	s.setenv("PATH", binDir)
	s.box("true").exits(125).says("needs kubectl")
}

func TestDoctorAsksOnlyAClusterThatWasChosen(t *testing.T) {
	s := newStandIn(t)
	s.operatorSays(fmt.Sprintf("run.image = %q\n", standInImage))
	if s.cordon("doctor").shows("no cluster has been chosen"); s.get("calls") != "" {
		t.Fatalf("kubectl was called:\n%s", s.get("calls"))
	}
	s.cordon("doctor", "--backend", "kubernetes").ok().shows("context first, namespace cordon")
	if all, _ := s.count(); all == 0 || len(s.jobs()) > 0 {
		t.Fatalf("it tried %d Jobs, and left %v", all, s.jobs())
	}
}

func TestGCTellsJobsWhoseSupervisorHasGone(t *testing.T) {
	s := newStandIn(t)
	alive := s.start("echo ready; read x", "--box", "alive")
	killed := s.start("echo unsaved >file; echo ready; read x")
	must(t, killed.cmd.Process.Kill())
	killed.wait()
	s.put("pending", "yes")
	for i, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		cmd := s.command("cordon", "run", "--box", "pending", "true")
		stderr, err := cmd.StderrPipe()
		must(t, errors.Join(err, cmd.Start()))
		if line, _ := bufio.NewReader(stderr).ReadString('\n'); !strings.Contains(line, "waiting for the pod") || !strings.Contains(line, "no nodes") {
			t.Fatalf("while it waits, it says %q", line)
		}
		must(t, cmd.Process.Signal(sig))
		if _ = cmd.Wait(); len(s.jobs()) != 2+i {
			t.Fatalf("%v leaves %v", sig, s.jobs())
		}
	}
	other := asUser(t)
	other.onPath(s.cluster + "/bin")
	other.cordon("gc").ok().omits("job")
	s.put("down", "yes")
	s.cordon("gc").ok().shows("unable to connect").omits("removed")
	s.put("down", "")
	s.cordon("gc", "--dry-run").ok().shows("would remove", "holds work of box default")
	if r := s.cordon("gc").ok(); strings.Count(r.stdout, "job cordon-") != 2 || len(s.jobs()) != 2 {
		r.fail("want one Job removed and one kept, and there are %v", s.jobs())
	}
	s.cordon("fetch").ok()
	s.cordon("diff").ok().shows("+unsaved\n")
	alive.finish().ok()
	s.wantNoJob()
}

func TestRunWaitsForItsTurnAndItsPod(t *testing.T) {
	s := newStandIn(t)
	s.sets("max_jobs = 1")
	first := s.start("echo ready; read x")
	s.sets("wait = '300ms'")
	s.box("true", "--box", "second").exits(125).says("waiting for a turn", "no turn came", "kubernetes.max_jobs")
	first.finish().ok()
	s.put("pending", "yes")
	s.box("true").exits(125).says("still pending", "cannot be scheduled: no nodes")
	if all, _ := s.count(); all != 2 {
		t.Fatalf("there were %d Jobs", all)
	}
	s.wantNoJob()
}

func TestAuditFansOutAsJobs(t *testing.T) {
	s := newStandIn(t)
	a := withAudit(s.world)
	a.more = s.config + "max_jobs = 2\n"
	a.cast("planner", auditPlansThree)
	a.cast("auditor", auditFilesOwn+"cordon report coverage")
	a.audit("init").ok()
	a.audit("loop", "--backend", "kubernetes", "--parallel", "8").exits(3).omits("waiting for a turn")
	a.has("reported", "reported", "reported")
	if all, atOnce := s.count(); all != 4 || atOnce != 2 {
		t.Fatalf("there were %d Jobs, and %d at once", all, atOnce)
	}
	s.wantNoJob()
}

func TestSplitWorkFansOutAsJobs(t *testing.T) {
	s := newStandIn(t)
	s.sets("max_jobs = 2\n[files]\nsend = ['node_modules']")
	agent := workRoles(`if [ $CORDON_ROLE = planner ]; then
			for part in a b c; do cordon work part $part "a file" $part; done
			exec cordon work part sum "the sum" sum
		fi
		echo 4 > $CORDON_PART`, workAccept)
	workProject(s.world).work(agent, "--route", "split").ok().shows("complete").omits("waiting for a turn")
	s.cordon("apply", "--verified").ok()
	if all, atOnce := s.count(); all < 5 || atOnce != 2 || s.read("a")+s.read("b")+s.read("c")+s.read("sum") != "4\n4\n4\n4\n" {
		t.Fatalf("there were %d Jobs, and %d at once", all, atOnce)
	}
	s.wantNoJob()
}
