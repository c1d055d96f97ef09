package journal

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/signing"
	"cordon/internal/sys/unix"
)

// ErrBroken is in the chain of the error with which a writer refuses a log
// that does not match its seal.
var ErrBroken = errors.New("does not match its seal")

var (
	errCut      = errors.New("records have been cut off or removed")
	errNoLog    = errors.New(LogFile + " is missing")
	errOtherLog = errors.New("the seal belongs to another log")
	errHead     = errors.New("the sealed records have been changed")
)

// Open opens the log in dir for writing, making it on first use. It refuses
// a key that cannot sign and a log whose end does not match its seal, and
// recovers one whose last writer died. Its cost does not depend on how much is
// sealed.
func Open(dir string, keys signing.Config) (*Log, error) {
	key, err := keys.Load()
	if err != nil {
		return nil, err
	}
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	l := &Log{dir: dir, key: key, now: time.Now, id: hex.EncodeToString(id[:])}
	if err := l.open(); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Log) open() (err error) {
	if l.log, err = l.openLog(); err != nil {
		return err
	}
	if err = l.locked(l.attach); err != nil {
		_, _ = l.seal.Close(), l.log.Close() // seal may be nil, which Close allows
	}
	return err
}

// openLog makes the log file unless a seal shows that there has been one.
func (l *Log) openLog() (*os.File, error) {
	f, err := openFile(l.dir, LogFile, os.O_RDWR)
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return nil, err
	}
	flag := os.O_RDWR | os.O_CREATE
	if seal, err := openFile(l.dir, SealFile, os.O_RDONLY); err == nil {
		_ = seal.Close()
		flag = os.O_RDWR // look again: another process may just have made both
	}
	if f, err = openFile(l.dir, LogFile, flag); errors.Is(err, fs.ErrNotExist) {
		return nil, l.broken(errNoLog)
	}
	return f, err
}

// attach joins the log's writers, and leaves the head at the end of the file.
func (l *Log) attach() error {
	size, err := sizeOf(l.log)
	if err != nil {
		return err
	}
	flag := os.O_RDWR
	if size == 0 {
		flag |= os.O_CREATE
	}
	if l.seal, err = openFile(l.dir, SealFile, flag); errors.Is(err, fs.ErrNotExist) {
		return l.broken(errNoSeal)
	} else if err != nil {
		return err
	}
	orphaned := !hasWriter(l.seal)
	if err := fsx.Flock(l.seal, unix.LOCK_SH); err != nil {
		return err
	}
	sealSize, err := sizeOf(l.seal)
	if err != nil {
		return err
	}
	if size == 0 && sealSize == 0 {
		err = l.create()
	} else {
		err = l.resume(size, orphaned)
	}
	if err != nil {
		return err
	}
	if err := l.ensureHeader(); err != nil {
		return err
	}
	return l.reserveAfter(l.head.Size)
}

// create seals the empty log before its first record. So a log with any byte
// in it has a seal, wherever its maker died, and one without has lost it.
func (l *Log) create() error {
	if err := l.reserveAfter(0); err != nil {
		return err
	}
	s, err := l.sign()
	if err != nil {
		return err
	}
	if err := l.writeSeal(s); err != nil {
		return err
	}
	return errors.Join(l.seal.Sync(), fsx.SyncDir(l.dir))
}

func (l *Log) resume(size int64, orphaned bool) error {
	if err := l.checkSeal(size); err != nil {
		return err
	}
	l.id, l.head = l.sealed.Log, l.sealed.Head
	if err := l.catchUp(orphaned); err != nil {
		return err
	}
	if filled := bytes.HasSuffix(l.sealed.file, []byte{0}); !l.unsealed && !l.newKey() && !filled {
		return nil
	}
	return l.syncAndSeal()
}

// checkSeal holds the seal on disk against a log of the given size, unless it
// is the one that this writer already knows.
func (l *Log) checkSeal(size int64) error {
	data, err := readSeal(l.seal)
	if err != nil || l.sealed != nil && bytes.Equal(data, l.sealed.file) {
		return err
	}
	// Its writer may have died before it cut off the filler; see writeSeal.
	s, err := parseSeal(bytes.TrimRight(data, "\x00"))
	if err == nil {
		err = s.check(l.key.Recognise)
	}
	if err != nil {
		return l.broken(err)
	}
	if err := checkVersion(s.Version); err != nil {
		return err
	}
	if err := l.checkEnds(s, size); err != nil {
		return l.broken(err)
	}
	s.file, l.sealed = data, s
	return nil
}

// checkEnds compares the first and the last sealed record with the seal. An
// edit between them stays for Verify to find: no later seal can mend the chain.
func (l *Log) checkEnds(s *seal, size int64) error {
	if first, _, err := lineAround(l.log, 0, size); err == nil {
		if h, err := decodeHeader(first); err != nil {
			return errHead
		} else if h.ID != s.Log {
			return errOtherLog
		}
	}
	if size < s.Size {
		return errCut
	}
	if s.Size == 0 {
		return nil
	}
	last, start, err := lineAround(l.log, s.Size-1, size)
	if err != nil || start+int64(len(last))+1 != s.Size || sha256.Sum256(last) != s.Hash {
		return errHead
	}
	return nil
}

func decodeHeader(line []byte) (Header, error) {
	if l, err := parseLink(line); err != nil || string(l.kind) != (Header{}).Type() {
		return Header{}, errNotRecord
	}
	e, err := decodeAs[Header](line)
	h, _ := e.(Header)
	return h, err
}

func (l *Log) broken(why error) error {
	return fault.New("the log in %s %w: %w", l.dir, ErrBroken, why).
		Hint("Nothing is added to a damaged log. `cordon verify` names the first bad record.\n"+
			"To go on with the box as it is, move %s and %s out of that folder.\n"+
			"`cordon rm BOX` removes the box and sets its log aside.", LogFile, SealFile)
}
