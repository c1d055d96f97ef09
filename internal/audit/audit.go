// Package audit drives an audit: it sends each role off in a box of its own,
// takes what they report into the ledger, and brings verified fixes to the box
// in which the user reviews them.
//
// The planner and the auditors see the audited commit. A remediator sees the
// project as it is now with the fixes that wait, since its own must apply to that.
package audit

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/audit/ledger"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

// Start is what a new audit is to be.
type Start struct {
	Revision string // empty for HEAD
	Focus    string
	// Force sets an unfinished or damaged audit aside.
	Force bool
}

const maxFocus = 1000

// Init starts an audit whose fixes will wait in b.
func Init(b *box.Box, s Start) (ledger.Header, error) {
	h := ledger.Header{Box: string(b.Name), Focus: s.Focus}
	if len(s.Focus) > maxFocus {
		return h, fault.Usage("--focus is at most %d bytes long", maxFocus)
	}
	err := b.Check()
	if err != nil {
		return h, err
	}
	if h.Commit, err = resolveCommit(b.Repo, s.Revision); err != nil {
		return h, err
	}
	if err := box.MakeState(b.Host); err != nil {
		return h, fault.New("cannot use the state directory %s: %w", b.Host.State, err)
	}
	lock, err := takeLock(b.AuditDir())
	if err != nil {
		return h, err
	}
	defer lock.Close()
	old, err := ledger.Read(b.AuditDir())
	switch {
	case s.Force, errors.Is(err, ledger.ErrNone):
	case err != nil:
		return h, err
	default:
		if phase, _ := old.Next(1); phase != ledger.Done && phase != ledger.Cancelled {
			return h, fault.New("audit %d of this project is not finished", old.Number).Hint("go on with `cordon audit loop`, or end it with `cordon audit cancel`")
		}
	}
	if h, err = ledger.Create(b.AuditDir(), h); err == nil && old != nil {
		sweepAfter(old, b)
	}
	return h, err
}

// Cancel ends the current audit for good, and returns once no role runs.
func Cancel(p *box.Project) error {
	store, err := ledger.OpenStore(p.AuditDir())
	if err != nil {
		return err
	}
	defer store.Close()
	if _, err := store.Write(ledger.Entry{Cancel: true}); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); Running(p); time.Sleep(tick / 4) {
		if time.Now().After(deadline) {
			return fault.New("the audit is cancelled, but its loop has not ended").Hint("it may be suspended; it will end when it goes on")
		}
	}
	return nil
}

// lockFile is locked by the one process that may start roles, or a new audit.
const lockFile = "driver.lock"

func takeLock(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// A child that a killed loop had just forked has the lock for a moment longer.
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(tick / 4) {
		err := unix.FcntlFlock(f.Fd(), sys.SetOpenLock, &unix.Flock_t{Type: unix.F_WRLCK})
		if err == nil {
			return f, nil
		}
		if errors.Is(err, unix.EAGAIN) {
			if time.Now().Before(deadline) {
				continue
			}
			err = fault.New("another cordon is running this project's audit").Hint("watch it with `cordon audit status`, or end it with `cordon audit cancel`")
		}
		return nil, errors.Join(err, f.Close())
	}
}

// Running reports whether some process is driving the project's audit.
func Running(p *box.Project) bool {
	f, err := os.Open(filepath.Join(p.AuditDir(), lockFile))
	if err != nil {
		return false
	}
	defer f.Close()
	probe := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(f.Fd(), sys.GetOpenLock, &probe) == nil && probe.Type != unix.F_UNLCK
}
