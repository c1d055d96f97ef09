package vm

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// What an initramfs holds. The modules' names sort in the order of loading.
const (
	initPath   = "/cordon-vm-init"
	modulesDir = "/modules"
	trailer    = "TRAILER!!!"
)

// cachedInitramfs returns the path of the initramfs for a binary and a kernel.
// Each build has a file to itself until it is whole, so several may race. The name
// depends on the binary, so no release reads another's and the format needs no version.
func cachedInitramfs(cache, binary string, k *kernel) (string, error) {
	key := sha256.New()
	for _, path := range append([]string{binary, k.image}, k.modules...) {
		var st unix.Stat_t
		if err := unix.Stat(path, &st); err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		fmt.Fprintln(key, st.Dev, st.Ino, st.Size, st.Mtim, st.Ctim)
	}
	path := filepath.Join(cache, fmt.Sprintf("initramfs-%x", key.Sum(nil)[:12]))
	if isCutShort(path) {
		_ = os.Remove(path)
	}
	// gc goes by the time of the last use.
	if now := time.Now(); os.Chtimes(path, now, now) == nil {
		return path, nil
	}
	if err := buildInitramfs(path, binary, k.modules); err != nil {
		return "", fmt.Errorf("building the initramfs: %w", err)
	}
	return path, nil
}

// isCutShort reports whether path is a file that does not end as an archive does.
func isCutShort(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	const want = trailer + "\x00\x00\x00\x00"
	if _, err := f.Seek(-int64(len(want)), io.SeekEnd); err != nil {
		return true
	}
	end, _ := io.ReadAll(f)
	return string(end) != want
}

func buildInitramfs(path, binary string, modules []string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "building-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if err := errors.Join(writeInitramfs(f, binary, modules), f.Sync(), f.Close()); err != nil {
		return err
	}
	// Not a rename, which would take the winner's file from under its mount.
	if err := os.Link(f.Name(), path); err == nil || errors.Is(err, os.ErrExist) {
		return nil
	}
	return os.Rename(f.Name(), path)
}

// writeInitramfs does not compress: an emulated kernel copies far faster than it unpacks.
func writeInitramfs(w io.Writer, binary string, modules []string) error {
	program, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	archive := cpio{Writer: bufio.NewWriter(w)}
	archive.add(initPath, unix.S_IFREG|0o755, program)
	archive.add(modulesDir, unix.S_IFDIR|0o755, nil)
	for i, path := range modules {
		module, err := readModule(path)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		archive.add(fmt.Sprintf("%s/%03d-%s", modulesDir, i, moduleName(path)), unix.S_IFREG|0o644, module)
	}
	archive.add(trailer, 0, nil)
	return archive.Flush()
}

// cpio writes the "newc" format. Flush returns the first error.
type cpio struct {
	*bufio.Writer
	entries int
}

func (c *cpio) add(path string, mode int, data []byte) {
	name := strings.TrimPrefix(path, "/") + "\x00"
	c.entries++
	header := "070701"
	// The inode, mode, owner, group, links, time, size, four device numbers, the
	// name's size and a checksum.
	for _, field := range []int{c.entries, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0} {
		header += fmt.Sprintf("%08x", field)
	}
	for _, part := range [][]byte{[]byte(header + name), data} {
		_, _ = c.Write(part)
		_, _ = c.Write(make([]byte, -len(part)&3))
	}
}
