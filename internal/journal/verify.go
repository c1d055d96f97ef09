package journal

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

// Report is the verdict on a log.
type Report struct {
	// Problem is nil if the log is intact.
	Problem *Problem `json:"problem,omitempty"`

	// These come from the seal, and are set only if a trusted key made it.
	Log     string `json:"log,omitempty"`
	Records int64  `json:"records"`
	Head    Hash   `json:"head,omitzero"`
	Sealed  string `json:"sealed,omitempty"`
	Level   string `json:"level,omitempty"`
	Key     string `json:"key,omitempty"`

	// Pending counts the records past the seal while a writer is at work.
	Pending int64 `json:"pending"`
	// Unattested counts the records that were sealed only after a crash, and
	// Stretches lists the first 100 stretches of them.
	Unattested int64     `json:"unattested"`
	Stretches  []Stretch `json:"unattested_stretches,omitempty"`
}

// Stretch is a range of records, both ends included.
type Stretch struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// Problem is the first thing wrong with a log.
type Problem struct {
	// Record is the first record that cannot be trusted, counted from 1.
	// Without a good seal, that is the first of all.
	Record int64  `json:"record"`
	Reason string `json:"reason"`
}

// Verify checks the log in dir from end to end, in constant memory. Its seal
// must be by one of the trusted keys. An error means that there is no verdict;
// it is fs.ErrNotExist if dir has neither log nor seal.
func Verify(dir string, trusted ...ssh.PublicKey) (Report, error) {
	log, err := openFile(dir, LogFile, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		if seal, err := openFile(dir, SealFile, os.O_RDONLY); err == nil {
			return Report{Problem: &Problem{1, errNoLog.Error()}}, seal.Close()
		}
	}
	if err != nil {
		return Report{}, err
	}
	defer log.Close()
	snap, err := takeSnapshot(dir, log)
	if err != nil {
		return Report{}, err
	}

	var report Report
	s, sealErr := trustedSeal(snap.seal, trusted)
	if sealErr != nil {
		report.Problem = &Problem{1, sealErr.Error()}
		return report, nil
	}
	if err := checkVersion(s.Version); err != nil {
		return report, err
	}
	report.Log, report.Records, report.Head = s.Log, s.Records, s.Hash
	report.Sealed, report.Level, report.Key = s.Time, s.Level, ssh.FingerprintSHA256(s.key)
	c := chain{lines: readLines(log, 0, snap.size), seal: s.statement, live: snap.live, report: &report}
	report.Problem, err = c.check()
	return report, err
}

// snapshot is a log's state at one moment, between two writes.
type snapshot struct {
	seal []byte
	size int64
	live bool
}

func takeSnapshot(dir string, log *os.File) (snap snapshot, err error) {
	// A copy on a file system without locks has no writers to wait for.
	if flock(log, unix.LOCK_EX) == nil {
		defer func() { err = errors.Join(err, flock(log, unix.LOCK_UN)) }()
	}
	seal, err := openFile(dir, SealFile, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return snap, nil
	} else if err != nil {
		return snap, err
	}
	defer seal.Close()
	snap.live = hasWriter(seal)
	if snap.seal, err = readSeal(seal); err != nil {
		return snap, err
	}
	snap.size, err = sizeOf(log)
	return snap, err
}

func trustedSeal(data []byte, trusted []ssh.PublicKey) (*seal, error) {
	s, err := parseSeal(data)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(trusted, s.signedBy)
	if i < 0 {
		return nil, s.errStranger()
	}
	if trusted[i].Verify(signedData(s.line), s.signature) != nil {
		return nil, errForged
	}
	return s, nil
}
