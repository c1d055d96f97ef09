//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"cordon/internal/backend"
	"cordon/internal/testenv"
)

// vmWorld has a warm box in a virtual machine. Boots are dear, so one serves for
// all that the conformance suite does not show.
type vmWorld struct {
	*world
	keeper, qemu, server int
}

// vmFiles is more than virtiofsd may hold open in that box.
const vmDescriptors, vmFiles = 2500, 2600

func TestVM(t *testing.T) {
	t.Parallel()
	flags, v := needVM(t), vmWorld{world: asUser(t)}
	for _, name := range []string{"saved", "deleted", "dir/deep/file"} {
		v.write(name, "first\n")
	}
	v.write(".gitignore", "hidden\n")
	v.gitInit()
	v.write("hidden", "secret\n")
	v.write(v.home+"/private", "secret\n")
	v.write(v.root+"/shown/file", "first\n")
	for i := range vmFiles {
		v.write(fmt.Sprintf("%s/shown/many/%d/%d", v.root, i/100, i), "")
	}
	w := v.world
	t.Cleanup(func() { w.cordon("down").ok() })
	up := v.command("sh", append([]string{"-ec", fmt.Sprintf(`ulimit -n %d; exec cordon up "$@"`, vmDescriptors), "sh",
		"--hide", "hidden", "--read", v.root + "/shown"}, flags...)...)
	if user := up.SysProcAttr.Credential; user != nil {
		user.Groups = []uint32{stranger + 1} // as most people have, and virtiofsd cannot drop
	}
	v.run(up).ok().says("its own kernel")
	v.keeper = v.liveState().Keeper
	v.qemu, v.server = descendant(t, v.keeper, "qemu-system"), descendant(t, v.keeper, "virtiofsd")

	for _, c := range []struct {
		name  string
		check func(vmWorld)
	}{
		{"kernel", vmWorld.hasItsOwnKernel}, {"jail", vmWorld.isJailed}, {"files", vmWorld.filesBehave},
		{"host's edits", vmWorld.seesTheHostsEdits}, {"stopped", vmWorld.saysHowItStopped},
	} {
		t.Run(c.name, func(inner *testing.T) {
			v.t = inner
			defer func() { v.t = t }()
			c.check(v)
		})
	}
}

// descendant returns the process beneath pid whose name has a prefix.
func descendant(t *testing.T, pid int, prefix string) int {
	found := findDescendant(pid, prefix)
	if found == 0 {
		t.Fatalf("process %d has no %s beneath it", pid, prefix)
	}
	return found
}

func findDescendant(pid int, prefix string) int {
	for queue := []string{strconv.Itoa(pid)}; len(queue) > 0; queue = queue[1:] {
		if name, _ := os.ReadFile("/proc/" + queue[0] + "/comm"); strings.HasPrefix(string(name), prefix) {
			pid, _ = strconv.Atoi(queue[0])
			return pid
		}
		lists, _ := filepath.Glob("/proc/" + queue[0] + "/task/*/children")
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			queue = append(queue, strings.Fields(string(children))...)
		}
	}
	return 0
}

func (v vmWorld) hasItsOwnKernel() {
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	first := v.box(bootID).ok().stdout
	if host := v.host(bootID).ok().stdout; first == host || len(first) != len(host) {
		v.t.Errorf("the box's kernel is %q, and the host's %q", first, host)
	}
	v.box(bootID + "; id -u; cat /proc/partitions").ok().prints(fmt.Sprintf("%s%d\n", first, v.uid)) // the same boot, and no disk

	var status struct {
		LastRun struct{ Layers map[string]string } `json:"last_run"`
	}
	r := v.cordon("status", "--json").ok()
	r.decode(&status)
	for layer, want := range map[string]string{
		"own_kernel": backend.Enforced, "no_network_device": backend.Enforced, "host_network_namespace": backend.Enforced,
		"landlock": backend.Reported, "seccomp": backend.Reported, "pids_limit": backend.Reported, "exec_rules": backend.Reported,
	} {
		if status.LastRun.Layers[layer] != want {
			r.fail("want %s to be %s", layer, want)
		}
	}
	argv := v.read(fmt.Sprintf("/proc/%d/cmdline", v.qemu))
	if strings.Contains(argv, "-accel\x00kvm") != (status.LastRun.Layers["kvm"] == backend.Enforced) {
		r.fail("QEMU has %q", argv)
	}
}

// isJailed looks at what a kernel that was taken over would be served.
func (v vmWorld) isJailed() {
	for _, pid := range []int{v.qemu, v.server} {
		status := v.read(fmt.Sprintf("/proc/%d/status", pid))
		for _, want := range []string{"CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"} {
			if !strings.Contains(status, want) {
				v.t.Errorf("want %q in\n%s", want, status)
			}
		}
	}
	root := fmt.Sprintf("/proc/%d/root", v.qemu)
	served := root + "/share"
	if v.read(served+v.path("saved")) != "first\n" || v.read(served+v.path("hidden")) != "" || v.read("hidden") == "" {
		v.t.Error("the share does not show the project with its mask")
	}
	for _, path := range []string{root + v.home, served + v.home + "/private", served + v.state, served + "/proc", served + "/dev/null"} {
		if v.exists(path) {
			v.t.Errorf("there is %s", path)
		}
	}
	v.isServedReadOnly()
	v.host("echo control >> " + v.root + "/shown/control").ok()
	v.host("echo more >> " + served + v.root + "/shown/control").exits(2).says("Read-only")
}

// isServedReadOnly asks the host's kernel which of the file server's mounts can be written.
func (v vmWorld) isServedReadOnly() {
	namespace := func(pid int) string {
		name, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/mnt", pid))
		must(v.t, err)
		return name
	}
	if namespace(v.qemu) != namespace(v.server) {
		v.t.Fatal("the file server has other mounts than QEMU")
	}
	var writable []string
	for line := range strings.Lines(v.read(fmt.Sprintf("/proc/%d/mountinfo", v.qemu))) {
		_, kind, _ := strings.Cut(line, " - ")
		f := strings.Fields(line)
		source, target, options := f[3], f[4], f[5]
		switch kind = strings.Fields(kind)[0]; {
		case strings.HasPrefix(options, "ro"), kind == "tmpfs", kind == "proc", kind == "devpts":
		case kind == "overlay" && source == "/", strings.Contains(source, "/cordon/boxes/"):
			writable = append(writable, target)
		default:
			v.t.Errorf("the host's %s is writable at %s", source, target)
		}
	}
	if !slices.Contains(writable, "/share"+v.project) {
		v.t.Errorf("the project's overlay is not among %q", writable)
	}
}

func (v vmWorld) filesBehave() {
	v.box("git mv dir moved && git status --short && stat -c %u moved/deep/file").ok().
		prints(fmt.Sprintf("R  dir/deep/file -> moved/deep/file\n%d\n", v.uid))
	if v.read("dir/deep/file") != "first\n" || v.exists("moved") {
		v.t.Error("the project has changed")
	}
	v.cordon("run", "--", testenv.Program(v.t, "/usr/bin/python3"), "-ISc", `
import _socket, mmap, os
server, client = _socket.socket(1), _socket.socket(1)
server.bind("socket"); server.listen(); client.connect("socket"); os.remove("socket")
with open("mapped", "w+b") as f:
    f.truncate(7)
    mmap.mmap(f.fileno(), 7)[:] = b"mapped\n"`).ok()
	v.cordon("diff", "mapped").ok().shows("+mapped")
	v.box("find " + v.root + "/shown/many -type f -size 0 | wc -l").ok().prints(fmt.Sprintln(vmFiles))
}

func (v vmWorld) seesTheHostsEdits() {
	look := "cat saved deleted new " + v.root + "/shown/file 2>/dev/null || true"
	v.box(look).ok().prints("first\nfirst\nfirst\n")
	v.host("echo second > next; mv next saved; rm deleted; echo new > new; echo 'in place' > " + v.root + "/shown/file").ok()
	v.box(look).ok().prints("second\nnew\nin place\n")

	// What is applied leaves the box's layer, so the host's next edit shows.
	v.box("echo box > new").ok()
	v.cordon("apply", "new").ok()
	if got := v.read("new"); got != "box\n" {
		v.t.Errorf("apply wrote %q", got)
	}
	v.host("echo 'the host again' > new").ok()
	v.box("cat new").ok().prints("the host again\n")
}

func (v vmWorld) saysHowItStopped() {
	const console = "was ended by SIGKILL"
	run := v.start("echo ready; read x")
	must(v.t, syscall.Kill(v.qemu, syscall.SIGKILL))
	run.wait().exits(125).says("ended unexpectedly", console)
	eventually(v.t, "the box's end", func() bool { return !isRunning(v.keeper) && !isRunning(v.server) })
	v.cordon("log").ok().shows(console)
}

// The machine is stopped as it starts, so its boot cannot end by itself.
func TestVMBootEndsOnASignal(t *testing.T) {
	t.Parallel()
	flags, w := needVM(t), workProject(asUser(t))
	for _, c := range []struct {
		args   []string
		signal syscall.Signal
		status int
		says   string
	}{
		{workArgs("echo ran", flags...), syscall.SIGINT, 1, "cordon work resume"},
		{runArgs("echo ran", flags), syscall.SIGINT, 130, "ended by SIGINT before the box was ready"},
		{runArgs("echo ran", flags), syscall.SIGKILL, -1, ""},
	} {
		cmd := w.command("cordon", c.args...)
		var said strings.Builder
		cmd.Stdout, cmd.Stderr = &said, &said
		must(t, cmd.Start())
		var qemu int
		eventually(t, "QEMU", func() bool {
			qemu = findDescendant(cmd.Process.Pid, "qemu-system")
			return qemu != 0
		})
		server := descendant(t, cmd.Process.Pid, "virtiofsd")
		must(t, syscall.Kill(qemu, syscall.SIGSTOP))
		must(t, cmd.Process.Signal(c.signal))
		_ = cmd.Wait()
		if got := cmd.ProcessState.ExitCode(); got != c.status || !strings.Contains(said.String(), c.says) {
			t.Errorf("%s, after %v: status %d, and %s", c.args[0], c.signal, got, &said)
		}
		eventually(t, "the machine's end", func() bool { return !isRunning(qemu) && !isRunning(server) })
	}
}

func TestVMSaysWhyItCannotBoot(t *testing.T) {
	t.Parallel()
	flags, w := needVM(t), asUser(t)
	kernel := w.root + "/boot/vmlinuz-6.1.0-test"
	w.operatorSays(fmt.Sprintf("[vm]\nkernel = %q\nacceleration = 'emulation'\n", kernel))
	w.box("true", flags...).exits(125).says("cannot read the kernel", "apt install linux-image")

	w.write(kernel, "no kernel at all")
	must(t, os.Chmod(kernel, 0))
	w.box("true", flags...).exits(125).says("sudo chmod a+r " + kernel)

	must(t, os.Chmod(kernel, 0o644))
	modules := w.root + "/lib/modules/6.1.0-test/"
	w.write(modules+"modules.dep", "")
	w.write(modules+"modules.builtin", "virtio_pci.ko\nvirtio_console.ko\n")
	w.box("true", flags...).exits(125).says("lacks the module virtiofs", "--reinstall")

	w.write(modules+"modules.builtin", "virtio_pci.ko\nvirtio_console.ko\nvirtiofs.ko\n")
	w.box("echo ran", flags...).exits(125).prints("").says("did not boot", "its console ends with", "qemu")

	cached, _ := filepath.Glob(w.state + "/vm/*")
	if w.cordon("gc").ok(); len(cached) != 1 || !w.exists(cached[0]) {
		t.Fatalf("the cache had %q, and gc must leave what is in use", cached)
	}
	must(t, os.Chtimes(cached[0], time.Time{}, time.Now().AddDate(0, -2, 0)))
	if w.cordon("gc").ok(); w.exists(cached[0]) {
		t.Error("gc left an old initramfs")
	}

	w.write("cordon.toml", "[vm]\nkernel = 'mine'\n")
	w.box("true", flags...).exits(125).says("vm.kernel")
}
