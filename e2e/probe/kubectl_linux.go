package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// cluster is the directory of a stand-in for kubectl and all behind it. It runs a
// Job's own command, in namespaces that look like a pod's. It has no API server, so
// it admits anything, and enforces no limit.
//
// A test reads "calls", "history" (+NAME and -NAME for each Job) and jobs/NAME/, and writes:
//
//	context   the current context
//	down      every call fails as if the cluster could not be reached
//	silent    every call waits until this is taken back
//	refusal   what the next create fails with
//	pending   no pod is scheduled
//	webhook   two lines: text of the pod's spec, and what stands in its place
//	image     the same, for the command that runs
//	deny      the number of a system call that the runtime lacks
//	evicted   each pod says that it is being evicted
type cluster string

func (c cluster) path(names ...string) string { return string(c) + "/" + strings.Join(names, "/") }

func (c cluster) read(names ...string) string {
	data, _ := os.ReadFile(c.path(names...))
	return string(data)
}

func (c cluster) write(text string, names ...string) {
	draft := c.path(names...) + ".draft"
	sure(os.WriteFile(draft, []byte(text), 0o644))
	sure(os.Rename(draft, c.path(names...)))
}

func (c cluster) log(name, line string) {
	f, err := os.OpenFile(c.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	sure(err)
	defer f.Close()
	fmt.Fprintln(f, line)
}

// rewrite applies one of the files of two lines.
func (c cluster) rewrite(file, text string) string {
	if old, replacement, ok := strings.Cut(c.read(file), "\n"); ok {
		return strings.Replace(text, old, replacement, 1)
	}
	return text
}

func sure(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

type standInJob struct {
	Metadata struct{ Name string }
	Spec     struct {
		Template struct{ Spec json.RawMessage }
	}
}

func (c cluster) job(name string) (j standInJob, ok bool) {
	return j, json.Unmarshal([]byte(c.read("jobs", name, "manifest")), &j) == nil
}

func (c cluster) kubectl(args []string) {
	switch args[0] {
	case "node":
		c.node(args[1])
		return
	case "runtime":
		c.runtime(args[1])
	}
	c.log("calls", strings.Join(args, " "))
	for strings.HasPrefix(args[0], "--") {
		args = args[1:]
	}
	for args[0] != "config" && c.read("silent") != "" {
		time.Sleep(20 * time.Millisecond)
	}
	switch verb := args[0]; {
	case verb == "config" && c.read("context") == "":
		sure(fmt.Errorf("current-context is not set"))
	case verb == "config":
		fmt.Println(c.read("context"))
	case c.read("down") != "":
		sure(fmt.Errorf("unable to connect to the server"))
	case verb == "auth":
		fmt.Println("yes")
	case verb == "create":
		c.create()
	case verb == "get":
		_, name, _ := strings.Cut(args[2], "cordon/job=")
		fmt.Printf(`{"items": [%s]}`, c.describe(name))
	case verb == "delete":
		c.delete(args[2])
	case verb == "exec":
		c.exec(strings.TrimSuffix(args[3], "-pod"), args[5:])
	default:
		sure(fmt.Errorf("unknown command %q", verb))
	}
}

func (c cluster) create() {
	if refusal := c.read("refusal"); refusal != "" {
		c.write("", "refusal")
		sure(fmt.Errorf("%s", refusal))
	}
	manifest, err := io.ReadAll(os.Stdin)
	sure(err)
	var j standInJob
	sure(json.Unmarshal(manifest, &j))
	name := j.Metadata.Name
	sure(os.MkdirAll(c.path("jobs", name, "root"), 0o755))
	c.write(string(manifest), "jobs", name, "manifest")
	if c.log("history", "+"+name); c.read("pending") != "" {
		return
	}
	node := exec.Command("/proc/self/exe", "kubectl", string(c), "node", name)
	node.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	sure(node.Start())
	for c.read("jobs", name, "pid")+c.read("jobs", name, "exit") == "" {
		time.Sleep(5 * time.Millisecond)
	}
}

func (c cluster) describe(name string) string {
	j, ok := c.job(name)
	if !ok {
		return ""
	}
	phase, state, conditions := "Running", `{"running": {}}`, ""
	if exit := c.read("jobs", name, "exit"); exit != "" {
		message, _ := json.Marshal(c.read("jobs", name, "log"))
		phase, state = "Failed", `{"terminated": {"exitCode": `+exit+`, "message": `+string(message)+`}}`
	} else if c.read("jobs", name, "pid") == "" {
		phase, state, conditions = "Pending", "{}", `{"type": "PodScheduled", "status": "False", "message": "no nodes"}`
	}
	if c.read("evicted") != "" {
		conditions = `{"type": "DisruptionTarget", "status": "True", "message": "the node is drained"}`
	}
	return fmt.Sprintf(`{"kind": "Job", "metadata": {"name": %[1]q, "uid": %[1]q}},
		{"kind": "Pod", "metadata": {"name": "%[1]s-pod", "ownerReferences": [{"uid": %[1]q}]}, "spec": %[2]s,
		"status": {"phase": %[3]q, "conditions": [%[4]s], "containerStatuses": [{"name": "box", "imageID": "stand-in", "state": %[5]s}]}}`,
		name, c.rewrite("webhook", string(j.Spec.Template.Spec)), phase, conditions, state)
}

func (c cluster) delete(name string) {
	if _, ok := c.job(name); !ok {
		return
	}
	pid, _ := strconv.Atoi(c.read("jobs", name, "pid"))
	// A steward that has only just started cannot hear the first signal.
	for began := time.Now(); pid != 0 && c.read("jobs", name, "exit") == ""; time.Sleep(10 * time.Millisecond) {
		_ = unix.Kill(pid, map[bool]syscall.Signal{false: unix.SIGTERM, true: unix.SIGKILL}[time.Since(began) > 5*time.Second])
	}
	c.log("history", "-"+name)
	sure(os.RemoveAll(c.path("jobs", name)))
}

// exec copies the streams, so that to kill it is to cut them.
func (c cluster) exec(name string, argv []string) {
	pid := c.read("jobs", name, "pid")
	if pid == "" || c.read("jobs", name, "exit") != "" {
		sure(fmt.Errorf("container not found"))
	}
	c.write(strconv.Itoa(os.Getpid()), "jobs", name, "exec")
	cmd := exec.Command("nsenter", append([]string{"--target", pid, "--user", "--mount", "--net", "--pid", "--root", "--wd", "--preserve-credentials"}, argv...)...)
	in, err := cmd.StdinPipe()
	sure(err)
	cmd.Stdout, cmd.Stderr = struct{ io.Writer }{os.Stdout}, struct{ io.Writer }{os.Stderr}
	go func() {
		_, _ = io.Copy(struct{ io.Writer }{in}, struct{ io.Reader }{os.Stdin})
		_ = in.Close()
	}()
	sure(cmd.Run())
}

// node starts a pod and sees it end.
func (c cluster) node(name string) {
	const user = 65532
	log, err := os.Create(c.path("jobs", name, "log"))
	sure(err)
	pod := exec.Command("/proc/self/exe", "kubectl", string(c), "runtime", name)
	pod.Stdout, pod.Stderr = log, log
	pod.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SYS_CHROOT},
	}
	built, building, err := os.Pipe()
	sure(err)
	pod.ExtraFiles = []*os.File{building}
	if err := pod.Start(); err != nil {
		fmt.Fprintln(log, err)
	} else {
		_ = building.Close()
		_, _ = io.ReadAll(built)
		c.write(strconv.Itoa(pod.Process.Pid), "jobs", name, "pid")
		_ = pod.Wait()
	}
	c.write(strconv.Itoa(pod.ProcessState.ExitCode()&255), "jobs", name, "exit")
}

// runtime makes an image of the host's programs and the tests', and becomes the pod's command.
func (c cluster) runtime(name string) {
	j, _ := c.job(name)
	var pod struct{ Containers []struct{ Command []string } }
	sure(json.Unmarshal([]byte(c.rewrite("image", string(j.Spec.Template.Spec))), &pod))
	denied, _ := strconv.Atoi(c.read("deny"))
	self, err := os.Executable()
	sure(err)
	root := c.path("jobs", name, "root")
	mount := func(source, target, kind string, flags uintptr) {
		sure(os.MkdirAll(root+target, 0o755))
		sure(unix.Mount(source, root+target, kind, flags, ""))
	}
	mount("tmpfs", "", "tmpfs", 0)
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/dev"} {
		if target, err := os.Readlink(dir); err == nil {
			sure(os.Symlink(target, root+dir))
		} else if _, err := os.Stat(dir); err == nil {
			mount(dir, dir, "", unix.MS_BIND|unix.MS_REC)
		}
	}
	mount(filepath.Dir(self), "/usr/local/bin", "", unix.MS_BIND)
	mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC)
	for _, dir := range []string{"/cordon", "/tmp", "/dev/shm"} {
		mount("tmpfs", dir, "tmpfs", 0)
	}
	sure(unix.Mount("devpts", root+"/dev/pts", "devpts", 0, "newinstance,ptmxmode=666"))
	sure(unix.Mount(root+"/dev/pts/ptmx", root+"/dev/ptmx", "", unix.MS_BIND, ""))
	loopback, err := unix.NewIfreq("lo")
	sure(err)
	loopback.SetUint16(unix.IFF_UP)
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	sure(err)
	sure(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
	sure(unix.Chroot(root))
	sure(unix.Chdir("/"))
	sure(unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &new([2]unix.CapUserData)[0]))
	sure(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if denied != 0 {
		filter := []unix.SockFilter{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
			{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(denied), Jf: 1},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		}
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
			sure(errno)
		}
	}
	unix.CloseOnExec(3)
	argv := pod.Containers[0].Command
	sure(unix.Exec(argv[0], argv, []string{"PATH=/usr/local/bin:/usr/bin:/bin", "KUBERNETES_SERVICE_HOST=192.0.2.1"}))
}
