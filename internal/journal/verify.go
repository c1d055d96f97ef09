package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/crypto/ssh"

	"cordon/internal/fsx"
	"cordon/internal/signing"
	"cordon/internal/sys/unix"
)

// Report is the verdict on a log.
type Report struct {
	// Problem is nil if the log is intact.
	Problem *Problem `json:"problem,omitempty"`
	// Stranger says that the problem is the seal's key, which the verifier does not trust.
	Stranger bool `json:"-"`

	// These come from the seal, and are set only if a trusted key made it.
	Log     string `json:"log,omitempty"`
	Records int64  `json:"records"`
	Head    Hash   `json:"head,omitzero"`
	Sealed  string `json:"sealed,omitempty"`
	Key     string `json:"key,omitempty"`
	// Signer is the name that the verifier's own file gives the key.
	Signer string `json:"signer,omitempty"`
	// Level is as much of the seal's claim as the verifier can believe, and
	// Claimed the claim if that is another. Proof says why.
	Level   string `json:"level,omitempty"`
	Claimed string `json:"claimed_level,omitempty"`
	Proof   string `json:"proof,omitempty"`
	// Earlier lists the last 100 changes of key.
	Earlier []Rekey `json:"earlier_keys,omitempty"`

	// Pending counts the records past the seal while a writer is at work.
	Pending int64 `json:"pending"`
	// Unattested counts the records that were sealed only after a crash, and
	// Stretches lists the first 100 stretches of them.
	Unattested int64     `json:"unattested"`
	Stretches  []Stretch `json:"unattested_stretches,omitempty"`
	// These count what is marked as having had no walls.
	UncontainedRuns    int64 `json:"uncontained_runs,omitempty"`
	UncontainedRecords int64 `json:"uncontained_records,omitempty"`
	// Assertions counts the workers' statements, whose signatures are good, and
	// WorkerKeys lists the first 100 keys that made them.
	Assertions int64    `json:"assertions,omitempty"`
	WorkerKeys []string `json:"worker_keys,omitempty"`

	weakest Rekey // of all changes of key, the last from the lowest level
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

// VerifyDir checks the log in dir from end to end, in constant memory. An error
// means that there is no verdict; it is fs.ErrNotExist if dir has neither log
// nor seal.
func VerifyDir(dir string, trust signing.Trust) (Report, error) {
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
	return verify(io.NewSectionReader(log, 0, snap.size), snap.seal, snap.live, trust)
}

// VerifyStream is VerifyDir for a copy of the two files, in which the seal must
// cover every record. It reads the seal first, and the log only if that is good.
func VerifyStream(log, seal io.Reader, trust signing.Trust) (Report, error) {
	data, err := io.ReadAll(io.LimitReader(seal, maxSeal+1))
	if err != nil {
		return Report{}, err
	}
	return verify(log, data, false, trust)
}

func verify(log io.Reader, sealFile []byte, live bool, trust signing.Trust) (Report, error) {
	s, signer, err := trustedSeal(sealFile, trust)
	if err != nil {
		return Report{Problem: &Problem{1, err.Error()}, Stranger: errors.Is(err, signing.ErrStranger)}, nil //nolint:nilerr // A bad seal is a verdict.
	}
	if err := checkVersion(s.Version); err != nil {
		return Report{}, err
	}
	level, proof := trust.Believe(s.key, signing.Level(s.Level), s.Attestation)
	report := Report{
		Log: s.Log, Records: s.Records, Head: s.Hash, Sealed: s.Time,
		Key: ssh.FingerprintSHA256(s.key), Signer: signer.Name, Level: string(level), Proof: proof,
	}
	if s.Level != report.Level {
		report.Claimed = s.Level
	}
	c := chain{lines: &lines{r: bufio.NewReaderSize(log, 64<<10)}, seal: s.statement, live: live, report: &report}
	if report.Problem, err = c.check(); err == nil && report.Problem == nil {
		report.Problem = report.below(trust.AtLeast)
	}
	return report, err
}

// below objects to a log of which some part was sealed at a lower level than least.
func (r *Report) below(least signing.Level) *Problem {
	if signing.Level(r.Level).Below(least) {
		reason := fmt.Sprintf("the seal's level is %s, and %s is required", r.Level, least)
		if r.Claimed != "" {
			reason += fmt.Sprintf("; it claims %s, but %s", r.Claimed, r.Proof)
		}
		return &Problem{1, reason}
	}
	if w := r.weakest; w != (Rekey{}) && signing.Level(w.Level).Below(least) {
		return &Problem{1, fmt.Sprintf("the log up to record %d was first sealed at the level %s, and %s is required", w.Records, w.Level, least)}
	}
	return nil
}

// snapshot is a log's state at one moment, between two writes.
type snapshot struct {
	seal []byte
	size int64
	live bool
}

func takeSnapshot(dir string, log *os.File) (snap snapshot, err error) {
	// A copy on a file system without locks has no writers to wait for.
	if fsx.Flock(log, unix.LOCK_EX) == nil {
		defer func() { err = errors.Join(err, fsx.Flock(log, unix.LOCK_UN)) }()
	}
	seal, err := openFile(dir, SealFile, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return snap, nil
	} else if err != nil {
		return snap, err
	}
	defer fsx.Release(seal)
	snap.live = hasWriter(seal)
	if snap.seal, err = readSeal(seal); err != nil {
		return snap, err
	}
	snap.size, err = sizeOf(log)
	return snap, err
}

// trustedSeal uses the key in a seal only to look for it among the verifier's.
func trustedSeal(data []byte, trust signing.Trust) (*seal, signing.Signer, error) {
	s, err := parseSeal(data)
	if err != nil {
		return nil, signing.Signer{}, err
	}
	signer, err := trust.Find(s.key)
	if err != nil {
		return nil, signer, err
	}
	return s, signer, s.check(signing.Check)
}
