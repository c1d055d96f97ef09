package journal

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/signing"
	"cordon/internal/sys/unix"
)

// reserve is the room kept allocated past a log's end, for the records that
// must be written even when the disk is full.
const reserve = 64 << 10

// Log is a log open for writing. Goroutines may share one, and processes may
// each open the same folder.
type Log struct {
	dir      string
	key      *signing.Key
	now      func() time.Time
	observer Observer // may be nil

	mu        sync.Mutex
	log, seal *os.File
	id        string
	head      Head
	sealed    *seal // the last seal that this writer made or checked
	allocated int64 // how far the blocks of log are known to reach
	unsealed  bool  // whether this writer has added records since it sealed
}

// Append adds a record for the run with the given id, or for none if that is
// "". On a full disk it refuses all but those that tell of what has already happened.
func (l *Log) Append(run string, e Event) error {
	e, urgent := closing(e)
	err := l.locked(func() error {
		if err := l.catchUp(false); err != nil {
			return err
		}
		return l.write(run, e, urgent)
	})
	if err == nil && l.observer != nil {
		l.observer.Appended(run, e)
	}
	return err
}

// Seal makes the records durable and signs the log's head. The log stays open.
func (l *Log) Seal() error {
	if l.observer != nil {
		l.observer.Sealing()
	}
	return l.locked(func() error {
		if err := l.catchUp(false); err != nil {
			return err
		}
		// Another writer may have sealed records that are gone by now. To
		// replace its seal unchecked would hide that.
		if err := l.checkSeal(l.head.Size); err != nil {
			return err
		}
		return l.syncAndSeal()
	})
}

// TryKey finds out whether the key still signs, for a log that has long been open.
func (l *Log) TryKey() error { return l.key.Try() }

// Head returns the end of the log as this writer last saw it.
func (l *Log) Head() Head {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head
}

// Close seals what this writer has left unsealed, and lets go of the log.
func (l *Log) Close() error {
	if l.observer != nil {
		defer l.observer.Closed()
	}
	l.mu.Lock()
	unsealed := l.unsealed
	l.mu.Unlock()
	var err error
	if unsealed {
		err = l.Seal()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(err, fsx.Release(l.seal), l.log.Close())
}

func (l *Log) locked(do func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := fsx.Flock(l.log, unix.LOCK_EX); err != nil {
		return fmt.Errorf("cannot lock %s: %w", l.log.Name(), err)
	}
	return errors.Join(do(), fsx.Flock(l.log, unix.LOCK_UN))
}

// catchUp moves the head over what others have written. It follows the chain
// from the head in memory and never adopts one from the file, so a log that
// was rewritten under a live writer does not get sealed. If orphaned, those
// others are all dead.
func (l *Log) catchUp(orphaned bool) error {
	size, err := sizeOf(l.log)
	if err != nil || size == l.head.Size {
		return err
	}
	if size < l.head.Size {
		return l.broken(errCut)
	}
	from := l.head.Records
	torn, err := l.follow(size)
	if err != nil || !orphaned && len(torn) == 0 {
		return err
	}
	var note Recover
	if orphaned {
		note.Unattested = l.head.Records - from
	}
	if len(torn) > 0 {
		note.TornBytes, note.TornSHA256 = len(torn), Hash(sha256.Sum256(torn)).String()
	}
	if err := l.ensureHeader(); err != nil {
		return err
	}
	// The note goes over the torn line before the rest of that is cut off, so
	// that a second crash cannot leave the first one unrecorded.
	if err := l.write("", note, true); err != nil || l.head.Size >= size {
		return err
	}
	return l.truncate()
}

// follow advances the head to the last whole line, and returns what lies
// between that and size.
func (l *Log) follow(size int64) (torn []byte, err error) {
	for lines := readLines(l.log, l.head.Size, size); ; {
		line, err := lines.next()
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, errTorn):
			return line, nil
		case errors.Is(err, errTooLong):
			return nil, l.broken(err)
		case err != nil:
			return nil, err
		}
		if link, err := parseLink(line); err != nil || link.seq != l.head.Records+1 || link.prev != l.head.Hash {
			return nil, l.broken(fmt.Errorf("record %d does not follow from the one before", l.head.Records+1))
		}
		l.head = l.head.after(line)
	}
}

func (l *Log) ensureHeader() error {
	if l.head.Records > 0 {
		return nil
	}
	return l.write("", Header{Version, l.id}, true)
}

func (l *Log) write(run string, e Event, urgent bool) error {
	line, err := encode(l.head, l.now(), run, e)
	if err != nil {
		return err
	}
	next := l.head.after(line)
	if !urgent {
		if err := l.reserveAfter(next.Size); err != nil {
			return err
		}
	}
	// Part of a line left by a failed write is recovered like any torn line.
	if _, err := l.log.WriteAt(append(line, '\n'), l.head.Size); err != nil {
		return err
	}
	l.head, l.unsealed = next, true
	return nil
}

// truncate cuts the file at the head. That frees the reserve, so it is taken
// again if it can be.
func (l *Log) truncate() error {
	if err := l.log.Truncate(l.head.Size); err != nil {
		return err
	}
	l.allocated = 0
	_ = l.reserveAfter(l.head.Size) // the next record that needs it reports a failure
	return nil
}

// reserveAfter makes sure of the reserve past size. It allocates in whole
// steps, so most runs find the blocks already there.
func (l *Log) reserveAfter(size int64) error {
	if size+reserve <= l.allocated {
		return nil
	}
	to := (size/reserve + 2) * reserve
	if err := allocate(l.log, l.head.Size, to); err != nil {
		return fault.New("cannot reserve room for the log in %s: %w", l.dir, err).
			Hint("Free some space on that disk.")
	}
	l.allocated = to
	return nil
}

// syncAndSeal syncs the log first, so that a seal never reaches the disk ahead
// of its records. The seal itself needs no sync: if it is lost, the one before
// it is still true. It is signed while the disk works.
func (l *Log) syncAndSeal() error {
	if err := l.noteNewKey(); err != nil {
		return err
	}
	sign := sync.OnceValues(l.sign)
	go sign() //nolint:errcheck // it is waited for below
	syncErr := syncData(l.log)
	s, err := sign()
	if syncErr != nil {
		return fmt.Errorf("%s: %w", l.log.Name(), syncErr)
	}
	if err != nil {
		return err
	}
	return l.writeSeal(s)
}

func (l *Log) sign() (*seal, error) { return makeSeal(l.key, l.id, l.head, l.now()) }

// writeSeal overwrites in place, which needs no new block. A shorter seal is
// filled up with NULs, which are cut off once it is on the disk: at no moment
// does the file hold parts of two seals.
func (l *Log) writeSeal(s *seal) error {
	filler := 0
	if l.sealed != nil {
		filler = max(0, len(l.sealed.file)-len(s.file))
	}
	if _, err := l.seal.WriteAt(append(s.file, make([]byte, filler)...), 0); err != nil {
		return err
	}
	if filler > 0 {
		if err := syncData(l.seal); err != nil {
			return err
		}
		if err := l.seal.Truncate(int64(len(s.file))); err != nil {
			return err
		}
	}
	l.sealed, l.unsealed = s, false
	return nil
}
