//go:build unix

package fsx

import (
	"syscall"
	"testing"
)

func TestALockDoesNotStayWithACopyOfItsDescriptor(t *testing.T) {
	file := func(path string) (fd int, release, closeOnly func()) {
		f, err := Lock(path, syscall.LOCK_SH)
		if err != nil {
			t.Fatal(err)
		}
		return int(f.Fd()), func() { _ = Release(f) }, func() { _ = f.Close() }
	}
	dir := func(path string) (fd int, release, closeOnly func()) {
		d, err := Open(path)
		if err == nil {
			err = d.TryLock()
		}
		if err != nil {
			t.Fatal(err)
		}
		return d.fd, d.Close, func() { _ = syscall.Close(d.fd) }
	}
	for name, hold := range map[string]func(string) (int, func(), func()){"file": file, "dir": dir} {
		for _, control := range []bool{true, false} {
			path := t.TempDir()
			fd, end, closeOnly := hold(path)
			forked, err := syscall.Dup(fd) // as a child has it until its exec
			if err != nil {
				t.Fatal(err)
			}
			if control {
				end = closeOnly
			}
			end()
			next, err := Open(path)
			if err != nil {
				t.Fatal(err)
			}
			if err := next.TryLock(); (err != nil) != control {
				t.Errorf("%s, only closed %t: the next lock gave %v", name, control, err)
			}
			next.Close()
			_ = syscall.Close(forked)
		}
	}
}
