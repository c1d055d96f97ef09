package vm

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/clone"
)

// share is the view as init has mounted it: a handle on each of the host's mounts
// that is a directory, by its target.
type share map[string]int

// mount looks each of them up. That makes it a file system here, which the box
// then inherits instead of getting one that init cannot reach.
func (s share) mount(b *bootOrder) error {
	if err := mount("virtiofs", shareTag, shareDir, unix.MS_NOSUID|unix.MS_NODEV, ""); err != nil {
		return err
	}
	for _, target := range b.Shares {
		if fd, err := unix.Open(shareDir+target, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0); err == nil {
			s[target] = fd
		}
	}
	go spareDescriptors(b.Descriptors, b.Emulated)
	return nil
}

// forget drops the names that are not in use, as any remount does. With no target
// it only gives the driver the time to pass on what it has queued.
func (s share) forget(targets []string) error {
	if len(targets) == 0 {
		time.Sleep(5 * time.Millisecond)
	}
	for _, target := range targets {
		top, ok := s[target]
		if !ok {
			continue
		}
		fs, err := unix.Fspick(top, "", unix.FSPICK_CLOEXEC|unix.FSPICK_EMPTY_PATH)
		if err == nil {
			err = unix.FsconfigReconfigure(fs)
			_ = unix.Close(fs)
		}
		if err != nil {
			return fmt.Errorf("refreshing %s: %w", target, err)
		}
	}
	return nil
}

// spareDescriptors empties the cache of inodes before virtiofsd, which holds a
// descriptor for each, runs out.
func spareDescriptors(limit int, emulated bool) {
	lookUp := 5 * time.Microsecond // at its fastest
	if emulated {
		lookUp *= 10
	}
	inodes := func() (n int) {
		_, _ = fmt.Sscan(clone.ReadProc("sys/fs/inode-nr"), &n)
		return n
	}
	own := inodes()
	for range time.Tick(time.Duration(limit/2) * lookUp) {
		if inodes()-own > limit/2 {
			_ = os.WriteFile("/proc/sys/vm/drop_caches", []byte("2"), 0)
		}
	}
}
