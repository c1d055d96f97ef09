package vm

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cordon/internal/fault"
	"cordon/internal/testenv"
)

func TestAnInitramfsHoldsItsFilesUnpacked(t *testing.T) {
	dir := t.TempDir()
	k := &kernel{image: put(t, dir+"/image", ""), modules: []string{put(t, dir+"/plain.ko", "plain")}}
	want := map[string]string{initPath: "the binary", modulesDir + "/000-plain": "plain"}
	for i, packer := range [][2]string{{"gzip", ".gz"}, {"xz", ".xz"}, {"zstd", ".zst"}} {
		module := put(t, dir+"/"+packer[0]+".ko", "by "+packer[0])
		if out, err := exec.Command(testenv.Program(t, packer[0]), module).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		k.modules = append(k.modules, module+packer[1])
		want[modulesDir+"/00"+string(rune('1'+i))+"-"+packer[0]] = "by " + packer[0]
	}
	path, err := cachedInitramfs(dir+"/cache", put(t, dir+"/binary", "the binary"), k)
	if err != nil {
		t.Fatal(err)
	}
	unpack := exec.Command(testenv.Program(t, "busybox"), "cpio", "-i", "-F", path)
	unpack.Dir = t.TempDir()
	if out, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for name, content := range want {
		if got, err := os.ReadFile(unpack.Dir + name); string(got) != content {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
}

func TestRacingBuildsShareOneInitramfsUntilAPartChanges(t *testing.T) {
	dir := t.TempDir()
	binary := put(t, dir+"/binary", strings.Repeat("x", 1<<20))
	k := &kernel{image: put(t, dir+"/image", ""), modules: []string{put(t, dir+"/a.ko", "")}}
	for round, part := range []string{binary, k.image, k.modules[0]} {
		var builds sync.WaitGroup
		for range 4 {
			builds.Go(func() {
				path, err := cachedInitramfs(dir+"/cache", binary, k)
				if data, _ := os.ReadFile(path); err != nil || !strings.Contains(string(data), "TRAILER!!!") {
					t.Errorf("%d bytes, %v", len(data), err)
				}
			})
		}
		builds.Wait()
		if kept, _ := os.ReadDir(dir + "/cache"); len(kept) != round+1 {
			t.Fatalf("round %d leaves %v", round, kept)
		}
		put(t, part, "changed")
	}
}

func TestAnInitramfsIsBuiltAgainOnlyIfItWasCutShort(t *testing.T) {
	dir := t.TempDir()
	k := &kernel{image: put(t, dir+"/image", "a kernel")}
	cached := func() (path, content string) {
		path, err := cachedInitramfs(dir+"/cache", k.image, k)
		if err != nil {
			t.Fatal(err)
		}
		data, _ := os.ReadFile(path)
		return path, string(data)
	}
	path, whole := cached()
	marked := strings.Replace(whole, "a kernel", "the same", 1)
	for left, want := range map[string]string{"": whole, whole[:len(whole)-1]: whole, marked: marked} {
		put(t, path, left)
		if _, got := cached(); got != want {
			t.Errorf("%q became %q", left, got)
		}
	}
}

func TestAFailureOfKVMIsRememberedForAWhile(t *testing.T) {
	cache := t.TempDir()
	if distrustsKVM(cache) {
		t.Error("KVM is distrusted before it has failed")
	}
	distrustKVM(cache)
	for age, want := range map[time.Duration]bool{0: true, 5 * time.Hour: true, 7 * time.Hour: false, -24 * time.Hour: false} {
		if err := os.Chtimes(cache+"/kvm-failed-1", time.Time{}, time.Now().Add(-age)); err != nil || distrustsKVM(cache) != want {
			t.Errorf("after %v: want %v; %v", age, want, err)
		}
	}
}

func TestABrokenModuleLeavesNothingInTheCache(t *testing.T) {
	for _, name := range []string{"a.ko.gz", "a.ko.xz", "a.ko.zst"} {
		dir := t.TempDir()
		k := &kernel{image: put(t, dir+"/image", ""), modules: []string{put(t, dir+"/"+name, "not packed at all")}}
		_, err := cachedInitramfs(dir+"/cache", k.image, k)
		if kept, _ := os.ReadDir(dir + "/cache"); err == nil || !strings.Contains(err.Error(), name) || len(kept) > 0 {
			t.Errorf("%s: %v, leaving %v", name, err, kept)
		}
	}
}

func TestAProgramOutsideTheSystemIsNotTakenForQEMU(t *testing.T) {
	planted := put(t, filepath.Join(t.TempDir(), thisBoard().qemu), "#!/bin/sh\n")
	if err := os.Chmod(planted, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", filepath.Dir(planted))
	if path, err := findQEMU(); err == nil || !strings.Contains(fault.HintOf(err), "sudo apt install qemu-system-") {
		t.Errorf("got %q, %v", path, err)
	}
}
