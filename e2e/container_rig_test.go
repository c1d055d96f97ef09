//go:build linux

package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"cordon/internal/testenv"
)

// engineRig is a world with a container engine of its own, which has no image yet.
type engineRig struct {
	*world
	engine string
	// config is the operator's [container] table, as this machine needs it.
	config string
	// limited says that the engine enforces limits on memory and processors.
	limited bool
}

// withPodman gives the world's user a storage root of their own.
func (w *world) withPodman() *engineRig {
	r := &engineRig{world: w, engine: "podman"}
	testenv.Program(w.t, "podman")
	dir := w.root + "/engine"
	w.mkdir(dir + "/run")
	w.write(dir+"/storage.conf", fmt.Sprintf("[storage]\ndriver = 'vfs'\ngraphroot = '%s/images'\nrunroot = '%[1]s/run/root'\n", dir))
	w.write(dir+"/containers.conf", fmt.Sprintf("[engine]\ntmp_dir = '%s/run/tmp'\nevents_logger = 'none'\ncgroup_manager = 'cgroupfs'\nlock_type = 'file'\n", dir))
	w.setenv("CONTAINERS_STORAGE_CONF", dir+"/storage.conf")
	w.setenv("CONTAINERS_CONF", dir+"/containers.conf")
	w.setenv("XDG_RUNTIME_DIR", dir+"/run")
	r.config = "[container]\nengine = 'podman'\n"
	if r.limited = w.uid == 0; r.limited {
		r.config += fmt.Sprintf("cgroup_parent = %q\n", w.cgroupParent())
	} else {
		r.config += "without_limit = ['memory', 'cpus']\n" // nothing is delegated to a stranger
	}
	w.t.Cleanup(func() {
		r.ask("rm", "--all", "--force", "--time=0")
		// Rootless Podman leaves a process that keeps its user namespace.
		for _, file := range []string{"/run/tmp/pause.pid", "/run/libpod/tmp/pause.pid"} {
			var pid int
			data, _ := os.ReadFile(dir + file)
			if _, err := fmt.Sscan(string(data), &pid); err == nil && pid > 1 {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
	})
	w.operatorSays(r.config)
	return r
}

// withDocker starts a daemon for the world, in namespaces in which it can touch
// neither the host's network nor its mounts.
func (w *world) withDocker() *engineRig {
	needRoot(w.t)
	r := &engineRig{world: w, engine: "docker", limited: true}
	testenv.Program(w.t, "docker")
	dir, parent := w.root+"/engine", w.cgroupParent()
	w.write(dir+"/daemon.json", fmt.Sprintf(`{"deprecated-key-path": "%s/key.json"}`, dir))
	daemon := exec.Command("sh", "-ec", `mount -t tmpfs none /run; exec "$@"`, "sh", testenv.Program(w.t, "dockerd"),
		"--config-file", dir+"/daemon.json", "--data-root", dir+"/images", "--exec-root", dir+"/run", "--pidfile", dir+"/pid", "--host", "unix://"+dir+"/socket",
		"--group", fmt.Sprint(w.gid), "--storage-driver", "vfs", "--bridge", "none", "--iptables=false", "--ip-forward=false", "--ip-masq=false", "--cgroup-parent", parent)
	var said bytes.Buffer
	daemon.Env, daemon.Stderr = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, &said
	daemon.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Setsid: true}
	must(w.t, daemon.Start())
	ended := make(chan struct{})
	go func() { _ = daemon.Wait(); close(ended) }()
	w.t.Cleanup(func() { _ = daemon.Process.Signal(syscall.SIGTERM); <-ended })
	w.setenv("DOCKER_HOST", "unix://"+dir+"/socket")
	eventually(w.t, "Docker answer", func() bool {
		select {
		case <-ended:
			testenv.Missing(w.t, "a dockerd that starts here: "+said.String())
		default:
		}
		return w.exists(dir+"/socket") && r.ask("version").code == 0
	})
	r.config = "[container]\nengine = 'docker'\n"
	w.operatorSays(r.config)
	return r
}

// cgroupParent names a new cgroup beneath the test's own, in every hierarchy.
func (w *world) cgroupParent() string {
	data, err := os.ReadFile("/proc/self/cgroup")
	must(w.t, err)
	var own []string
	for line := range strings.Lines(string(data)) {
		own = append(own, strings.TrimSpace(strings.SplitN(line, ":", 3)[2]))
	}
	deepest := slices.MaxFunc(own, func(a, b string) int { return len(a) - len(b) })
	if slices.ContainsFunc(own, func(path string) bool { return !strings.HasPrefix(deepest, path) }) {
		testenv.Missing(w.t, "one cgroup path that is beneath the test's own in all hierarchies")
	}
	parent := filepath.Join(deepest, filepath.Base(w.root))
	w.t.Cleanup(func() {
		eventually(w.t, "the engine's cgroups go", func() bool {
			tops, _ := filepath.Glob("/sys/fs/cgroup/*" + parent)
			var dirs []string
			for _, top := range append(tops, "/sys/fs/cgroup"+parent) {
				_ = filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
					if err == nil && d.IsDir() {
						dirs = append(dirs, path)
					}
					return nil
				})
			}
			for _, dir := range slices.Backward(dirs) {
				_ = os.Remove(dir)
			}
			return dirs == nil
		})
	})
	return parent
}

func (r *engineRig) ask(args ...string) result { return r.run(r.command(r.engine, args...)) }

// containers lists all that the engine has, running or not.
func (r *engineRig) containers() []string {
	return strings.Fields(r.ask("ps", "--all", "--format", "{{.Names}}").ok().stdout)
}

// image imports one under a tag, and returns its id. programs are files of the host
// for its /bin, which bring their libraries; busybox brings its commands.
// changes are lines of a Dockerfile.
func (r *engineRig) image(tag string, programs []string, changes ...string) string {
	var archive bytes.Buffer
	t := tar.NewWriter(&archive)
	added := map[string]bool{}
	add := func(name, path string) {
		if added[name] {
			return
		}
		for i, c := range name { // Docker closes a directory that is only implied
			if c == '/' && !added[name[:i]] {
				added[name[:i]] = true
				must(r.t, t.WriteHeader(&tar.Header{Name: name[:i+1], Typeflag: tar.TypeDir, Mode: 0o755}))
			}
		}
		added[name] = true
		data := r.read(path)
		must(r.t, t.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(data))}))
		_, err := t.Write([]byte(data))
		must(r.t, err)
	}
	for _, program := range programs {
		name := filepath.Base(program)
		add("bin/"+name, program)
		for word := range strings.FieldsSeq(r.run(r.command("ldd", program)).stdout) {
			if filepath.IsAbs(word) {
				add(word[1:], word)
			}
		}
		if name != "busybox" {
			continue
		}
		for applet := range strings.FieldsSeq(r.run(r.command(program, "--list")).ok().stdout) {
			if applet != name {
				must(r.t, t.WriteHeader(&tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: name, Mode: 0o777}))
			}
		}
	}
	must(r.t, t.Close())
	r.write(r.root+"/image.tar", archive.String())
	args := []string{"import"}
	for _, change := range changes {
		args = append(args, "--change", change)
	}
	words := strings.Fields(r.ask(append(args, r.root+"/image.tar", tag)...).ok().stdout)
	return words[len(words)-1]
}

// busybox imports an image with a shell, and returns the flags that run it.
func (r *engineRig) busybox(changes ...string) []string {
	return []string{"--backend", "container", "--image", r.image("localhost/box:1", []string{testenv.Program(r.t, "busybox")}, changes...)}
}

// prepareContainer readies the conformance suite, on an image that holds the probe
// and git, and no shell. With CORDON_TEST_ENGINE=docker, it runs on that.
func prepareContainer(s *stage) {
	with := s.withPodman
	if os.Getenv("CORDON_TEST_ENGINE") == "docker" {
		with = s.withDocker
	}
	r := with()
	s.flags = append(s.flags, "--image", r.image("localhost/probe:1", []string{s.probe, testenv.Program(s.t, "git")}))
	s.probe, s.config, s.leftovers = "/bin/probe", r.config, r.containers
}
