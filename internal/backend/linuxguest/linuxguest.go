// Package linuxguest finds the cordon binary that a container or a VM runs.
package linuxguest

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"cordon/internal/fault"
)

// Find returns the real path of cordon for Linux on this processor: on Linux this
// executable, and elsewhere the file that a release carries beside it.
func Find() (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", fault.New("cannot find cordon's own executable: %w", err)
	}
	return find(self, runtime.GOOS, runtime.GOARCH)
}

func find(self, system, arch string) (string, error) {
	path := self
	if system != "linux" {
		path = filepath.Join(filepath.Dir(self), "cordon-linux-"+arch)
	}
	build := fmt.Sprintf("build it from the same source:\n  CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o %q ./cmd/cordon", arch, path)
	resolved, _ := filepath.EvalSymlinks(path)
	switch isELF, dynamic := linkage(resolved); {
	case !isELF:
		return "", fault.New("this backend runs cordon for Linux in the box, and there is no such program at %s", path).
			Hint("copy it there from the release that this cordon came in, or %s", build)
	case dynamic:
		// The image's loader would run first, unconfined, and hold the link to the supervisor.
		return "", fault.New("%s is linked dynamically, so it cannot be the first process of a box with a system of its own", path).
			Hint("take a release, or %s", build)
	}
	return resolved, nil
}

// linkage reads the program headers of a 64-bit, little-endian ELF file; see elf(5).
// A dynamic one names an interpreter.
func linkage(path string) (isELF, dynamic bool) {
	f, err := os.Open(path)
	if err != nil {
		return false, false
	}
	defer f.Close()
	var header [64]byte
	if _, err := io.ReadFull(f, header[:]); err != nil || string(header[:6]) != "\x7fELF\x02\x01" {
		return false, false
	}
	const interpreter = 3 // PT_INTERP
	order := binary.LittleEndian
	table, size, count := int64(order.Uint64(header[32:])), int64(order.Uint16(header[54:])), int64(order.Uint16(header[56:]))
	for i := range count {
		var kind [4]byte
		if _, err := f.ReadAt(kind[:], table+i*size); err != nil {
			return false, false
		}
		dynamic = dynamic || order.Uint32(kind[:]) == interpreter
	}
	return true, dynamic
}
