package telemetry

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

const (
	// Lifetime bounds a sender. What it leaves waits for the next.
	Lifetime = time.Minute
	// maxRequest is the size past which no further batch joins a delivery.
	maxRequest = 1 << 20
	// maxFile is the size at which a file gives way to a new one.
	maxFile = 16 << 20
)

// errRejected is in the chain of a failure that another try would not mend.
var errRejected = errors.New("the events were dropped")

// Send empties the spool, unless another process is doing so. check says whether
// a file may be used. A failure is also kept, for Report.
func (s Spool) Send(ctx context.Context, check func(path string) error) error {
	s.expire()
	// A batch that comes just before the lock is given up has woken nobody.
	for len(batches(s.dir())) > 0 && ctx.Err() == nil {
		dir := s.lock()
		if dir == nil {
			return nil
		}
		err := s.sendSome(ctx, check)
		if path := filepath.Join(s.dir(), errorFile); err == nil {
			_ = os.Remove(path)
		} else {
			_ = fsx.ReplaceUnsynced(path, []byte(err.Error()), 0o600)
		}
		if _ = fsx.Release(dir); err != nil && !errors.Is(err, errRejected) {
			return err
		}
	}
	return ctx.Err()
}

func (s Spool) sendSome(ctx context.Context, check func(string) error) (err error) {
	var taken []string
	var events []Event
	size := 0
	for _, path := range batches(s.dir()) {
		data, _ := os.ReadFile(path)
		taken, events = append(taken, path), append(events, decodeLines(data)...)
		if size += len(data); size > maxRequest {
			break
		}
	}
	switch {
	case len(events) == 0:
	case s.IsFile():
		if err = check(s.Target); err == nil {
			err = appendTo(s.Target, encodeLines(events), maxFile)
		}
	default:
		err = s.post(ctx, events, check)
	}
	if err != nil && !errors.Is(err, errRejected) {
		return err
	}
	for _, path := range taken {
		if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return err
}

// expire drops old batches, also those for a destination that is no longer used.
func (s Spool) expire() {
	top := filepath.Dir(s.dir())
	spools, _ := os.ReadDir(top)
	for _, spool := range spools {
		for _, path := range batches(filepath.Join(top, spool.Name())) {
			if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > maxAge {
				_ = os.Remove(path)
			}
		}
	}
}

// appendTo adds whole lines or nothing. A file that would pass the limit first
// replaces the one before it, PATH.1.
func appendTo(path string, lines []byte, limit int64) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	} else if err == nil && info.Size() > 0 && info.Size()+int64(len(lines)) > limit {
		if err := os.Rename(path, path+".1"); err != nil {
			return err
		}
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	before, err := f.Stat()
	if err != nil {
		return err
	}
	if err := f.Chmod(0o600); err != nil {
		return err
	}
	if _, err := f.Write(lines); err != nil {
		return errors.Join(err, f.Truncate(before.Size()))
	}
	return nil
}
