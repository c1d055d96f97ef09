// Package linuxguest finds the cordon binary that a container or a VM runs.
package linuxguest

import (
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
	if system == "linux" {
		return self, nil
	}
	path := filepath.Join(filepath.Dir(self), "cordon-linux-"+arch)
	real, err := filepath.EvalSymlinks(path)
	if err != nil || !isELF(real) {
		return "", fault.New("this backend runs cordon for Linux in the box, and there is no such program at %s", path).
			Hint("copy it there from the release that this cordon came in, or build it from the same source:\n  CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o %q ./cmd/cordon", arch, path)
	}
	return real, nil
}

func isELF(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var magic [4]byte
	_, err = io.ReadFull(f, magic[:])
	return err == nil && string(magic[:]) == "\x7fELF"
}
