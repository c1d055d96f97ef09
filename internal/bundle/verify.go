package bundle

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/journal"
)

// Problem is the first thing wrong with an archive.
type Problem struct {
	// Member is empty when the fault is the whole file's.
	Member string `json:"member,omitempty"`
	Reason string `json:"reason"`
}

func (p *Problem) Error() string {
	if p.Member == "" {
		return p.Reason
	}
	return p.Member + ": " + p.Reason
}

// Report is the verdict on an archive.
type Report struct {
	// Problem is nil if every member is as it was sealed.
	Problem *Problem
	Log     journal.Report
	// Statement is set only if there is no problem.
	Statement *Statement
}

// LogCheck holds a whole log against a seal, and the seal against the keys that
// the verifier trusts.
type LogCheck func(seal []byte, log io.Reader) (journal.Report, error)

// checker is what has been learnt of an archive.
type checker struct {
	checkLog  LogCheck
	seal      []byte
	statement *Statement
	sums      map[string]journal.Hash
	report    journal.Report
	witness   *witness // once the log has been read
	failure   error    // of checkLog, and no verdict
}

// Verify checks an archive in bounded memory, and writes nothing. An error
// means that there is no verdict.
func Verify(file io.ReaderAt, size int64, checkLog LogCheck) (Report, error) {
	c := &checker{checkLog: checkLog, sums: map[string]journal.Hash{}}
	err := c.check(file, size)
	problem, isProblem := errors.AsType[*Problem](err)
	_, unreadable := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil:
		return Report{Log: c.report, Statement: c.statement}, nil
	case errors.Is(err, errNewer):
		return Report{}, fault.New("%w", err).Hint("use a newer cordon")
	case unreadable || c.failure != nil:
		return Report{}, err
	case isProblem:
	case errors.Is(err, errNotArchive), errors.Is(err, errBomb), errors.Is(err, errStray):
		problem = &Problem{Reason: err.Error()}
	default:
		problem = &Problem{Reason: "the archive is damaged or cut short: " + err.Error()}
	}
	return Report{Problem: problem, Log: c.report}, nil
}

func (c *checker) check(file io.ReaderAt, size int64) error {
	if err := walk(file, size, c.take); err != nil {
		return err
	}
	for _, name := range []string{journal.SealFile, StatementFile, journal.LogFile} {
		if _, ok := c.sums[name]; !ok {
			return &Problem{name, "it is missing"}
		}
	}
	if c.witness == nil { // repacked in another order
		err := walk(file, size, func(name string, content io.Reader) error {
			if name != journal.LogFile {
				return nil
			}
			return c.readLog(content)
		})
		if err != nil {
			return err
		}
	}
	if c.witness == nil {
		return &Problem{journal.LogFile, "it is missing"}
	}
	return c.compare()
}

func (c *checker) take(name string, content io.Reader) (err error) {
	sum := sha256.New()
	switch name {
	case journal.SealFile:
		c.seal, err = io.ReadAll(content)
	case StatementFile:
		err = c.readStatement(io.TeeReader(content, sum))
	case journal.LogFile:
		if c.seal != nil && c.statement != nil {
			err = c.readLog(content)
		}
	default:
		_, err = io.Copy(sum, content)
	}
	c.sums[name] = journal.Hash(sum.Sum(nil))
	return err
}

func (c *checker) readStatement(content io.Reader) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	if c.statement, err = parseStatement(data); err != nil && !errors.Is(err, errNewer) {
		return &Problem{StatementFile, err.Error()}
	}
	return err
}

func (c *checker) readLog(content io.Reader) error {
	w := &witness{from: content, upTo: c.statement.Predicate.Log.Records, named: c.named()}
	report, err := c.checkLog(c.seal, w)
	switch c.report = report; {
	case w.err != nil:
		return w.err
	case err != nil:
		c.failure = err
		return err
	case report.Problem != nil:
		return &Problem{journal.LogFile, fmt.Sprintf("record %d: %s", report.Problem.Record, report.Problem.Reason)}
	case w.export == nil:
		return &Problem{journal.LogFile, "it does not end with an export record, so nothing binds the other members to the seal"}
	case w.export.StatementSHA256 != c.sums[StatementFile]:
		return &Problem{StatementFile, "it is not the one that was sealed"}
	}
	c.witness = w
	return nil
}

// named returns the hashes of the members that the statement names.
func (c *checker) named() map[string]journal.Hash {
	named := map[string]journal.Hash{}
	for _, r := range slices.Concat(c.statement.Subject, c.statement.Predicate.Policies) {
		named[r.Name] = r.Digest.SHA256
	}
	return named
}

// compare holds the sealed statement against the members and the log.
func (c *checker) compare() error {
	named, p := c.witness.named, c.statement.Predicate
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if sum, ok := c.sums[name]; !ok {
			return &Problem{name, "it is missing"}
		} else if sum != named[name] {
			return &Problem{name, "it is not the one that was sealed"}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.sums)) {
		if _, ok := named[name]; !ok && name != journal.SealFile && name != StatementFile && name != journal.LogFile {
			return &Problem{name, "the seal does not cover it"}
		}
	}
	for _, r := range p.Policies {
		if r.Name != policyName(r.Digest.SHA256.String()) {
			return &Problem{r.Name, "it does not hash to the digest by which runs name it"}
		}
	}
	if p.Log != (Stretch{c.report.Log, c.witness.upTo, c.witness.head}) || p.Tally != c.witness.tally {
		return &Problem{StatementFile, "it does not agree with the log"}
	}
	return nil
}

// witness notes what a log says while it is being checked. That counts only if
// the check succeeds, which also bounds the length of a line.
type witness struct {
	from  io.Reader
	upTo  int64 // the last record that the statement speaks of
	named map[string]journal.Hash

	line    []byte
	records int64
	head    journal.Hash // of record upTo
	tally   Tally
	export  *journal.Export // the last record, if it is one
	err     error           // in reading the archive
}

func (w *witness) Read(p []byte) (int, error) {
	n, err := w.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	for rest := p[:n]; len(rest) > 0; {
		part, after, whole := bytes.Cut(rest, []byte("\n"))
		if w.line, rest = append(w.line, part...), after; whole {
			w.see(w.line)
			w.line = w.line[:0]
		}
	}
	return n, err
}

func (w *witness) see(line []byte) {
	if w.records, w.export = w.records+1, nil; w.records == w.upTo {
		w.head = sha256.Sum256(line)
	}
	// Decoding every record would take most of the time.
	_, kind, _ := bytes.Cut(line, []byte(`","type":"`))
	kind, _, _ = bytes.Cut(kind, []byte(`"`))
	switch string(kind) {
	case journal.Start{}.Type(), journal.Apply{}.Type(), journal.Export{}.Type():
		r, _ := journal.Decode(line) // one that cannot be read has no event
		if e, ok := r.Event.(journal.Export); ok {
			w.export = &e
		} else if w.records <= w.upTo {
			w.tally.add(r, func(name string) bool { _, ok := w.named[name]; return ok })
		}
	}
}
