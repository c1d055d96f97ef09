//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

// eachEngine runs a test under rootless and rootful Podman, and under Docker.
func eachEngine(t *testing.T, test func(t *testing.T, r *engineRig)) {
	t.Parallel()
	t.Run("rootless", func(t *testing.T) { test(t, asUser(t).withPodman()) })
	t.Run("rootful", func(t *testing.T) { test(t, asRoot(t).withPodman()) })
	t.Run("docker", func(t *testing.T) { test(t, asUser(t).withDocker()) })
}

func TestAContainerHasTheImagesSystemAndTheUsersFiles(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *engineRig) {
		flags := r.busybox(`ENV PATH=/opt/tools:/bin`, `ENV FROM_IMAGE=yes`, `ENV HOME=/elsewhere`, `ENTRYPOINT ["/bin/false"]`, `VOLUME /data`, `USER 1234`, `WORKDIR /nowhere`)
		r.project = r.home + `/src/a,b:c"d=e`
		r.dir = r.project
		r.write("kept", "before\n")
		r.write("private/key", "hidden\n")
		r.write(r.root+"/shown/file", "shown\n")
		r.mkdir(r.root + "/out")
		r.setenv("KEY", "exposed\n")
		r.setenv("ALL_PROXY", "http://me:password@proxy.test")
		if r.engine == "docker" { // it seems rootless, so cordon's first guess at the user is wrong
			r.write(r.root+"/runtime/docker.sock", "")
			r.setenv("XDG_RUNTIME_DIR", r.root+"/runtime")
		}
		// Landlock is off, so that the engine's walls are the ones that hold.
		flags = append(flags, "--hide", "private", "--read", r.root+"/shown", "--write", r.root+"/out", "--expose", "KEY=~/key", "--without-landlock")
		r.box(`echo $PATH $FROM_IMAGE $HOME ${ALL_PROXY-none}; pwd; ls private; cat `+r.root+`/shown/file ~/key; stat -fc %T ~/key
			echo after > kept; echo new > `+r.root+`/out/made
			for path in /bin/x /data/x /etc/hosts `+r.root+`/shown/x; do if (: > $path) 2>/dev/null; then echo wrote $path; fi; done
			readlink /proc/$$/fd/1 >/dev/null
			for path in /proc/1/fd/* /proc/1/mem /proc/1/environ; do if (: < $path) 2>/dev/null; then echo opened $path; fi; done
			kill -9 1 || :; ls /proc/self/fd | wc -l; grep CapBnd /proc/self/status
			cat /proc/[0-9]*/status | grep Seccomp: | sort -u`, flags...).ok().
			prints("/run/cordon/bin:/opt/tools:/bin yes " + r.home + " none\n" + r.project + "\nshown\nexposed\ntmpfs\n4\nCapBnd:\t0000000000000000\nSeccomp:\t2\n")
		if left := r.containers(); len(left) > 0 || r.read("kept") != "before\n" {
			t.Errorf("containers: %q; the project has %q", left, r.read("kept"))
		}
		r.host("find " + r.state + " " + r.root + "/out ! -user $(id -u); ls " + r.state + "/containers").ok().prints("")
		r.cordon("apply").ok()
		r.host("cat kept " + r.root + "/out/made").prints("after\nnew\n")
	})
}

// withFalseEngine puts on PATH a podman that describes itself and one image, and does
// onRun in place of starting a container. It returns the flags for that image.
func (w *world) withFalseEngine(always, onRun string) []string {
	id := "sha256:" + strings.Repeat("a", 64)
	w.write(w.root+"/engine/podman", "#!/bin/sh\n"+always+`
case $1 in
info) echo 5.0.0 v2 rootless=false ;;
image) echo '[{"Id": "`+id+`"}]' ;;
rm | ps) ;;
*) `+onRun+`; echo no container today >&2; exit 125
esac
`)
	w.onPath(w.root + "/engine")
	return []string{"--backend", "container", "--image", id}
}

func TestAnEngineIsAskedOnlyOnceChosenAndGetsNoHelperFromTheProject(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	flags, calls := w.withFalseEngine(`crun "$@"`, ":"), w.root+"/calls"
	w.write(w.root+"/engine/crun", "#!/bin/sh\necho own $* >>"+calls+"\n")
	w.write("bin/crun", "#!/bin/sh\necho planted >>"+calls+"\n")
	w.onPath(w.project + "/bin")
	w.write(calls, "")
	if w.cordon("doctor").shows("podman is installed, but has not been asked"); w.read(calls) != "" {
		t.Fatalf("doctor has called the engine: %s", w.read(calls))
	}
	for _, command := range [][]string{{"run", "true"}, {"doctor"}} { // the second starts its box in a lab
		w.write(calls, "")
		w.cordon(slices.Concat(command[:1], flags, command[1:])...)
		if got := w.read(calls); strings.Contains(got, "planted") || !strings.Contains(got, " run ") {
			t.Fatalf("under %s the helpers wrote:\n%s", command[0], got)
		}
	}
	if w.host("podman info").ok(); !strings.Contains(w.read(calls), "planted") {
		t.Fatal("without cordon, the project's program does not run either")
	}
}

func TestATerminalShowsThatAContainerIsSlowToStart(t *testing.T) {
	t.Parallel()
	for command, rest := range map[string]string{"run": "true", "up": "", "work": "mend -- true", "agent": "--base-url http://127.0.0.1:1 --model m"} {
		t.Run(command, func(t *testing.T) {
			w := workProject(inWorld(t))
			flags := w.withFalseEngine("", "until [ -e "+w.root+"/seen -o ! -e $0 ]; do sleep 0.05; done")
			u := w.sitDown().types("cordon " + command + " " + strings.Join(flags, " ") + " " + rest + "\n").sees("cordon: starting the box (")
			w.write(w.root+"/seen", "")
			u.sees("no container today", "host> ")
		})
	}
}

func TestAContainerGoesWhenItsSupervisorIsKilled(t *testing.T) {
	eachEngine(t, func(t *testing.T, r *engineRig) {
		run := r.start("echo ready; sleep 1000", r.busybox()...)
		r.cordon("gc").ok().omits("container")
		if len(r.containers()) != 1 {
			t.Fatal("there is no container to begin with")
		}
		must(t, run.cmd.Process.Kill())
		eventually(t, "the container go", func() bool { return len(r.containers()) == 0 })
		r.cordon("gc").ok()
		r.host("ls " + r.state + "/containers").ok().prints("")
	})
}

func TestAnImageIsPinnedOrTheWaiverIsLogged(t *testing.T) {
	t.Parallel()
	r := asUser(t).withPodman()
	id := r.busybox()[3]
	with := func(image string, more ...string) result {
		return r.box("echo ran", append([]string{"--backend", "container", "--image", image}, more...)...)
	}
	resolver := "podman image inspect --format '{{index .RepoDigests 0}}' localhost/box:1"
	with("localhost/box:1").exits(125).says("not pinned", resolver)
	with("localhost/box:1@"+id).says("a tag and a digest", resolver).prints("")
	absent := "localhost/box@sha256:" + strings.Repeat("0", 64)
	with(absent).exits(125).says("podman pull " + absent)
	r.box("echo ran", "--image", id).exits(125).says("--backend container")
	with(id, "--workspace", "direct").exits(125).says("cannot write through")

	with(strings.TrimSpace(r.host(resolver).ok().stdout)).ok().prints("ran\n")
	r.cordon("log").shows("image_pin").omits("NOT PINNED")
	with("localhost/box:1", "--unpinned-image").ok().prints("ran\n")
	r.cordon("log").shows("NOT PINNED, which was " + id)

	r.setenv("PATH", binDir)
	with(id).exits(125).says("needs podman", "install podman")
}

func TestADevcontainerGivesItsImageOnlyWhileTrusted(t *testing.T) {
	t.Parallel()
	r := asUser(t).withPodman()
	file := "\ufeff{ // a note\r\n\"image\": \"" + r.busybox("ENV WHICH=image")[3] + "\",\r\n\"containerEnv\": {\"WHICH\": \"file\"},\r\n}\r\n"
	r.write(".devcontainer/devcontainer.json", file)
	run := func() result { return r.box("echo $WHICH", "--backend", "container") }
	run().exits(125).says("is not trusted", "cordon trust")
	r.cordon("trust").exits(3).shows("sha256:")
	r.cordon("trust", "--yes").ok()
	run().ok().prints("image\n")

	r.write(".devcontainer/devcontainer.json", file+"// more")
	run().exits(125).says("has changed since it was trusted")
	r.write("cordon.toml", "[run]\nenv = ['A=b']\n")
	r.cordon("trust", "--yes").ok().shows("devcontainer.json", "cordon.toml")
	r.cordon("trust", "--devcontainer").ok()
	r.cordon("trust", "--revoke").ok()
	run().exits(125).says("is not trusted")
	r.write(".devcontainer/devcontainer.json", `{"build": {"dockerfile": "Dockerfile"}}`)
	run().exits(125).says("builds no image")
}

func TestAContainerThatIsNotAsAskedIsRefused(t *testing.T) {
	t.Parallel()
	r := asUser(t).withPodman()
	flags := r.busybox()
	// What an earlier run leaves where the project is mounted leads nowhere.
	r.box("cd; mv src old; ln -s /bin src", flags...)
	r.box("test ! -L ~/src; test -L ~/src.moved-1", flags...).ok()

	// Nothing is delegated to the user, so the engine cannot limit memory.
	if os.Geteuid() != 0 {
		testenv.Missing(t, "root, to have a user with no cgroup")
	}
	r.box("echo ran", append(slices.Clone(flags), "--memory", "1G")...).exits(125).says("--without-limit").prints("")

	conf := r.root + "/engine/containers.conf"
	r.write(r.root+"/keys/key", "secret\n")
	r.write(conf, r.read(conf)+"[containers]\nvolumes = ['"+r.root+"/keys:/keys']\n")
	r.ask("run", "--rm", "--network=none", flags[3], "cat", "/keys/key").prints("secret\n")
	r.box("cat /keys/key", flags...).exits(125).says(`"/keys"`, "did not ask for").prints("")
	if left := r.containers(); len(left) > 0 {
		t.Errorf("left: %q", left)
	}
}

func TestADeviceThatTheEngineAddsIsRefused(t *testing.T) {
	t.Parallel()
	r := asRoot(t).withPodman()
	flags, conf := r.busybox(), r.root+"/engine/containers.conf"
	r.write(conf, r.read(conf)+"[containers]\ndevices = ['/dev/zero:/dev/added']\n")
	r.box("test -c /dev/added", flags...).exits(125).says(`"/dev/added"`, "did not ask for")
}

func TestAnExposedFileIsNeverOnDiskOrLeftBehind(t *testing.T) {
	t.Parallel()
	r := asUser(t).withPodman()
	flags := append(r.busybox(), "--expose", "KEY=~/key")
	r.setenv("KEY", realValue)
	// This engine copies all that it is to mount, as a kill at that moment would leave it.
	r.write(r.root+"/shim/podman", `#!/bin/sh
for arg; do case $arg in *source=*)
	source=${arg#*source=}; source=${source%%\"*}
	if test -f "$source" -a ! -x "$source"; then cat "$source"; fi >> `+r.root+`/mounted
	case $source in /dev/shm/*) echo "$source" > `+r.root+`/held; if [ "$IN_A_VM" ]; then echo "statfs $source: no such file" >&2; exit 125; fi; esac
esac; done
exec `+testenv.Program(t, "podman")+` "$@"
`)
	r.onPath(r.root + "/shim")
	r.box("cat ~/key; ! (echo > ~/key) 2>/dev/null; stat -fc ' %T' ~/key", flags...).ok().prints(realValue + " tmpfs\n")
	if held := strings.TrimSpace(r.read(r.root + "/held")); strings.Contains(r.read(r.root+"/mounted"), realValue) || r.exists(filepath.Dir(held)) {
		t.Errorf("the secret could be read by a name, or the directory of %s is left", held)
	}
	r.setenv("IN_A_VM", "1")
	r.box("cat ~/key", flags...).ok().prints(realValue)
	if !strings.Contains(r.read(r.root+"/mounted"), realValue) {
		t.Error("the control did not see the secret")
	}
}

func TestCommitsLeaveAContainerOnAHostWithNoUserNamespaces(t *testing.T) {
	t.Parallel()
	r := asRoot(t).withDocker()
	r.write("first", "")
	r.gitInit()
	image := r.image("localhost/git:1", []string{testenv.Program(t, "busybox"), testenv.Program(t, "git")})
	// This limit belongs to the namespace that the test makes.
	r.run(r.command("unshare", "-Ur", "sh", "-ec", flatNo+`echo 0 > /proc/sys/user/max_user_namespaces
		no cordon run -b other true
		cordon run --backend container --image `+image+` -- sh -ec '`+gitCommit("made")+`'
		cordon check --backend container --image `+image+` -- test -e made
		cordon apply`)).ok().says("by 1 commit").omits("could not")
	r.host("git log -1 --format=%s; git status -s").ok().prints("made\n")
}

func TestGCRemovesTheContainersThatACrashLeft(t *testing.T) {
	t.Parallel()
	r := asUser(t).withPodman()
	flags := r.busybox()
	run := r.start("echo ready; read x", flags...)
	label := strings.TrimSpace(r.ask("ps", "--format", `cordon.state={{index .Labels "cordon.state"}}`).ok().stdout)
	run.finish().ok()
	r.ask("create", "--name=cordon-left", "--network=none", "--label="+label, flags[3], "true").ok()
	r.ask("create", "--name=cordon-others", "--network=none", flags[3], "true").ok()
	r.cordon("gc", "--dry-run").ok().shows("would remove", "cordon-left")
	r.cordon("gc").ok().shows("cordon-left")
	if left := r.containers(); !slices.Equal(left, []string{"cordon-others"}) {
		t.Errorf("left: %q", left)
	}
}

func TestARuntimeThatRefusesHybridCgroupsGivesWayToRunc(t *testing.T) {
	t.Parallel()
	r := asUser(t).withPodman()
	flags, conf := r.busybox(), r.root+"/engine/containers.conf"
	r.write(r.root+"/fussy", "#!/bin/sh\ncase $* in *create*) echo 'cgroups in hybrid mode not supported' >&2; exit 1; esac\n")
	r.write(conf, r.read(conf)+"runtime = 'fussy'\n[engine.runtimes]\nfussy = ['"+r.root+"/fussy']\n")
	r.ask("run", "--rm", "--network=none", flags[3], "true").says("hybrid mode")
	r.box("echo ran", flags...).ok().prints("ran\n")
}

func TestAProgramThatTheImageLacksIsNotSoughtOnTheHost(t *testing.T) {
	t.Parallel()
	r := asUser(t).withPodman()
	r.cordon(slices.Concat([]string{"run"}, r.busybox(), []string{"podman"})...).exits(127).says("the programs of its image").omits("--read")
}

func TestAWarmDockerBoxHasNoHealthCheckAndTakesAnApplyOnlyWhileIdle(t *testing.T) {
	t.Parallel()
	r := asUser(t).withDocker()
	flags := r.busybox("HEALTHCHECK --interval=1s CMD true")
	r.cordon(append([]string{"up"}, flags...)...).ok()
	t.Cleanup(func() { r.cordon("down") })
	// A health check would be a process with no filter and no Landlock.
	const checked = "--format={{if .State.Health}}checked{{end}}"
	r.ask("inspect", checked, r.containers()[0]).ok().prints("\n")
	r.ask("run", "--detach", "--name=control", "--network=none", flags[3], "sleep", "1000").ok()
	r.ask("inspect", checked, "control").ok().prints("checked\n")
	r.ask("rm", "--force", "control").ok()

	run := r.start("echo new > made; echo ready; read x")
	r.write("edited", "on the host\n")
	r.box("cat made").ok().prints("new\n")
	if r.cordon("apply").code == 0 || r.exists("made") {
		t.Error("applied while the box ran")
	}
	run.finish().ok()
	r.cordon("apply").ok()
	r.box("cat made edited").ok().prints("new\non the host\n")
	r.cordon("down").ok()
	eventually(t, "the container go", func() bool { return len(r.containers()) == 0 })
}
