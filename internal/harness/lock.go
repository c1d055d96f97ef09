package harness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"cordon/internal/sys/unix"
)

const (
	lockPoll = 50 * time.Millisecond
	// A directory lock shows that its holder lives by its modification time.
	lockBeat  = time.Second
	lockStale = time.Minute
)

// A lock waits until it is free or the context ends.
type lock func(context.Context) (release func(), err error)

// fileLock is flock on a directory, or on a file that it makes if need be.
func fileLock(path string) lock {
	return func(ctx context.Context) (func(), error) {
		f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if errors.Is(err, syscall.EISDIR) {
			f, err = os.Open(path)
		}
		if err != nil {
			return nil, err
		}
		release := func() { _ = f.Close() }
		if err := await(ctx, path, syscall.EWOULDBLOCK, func() error { return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) }); err != nil {
			release()
			return nil, err
		}
		return release, nil
	}
}

// dirLock is held by whoever has made the directory, as with npm's
// proper-lockfile.
func dirLock(path string) lock {
	return func(ctx context.Context) (func(), error) {
		err := await(ctx, path, fs.ErrExist, func() error {
			if info, err := os.Lstat(path); err == nil && info.IsDir() && time.Since(info.ModTime()) > lockStale {
				_ = os.Remove(path)
			}
			return os.Mkdir(path, 0o700)
		})
		if err != nil {
			return nil, err
		}
		stop, stopped := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(stopped)
			for {
				select {
				case <-stop:
					_ = os.Remove(path)
					return
				case now := <-time.After(lockBeat):
					_ = os.Chtimes(path, now, now)
				}
			}
		}()
		return func() { close(stop); <-stopped }, nil
	}
}

// await tries until the result is other than busy.
func await(ctx context.Context, path string, busy error, try func() error) error {
	for {
		if err := try(); !errors.Is(err, busy) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("another program holds %s", path)
		case <-time.After(lockPoll):
		}
	}
}
