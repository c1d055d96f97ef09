package vm

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/fault"
)

const (
	sampleDep = `kernel/fs/fuse/virtiofs.ko: kernel/virtio.ko kernel/fuse.ko
kernel/virtio-console.ko: kernel/virtio.ko
kernel/other.ko: kernel/absent.ko
`
	sampleBuiltin = "kernel/drivers/virtio/virtio_pci.ko\n"
)

func put(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// installed puts a kernel beneath root, and returns its directory of modules.
func installed(t *testing.T, root, release string) string {
	put(t, root+"/boot/vmlinuz-"+release, "a kernel")
	dir := root + "/lib/modules/" + release
	put(t, dir+"/modules.dep", sampleDep)
	put(t, dir+"/modules.builtin", sampleBuiltin)
	for _, name := range []string{"fs/fuse/virtiofs", "virtio", "fuse", "virtio-console"} {
		put(t, dir+"/kernel/"+name+".ko", name)
	}
	return dir
}

func x86Head(version string) []byte {
	head := make([]byte, 0x300)
	copy(head[0x202:], "HdrS")
	binary.LittleEndian.PutUint16(head[0x20e:], 0x100)
	return append(head, version...)
}

func TestTheBestKernelThatWillDoIsChosen(t *testing.T) {
	root := t.TempDir()
	for _, step := range [][2]string{
		{"6.9.0-1-amd64", "6.9.0-1-amd64"},
		{"6.12.0-1-amd64", "6.12.0-1-amd64"},
		{"5.10.0-1-cloud-amd64", "6.12.0-1-amd64"},
		{"6.1.0-9-cloud-amd64", "6.1.0-9-cloud-amd64"},
		{"6.1.0-10-cloud-amd64", "6.1.0-10-cloud-amd64"},
	} {
		installed(t, root, step[0])
		if k, err := findKernel(root, ""); err != nil || k.release != step[1] {
			t.Fatalf("with %s too: %+v, %v; want %s", step[0], k, err, step[1])
		}
	}
}

func TestACopyOfAKernelIsKnownByItsHeader(t *testing.T) {
	root := t.TempDir()
	dir := installed(t, root, "6.8.0-31-generic")
	k, err := findKernel(root, put(t, t.TempDir()+"/mine", string(x86Head("6.8.0-31-generic (a@b) #31"))))
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, name := range []string{"virtio", "virtio-console", "fuse", "fs/fuse/virtiofs"} {
		want = append(want, dir+"/kernel/"+name+".ko")
	}
	if !slices.Equal(k.modules, want) {
		t.Errorf("got %q", k.modules)
	}
}

func TestWhatAKernelLacksIsNamedWithItsFix(t *testing.T) {
	const release = "6.1.0-1-amd64"
	for _, c := range []struct{ removed, emptied, cause, fix string }{
		{removed: "boot/vmlinuz-" + release, cause: "none in /boot", fix: "apt install linux-image-cloud-"},
		{removed: "lib/modules/" + release + "/modules.dep", cause: "are not listed", fix: "depmod -b"},
		{removed: "lib/modules/" + release + "/kernel/fuse.ko", cause: "lacks the module fuse", fix: "--reinstall linux-image-" + release},
		{emptied: "lib/modules/" + release + "/modules.builtin", cause: "lacks the module virtio_pci", fix: "vm.kernel"},
	} {
		root := t.TempDir()
		installed(t, root, release)
		if c.emptied != "" {
			put(t, root+"/"+c.emptied, "")
		} else if err := os.Remove(root + "/" + c.removed); err != nil {
			t.Fatal(err)
		}
		if _, err := findKernel(root, ""); err == nil || !strings.Contains(err.Error(), c.cause) || !strings.Contains(fault.HintOf(err), c.fix) {
			t.Errorf("%+v: got %v\n%s", c, err, fault.HintOf(err))
		}
	}
}

func FuzzReleaseInHeader(f *testing.F) {
	f.Add(x86Head("6.1.0-1-amd64 (a@b)"))
	f.Add(x86Head("6.1/../../../etc "))
	f.Fuzz(func(t *testing.T, head []byte) {
		if release := releaseInHeader(head); strings.ContainsAny(release, "/ \x00\x1b\n") || strings.HasPrefix(release, ".") {
			t.Errorf("%q is not fit for a path or a terminal", release)
		}
	})
}

func FuzzLoadOrder(f *testing.F) {
	f.Add(sampleDep, sampleBuiltin)
	f.Add("virtiofs.ko: virtiofs.ko\r\n", "virtio_pci.ko virtio_console.ko")
	f.Fuzz(func(t *testing.T, dep, builtin string) {
		files, missing := loadOrder(dep, builtin, drivers())
		if missing != "" && files != nil || len(slices.Compact(slices.Sorted(slices.Values(files)))) != len(files) {
			t.Errorf("got %q and %q", files, missing)
		}
	})
}
