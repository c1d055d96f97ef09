package vm

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/text"
)

// kernel is an installed Linux that can be a machine's.
type kernel struct {
	image, release string
	modules        []string // the files to load, in order
}

func installKernel() string {
	return "Debian: sudo apt install linux-image-cloud-" + runtime.GOARCH +
		"\nUbuntu: sudo apt install linux-image-virtual\nFedora: sudo dnf install kernel-core"
}

// findKernel returns the kernel that the operator names, else the best that is
// installed beneath root.
func findKernel(root, named string) (*kernel, error) {
	if named != "" {
		return openKernel(root, named)
	}
	inBoot, _ := filepath.Glob(filepath.Join(root, "boot/vmlinuz-*"))
	withModules, _ := filepath.Glob(filepath.Join(root, "lib/modules/*/vmlinuz"))
	images := append(inBoot, withModules...)
	// One that is made for virtual machines boots sooner.
	slices.SortStableFunc(images, func(a, b string) int {
		return cmp.Or(cmp.Compare(lean(b), lean(a)), slices.Compare(version(releaseByName(b)), version(releaseByName(a))))
	})
	var first error
	for _, image := range images {
		k, err := openKernel(root, image)
		if err == nil {
			return k, nil
		}
		first = cmp.Or(first, err)
	}
	if first != nil {
		return nil, first
	}
	return nil, fault.New("the vm backend needs a kernel to boot, and there is none in /boot").Hint("%s", installKernel())
}

func lean(image string) int {
	if release := releaseByName(image); strings.Contains(release, "-cloud") || strings.Contains(release, "-virt") || strings.Contains(release, "-kvm") {
		return 1
	}
	return 0
}

// version returns the numbers that a release begins with.
func version(release string) []int {
	v := make([]int, 4)
	_, _ = fmt.Sscanf(release, "%d.%d.%d-%d", &v[0], &v[1], &v[2], &v[3])
	return v
}

func releaseByName(image string) string {
	if release, ok := strings.CutPrefix(filepath.Base(image), "vmlinuz-"); ok {
		return release
	}
	return filepath.Base(filepath.Dir(image))
}

// releaseInHeader reads the release from the head of an x86 image, or returns "".
// See "The Linux/x86 Boot Protocol" in the kernel's documentation.
func releaseInHeader(head []byte) string {
	const magicAt, versionAt, base = 0x202, 0x20e, 0x200
	if len(head) < versionAt+2 || string(head[magicAt:magicAt+4]) != "HdrS" {
		return ""
	}
	at := base + int(binary.LittleEndian.Uint16(head[versionAt:]))
	release, _, _ := strings.Cut(string(head[min(at, len(head)):]), " ")
	if !isRelease(release) {
		return ""
	}
	return release
}

func isRelease(s string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_+~"
	return version(s)[0] > 0 && len(s) <= 64 && strings.Trim(s, letters) == ""
}

func openKernel(root, named string) (*kernel, error) {
	image, head, err := readHead(named)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fault.New("the kernel %s is not for you to read", named).
			Hint("sudo chmod a+r %s\nor name a copy of it as vm.kernel in your config.toml", text.Shell(named))
	}
	if err != nil {
		return nil, fault.New("cannot read the kernel: %w", err).Hint("correct vm.kernel, or install a kernel and leave that unset:\n%s", installKernel())
	}
	k := &kernel{image: image, release: cmp.Or(releaseInHeader(head), releaseByName(image))}
	if !isRelease(k.release) {
		return nil, fault.New("cannot tell which release of Linux %s is", named).Hint("name a file such as /boot/vmlinuz-RELEASE as vm.kernel")
	}
	if slices.Compare(version(k.release), []int{5, 19}) < 0 {
		return nil, fault.New("the kernel %s is Linux %s, and a box needs 5.19 or later", named, k.release).Hint("%s", installKernel())
	}
	// A package that was only unpacked has its modules beside its boot.
	dir := filepath.Join(filepath.Dir(image), "../lib/modules", k.release)
	if _, err := os.Stat(dir); err != nil {
		dir = filepath.Join(root, "lib/modules", k.release)
	}
	k.modules, err = findModules(dir)
	return k, err
}

func readHead(named string) (image string, head []byte, err error) {
	if image, err = filepath.EvalSymlinks(named); err != nil {
		return "", nil, err
	}
	if info, err := os.Stat(image); err == nil && !info.Mode().IsRegular() {
		return "", nil, fmt.Errorf("%s is not a file", named)
	}
	f, err := os.Open(image)
	if err != nil {
		return "", nil, err
	}
	defer f.Close()
	head, err = io.ReadAll(io.LimitReader(f, 65<<10))
	return image, head, err
}
