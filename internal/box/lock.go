package box

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/cgroup"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/keeper"
	"cordon/internal/mountinfo"
	"cordon/internal/sys/unix"
)

// Whoever changes a box holds an exclusive flock on its lock file, whose first
// byte says what for. A byte other than idle in a file that nobody holds shows
// that the last holder was killed. Everyone who uses the box, throwaway runs
// included, also holds a shared flock on its directory, to keep rm away.
const (
	idle    = '-'
	running = 'r'
	editing = 'e'
)

// patience is how long to wait for a holder that does not answer as a keeper.
const patience = 30 * time.Second

// ErrBusy is in the chain of the error for a box that someone else is using.
var ErrBusy = errors.New("is busy")

type lock struct {
	file *os.File
	// interrupted says that the last run here did not get to finish.
	interrupted bool
}

func tryLock(f *os.File, how int) bool { return unix.Flock(int(f.Fd()), how|unix.LOCK_NB) == nil }

// share keeps the box from being removed until the file is released.
func (b *Box) share() (*os.File, error) {
	dir, err := os.Open(b.Path)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(dir.Fd()), unix.LOCK_SH)
	held, _ := dir.Stat()
	if now, _ := os.Stat(b.Path); err == nil && (now == nil || !os.SameFile(held, now)) {
		err = fault.New("box %s has just been removed", b.Name).Hint("try again")
	}
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	return dir, nil
}

// acquire takes the lock, or fails at once.
func (b *Box) acquire() (*lock, error) {
	f, err := os.OpenFile(filepath.Join(b.data, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	l := &lock{file: f}
	if !tryLock(f, unix.LOCK_EX) {
		_ = f.Close()
		return nil, fault.New("box %s %w", b.Name, ErrBusy).Hint("wait for its runs to end, end it with `cordon down%s`, or work in another box with --box NAME", b.Name.Flag())
	}
	l.interrupted = l.purpose() == running
	return l, nil
}

// holder returns the lock's byte, and whether anyone holds it.
func (b *Box) holder() (purpose byte, held bool) {
	f, err := os.Open(filepath.Join(b.data, "lock"))
	if err != nil {
		return idle, false
	}
	defer fsx.Release(f)
	held = !tryLock(f, unix.LOCK_SH)
	return (&lock{file: f}).purpose(), held
}

func (l *lock) purpose() byte {
	var b [1]byte
	_, _ = l.file.ReadAt(b[:], 0)
	return b[0]
}

func (l *lock) mark(purpose byte) error {
	_, err := l.file.WriteAt([]byte{purpose}, 0)
	return err
}

func (l *lock) release() {
	if !l.interrupted {
		_ = l.mark(idle)
	}
	_ = fsx.Release(l.file)
}

// Settle is for a command that only reads. If the box is idle, it finishes
// whatever a killed command left half done. It reports whether the box is busy.
func (b *Box) Settle() (busy bool, err error) {
	unlock, err := b.lockAnd(editing, leaveThere)
	if errors.Is(err, ErrBusy) {
		return true, nil
	}
	if err == nil {
		unlock()
	}
	return false, err
}

func (b *Box) lock(purpose byte) (unlock func(), err error) { return b.lockAnd(purpose, mustFetch) }

func (b *Box) lockAnd(purpose byte, c claim) (unlock func(), err error) {
	shared, err := b.share()
	if err != nil {
		return nil, err
	}
	l, err := b.acquire()
	if err != nil {
		_ = fsx.Release(shared)
		return nil, err
	}
	unlock = func() {
		l.release()
		_ = fsx.Release(shared)
	}
	if l.interrupted && b.data == b.Path {
		keeper.Forget(b.Path)
		b.removeSign()
	}
	if l.interrupted {
		mounts, _ := mountinfo.Read()
		defer cgroup.Sweep(mounts) // recovery waits for the killed box to end
	}
	b.tendReserve()
	elsewhere, err := b.reclaim(l, c)
	if elsewhere && err == nil {
		return unlock, nil
	}
	if err == nil {
		err = b.recover(l.interrupted)
	}
	if err == nil {
		l.interrupted = false
		err = l.mark(purpose)
	}
	if err != nil {
		unlock()
		return nil, err
	}
	if purpose == editing {
		b.warnOfHalfAdopted()
	}
	return unlock, nil
}
