package work

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

// The lock is a POSIX one, since the kernel tells who holds such a lock. A
// process loses it by closing the file anywhere, so its holder must not ask.

// dying is how long a killed process is given to let go of its locks.
const dying = time.Second

var errDriven = errors.New("is at work already")

func lockPath(b *box.Box) string { return filepath.Join(b.Path, "work", "lock") }

// Lock makes this process the only one that changes the box's work, and keeps the
// box from being removed, until unlock is called. It makes the box if need be.
func Lock(b *box.Box) (unlock func(), err error) {
	if err := b.Record(""); err != nil {
		return nil, err
	}
	return lockWithin(b, dying)
}

func lockWithin(b *box.Box, patience time.Duration) (unlock func(), err error) {
	err = retry(errDriven, patience, func() (err error) {
		unlock, err = tryLock(b)
		return err
	})
	return unlock, err
}

// retry calls do until it no longer fails with busy, or patience has run out.
func retry(busy error, patience time.Duration, do func() error) error {
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err := do(); !errors.Is(err, busy) || time.Since(began) > patience {
			return err
		}
	}
}

func tryLock(b *box.Box) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(lockPath(b)), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(b.Path)
	if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(lockPath(b), os.O_RDWR|os.O_CREATE, 0o600)
	unlock = func() { _, _ = f.Close(), fsx.Release(dir) }
	if err == nil {
		err = unix.Flock(int(dir.Fd()), unix.LOCK_SH)
	}
	if err == nil {
		err = unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	}
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) && f != nil {
		err = fault.New("box %s %w", b.Name, errDriven).Hint("see `cordon work status%s`, or use another box with --box NAME", b.Name.Flag())
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// driver reports whether a process holds the lock. Its id is 0 if it is in
// another namespace.
func driver(b *box.Box) (pid int, running bool) {
	f, err := os.Open(lockPath(b))
	if err != nil {
		return 0, false
	}
	defer f.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	err = unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock)
	return int(lock.Pid), err == nil && lock.Type != unix.F_UNLCK
}

// Cancel gives the box's work up, and first stops the process that drives it. The
// changes stay pending, and so do the boxes of any parts.
func Cancel(b *box.Box) error {
	if _, _, err := replay(b); err != nil {
		return err
	}
	if pid, running := driver(b); running && pid > 0 {
		_ = unix.Kill(pid, unix.SIGTERM) // it may have just ended
	}
	unlock, err := lockWithin(b, 2*time.Minute)
	if err != nil {
		return err
	}
	defer unlock()
	switch w, _, err := replay(b); {
	case err != nil || w.state == Cancelled:
		return err
	case w.state == Complete:
		return fault.New("the work is complete, so it cannot be cancelled").Hint("drop its changes with `cordon discard%s`", b.Name.Flag())
	default:
		return w.become(Cancelled, "a person gave it up")
	}
}
