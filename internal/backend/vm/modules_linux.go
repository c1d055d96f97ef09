package vm

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/text"
)

// drivers are those of the machine's devices. The overlay is the host's.
func drivers() []string { return []string{"virtio_pci", "virtio_console", "virtiofs"} }

// findModules returns the files beneath dir that the drivers need, in order.
func findModules(dir string) ([]string, error) {
	release := filepath.Base(dir)
	reinstall := fmt.Sprintf("Debian: sudo apt install --reinstall linux-image-%[1]s\nUbuntu: sudo apt install --reinstall linux-modules-%[1]s\nFedora: sudo dnf install kernel-modules-core-%[1]s", release)
	dep, err := os.ReadFile(filepath.Join(dir, "modules.dep"))
	if err != nil {
		return nil, fault.New("the modules of Linux %s are not listed: %w", release, err).
			Hint("%s\nfor a package that is only unpacked: depmod -b %s %s", reinstall, text.Shell(filepath.Join(dir, "../../..")), release)
	}
	builtin, _ := os.ReadFile(filepath.Join(dir, "modules.builtin"))
	files, missing := loadOrder(string(dep), string(builtin), drivers())
	for i, file := range files {
		if !filepath.IsAbs(file) {
			files[i] = filepath.Join(dir, file)
		}
		if _, err := os.Stat(files[i]); err != nil {
			missing = moduleName(file)
		}
	}
	if missing != "" {
		return nil, fault.New("Linux %s lacks the module %s", release, missing).Hint("%s\nor name another kernel as vm.kernel", reinstall)
	}
	return files, nil
}

func moduleName(file string) string {
	name, _, _ := strings.Cut(filepath.Base(file), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

// loadOrder takes the texts of modules.dep and modules.builtin. It returns the
// files for the wanted modules, each after those that it needs, or the name of a
// module that neither lists.
func loadOrder(dep, builtin string, wanted []string) (files []string, missing string) {
	needs := map[string][]string{}
	for file := range strings.FieldsSeq(builtin) {
		needs[moduleName(file)] = nil
	}
	for line := range strings.Lines(dep) {
		// A line has all that a module needs, to be loaded from the right.
		if file, rest, ok := strings.Cut(line, ":"); ok && slices.Contains(wanted, moduleName(file)) {
			needs[moduleName(file)] = append([]string{file}, strings.Fields(rest)...)
		}
	}
	for _, name := range wanted {
		list, ok := needs[name]
		if !ok {
			return nil, name
		}
		for _, file := range slices.Backward(list) {
			if !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files, ""
}

// readModule unpacks a module here, since not every kernel can.
func readModule(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	switch filepath.Ext(path) {
	case ".gz":
		packed, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(packed)
	case ".xz":
		return unpackWith("xz", install("xz-utils", "xz"), data)
	case ".zst":
		return unpackWith("zstd", install("zstd", "zstd"), data)
	}
	return data, nil
}

func unpackWith(name, hint string, data []byte) ([]byte, error) {
	program := findProgram(name, "/usr/bin")
	if program == "" {
		return nil, fault.New("%s is not installed to unpack it", name).Hint("%s", hint)
	}
	unpack := &exec.Cmd{Path: program, Args: []string{name, "-dc"}, Env: []string{}, Stdin: bytes.NewReader(data)}
	data, err := unpack.Output()
	if err != nil {
		return nil, fmt.Errorf("%s cannot unpack it: %w", name, err)
	}
	return data, nil
}
