package ledger

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

const (
	version = 1
	suffix  = ".jsonl"
)

// ErrNone is in the chain of the answer for a project that has had no audit.
var ErrNone = errors.New("this project has no audit")

// Store is an open audit. Any number of processes and goroutines may use one file.
type Store struct {
	mu    sync.Mutex
	file  *os.File
	audit *Audit // nil before the header is read
	size  int64  // of the lines that audit holds
	lines int
	was   before
}

// latest returns the number of the current audit, or 0.
func latest(dir string) (int, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	}
	highest := 0
	for _, e := range entries {
		if digits, found := strings.CutSuffix(e.Name(), suffix); found {
			n, _ := strconv.Atoi(digits)
			highest = max(highest, n)
		}
	}
	return highest, err
}

func fileOf(dir string, number int) string { return filepath.Join(dir, strconv.Itoa(number)+suffix) }

// Create starts the next audit in a project's folder, and keeps the earlier
// ones. The caller sees to it that nobody else does so meanwhile.
func Create(dir string, h Header) (Header, error) {
	last, err := latest(dir)
	if err != nil {
		return h, err
	}
	h.Version, h.Number, h.Began = version, last+1, now()
	line, err := json.Marshal(h)
	if err = errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return h, err
	}
	if err := fsx.Replace(fileOf(dir, h.Number), append(line, '\n'), 0o600); err != nil {
		return h, err
	}
	return h, fsx.SyncDir(dir)
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// Read returns the current audit of a project's folder, as the caller's own copy.
func Read(dir string) (audit *Audit, err error) {
	s, err := OpenStore(dir)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	err = s.View(func(a *Audit) { audit = a })
	return audit, err
}

// OpenStore opens the current audit of a project's folder.
func OpenStore(dir string) (*Store, error) {
	number, err := latest(dir)
	if err != nil {
		return nil, err
	}
	if number == 0 {
		return nil, fault.New("%w", ErrNone).Hint("start one with `cordon audit init`")
	}
	file, err := os.OpenFile(fileOf(dir, number), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	return &Store{file: file}, nil
}

// Close releases the file.
func (s *Store) Close() { _ = s.file.Close() } // every write has been synced

// View calls look with the state as it is now. It must change nothing, call no
// method of the store, and keep no pointer while the store is in use.
func (s *Store) View(look func(*Audit)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.locked(unix.LOCK_SH, s.catchUp)
	if err == nil {
		look(s.audit)
	}
	return err
}

// Write carries out entries if the rules allow them all, and returns the result
// of the last once that is on disk.
func (s *Store) Write(entries ...Entry) (result Result, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.locked(unix.LOCK_EX, func() error {
		if err := s.catchUp(); err != nil {
			return err
		}
		when, changed := now(), false
		s.was.remember(s.audit)
		for _, e := range entries {
			if result, err = s.apply(e, when); err != nil {
				if changed {
					s.forget()
				}
				return err
			}
			changed = changed || !result.Repeat
		}
		if !changed {
			return nil
		}
		return s.append(s.was.since(s.audit, when))
	})
	return result, err
}

// apply gives the rules an entry's own copy, whose texts are as a reader will get them.
func (s *Store) apply(e Entry, when time.Time) (Result, error) {
	own := Entry{time: when}
	spelled, err := json.Marshal(e)
	if err = errors.Join(err, json.Unmarshal(spelled, &own)); err != nil {
		return Result{}, err
	}
	return s.audit.apply(own)
}

// forget drops a state that is not that of the file.
func (s *Store) forget() { s.audit, s.size, s.lines = nil, 0, 0 }

func (s *Store) append(e effect) error {
	line, err := json.Marshal(e)
	if line = append(line, '\n'); err == nil {
		err = s.file.Truncate(s.size) // drops the unfinished line of a writer that died
	}
	if err == nil {
		_, err = s.file.WriteAt(line, s.size)
	}
	if err == nil {
		err = s.file.Sync()
	}
	if err != nil {
		_ = s.file.Truncate(s.size)
		s.forget()
		return fmt.Errorf("cannot record that in the audit: %w", err)
	}
	s.size, s.lines = s.size+int64(len(line)), s.lines+1
	return nil
}

func (s *Store) locked(how int, do func() error) error {
	if err := fsx.Flock(s.file, how); err != nil {
		return err
	}
	return errors.Join(do(), fsx.Flock(s.file, unix.LOCK_UN))
}

// catchUp reads the lines that have been added.
func (s *Store) catchUp() error {
	r := bufio.NewReaderSize(io.NewSectionReader(s.file, s.size, math.MaxInt64-s.size), 32<<10)
	for {
		line, err := r.ReadBytes('\n')
		switch {
		case errors.Is(err, io.EOF) && s.audit == nil:
			return s.damaged(errors.New("it has no header"))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		if err := s.take(line); err != nil {
			s.forget()
			return err
		}
		s.size, s.lines = s.size+int64(len(line)), s.lines+1
	}
}

func (s *Store) take(line []byte) error {
	if s.audit != nil {
		var e effect
		err := json.Unmarshal(line, &e)
		if err == nil {
			err = s.audit.absorb(e)
		}
		return s.damaged(err)
	}
	var h Header
	switch err := json.Unmarshal(line, &h); {
	case h.Version > version:
		return fault.New("the audit was made by a newer cordon (format %d; this one reads %d)", h.Version, version).Hint("upgrade cordon")
	case err != nil || h.Version < 1:
		return s.damaged(errors.New("it has no header"))
	}
	s.audit = &Audit{Header: h}
	return nil
}

func (s *Store) damaged(cause error) error {
	if cause == nil {
		return nil
	}
	return fault.New("the audit is damaged at line %d of %s: %s", s.lines+1, s.file.Name(), cause.Error()).
		Hint("cut the file off before that line, or start over with `cordon audit init --force`")
}
