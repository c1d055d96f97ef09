package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"time"

	"cordon/internal/fault"
)

// Read yields the records of the log in dir, oldest first, and stops after an
// error. It checks neither chain nor seal, and leaves out an unfinished last
// line. With no log, the error is fs.ErrNotExist.
func Read(dir string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		err := withLog(dir, func(f *os.File, size int64) error {
			return each(f, 0, size, func(r Record) bool { return yield(r, nil) })
		})
		if err != nil {
			yield(Record{}, err)
		}
	}
}

// withLog calls do with the log in dir, if its version is one that we read.
func withLog(dir string, do func(f *os.File, size int64) error) error {
	f, err := openFile(dir, LogFile, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := sizeOf(f)
	if err != nil {
		return err
	}
	first, _, _ := lineAround(f, 0, size)
	if h, err := decodeHeader(first); err == nil && h.Version > Version {
		return checkVersion(h.Version)
	}
	return do(f, size)
}

func each(f *os.File, from, to int64, yield func(Record) bool) error {
	for lines := readLines(f, from, to); ; {
		line, err := lines.next()
		if errors.Is(err, io.EOF) || errors.Is(err, errTorn) {
			return nil
		}
		var r Record
		if err == nil {
			r, err = Decode(line)
		}
		if err != nil {
			return unreadable(f, from, err)
		}
		if !yield(r) {
			return nil
		}
		from += int64(len(line)) + 1
	}
}

func unreadable(f *os.File, offset int64, err error) error {
	return fault.New("cannot read the line at byte %d of %s: %w", offset, f.Name(), err).
		Hint("`cordon verify` names the first bad record.")
}

// Run is what a log says of one run.
type Run struct {
	ID    string
	Time  time.Time
	Start Start
	// Denied has one entry for each refused host and port, up to 1,000 of
	// them, in the order of their first refusal and with their counts summed.
	Denied []Network
	// RefusedCommands has what the exec rules refused, in the same way.
	RefusedCommands []RefusedCommand
	// Asked has its first 1,000 questions.
	Asked []Asked
	// Exit is nil while the run goes on, and if its supervisor died.
	Exit *Exit

	parts map[string]bool // if it is an agent's, the runs of its tools
}

// LastRun returns the run that started last, or nil if there has been none. It
// passes over services, reads nothing before that run's start, and verifies nothing.
func LastRun(dir string) (*Run, error) {
	var run *Run
	err := withLog(dir, func(f *os.File, size int64) error {
		from, err := lastStart(f, size)
		if err != nil || from < 0 {
			return err
		}
		run = new(Run)
		denied := map[string]int{}
		return each(f, from, size, func(r Record) bool { return run.add(r, denied) })
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return run, err
}

// add takes in a record, and reports whether the run has more to come.
func (run *Run) add(r Record, denied map[string]int) bool {
	const maxDenied = 1000
	switch e := r.Event.(type) {
	case Start:
		if !e.inBackground() {
			run.ID, run.Time, run.Start = r.Run, r.Time, e
		} else if e.OfAgent() && run.parts != nil {
			run.parts[r.Run] = true
		}
	case Agent:
		if r.Run == run.ID && run.parts == nil {
			run.parts = map[string]bool{}
		}
	case Exit:
		if r.Run == run.ID {
			run.Exit = &e
		}
	case Exec:
		if (r.Run == run.ID || run.parts[r.Run]) && e.Refused != "" {
			run.addRefused(e)
		}
	case Question, Answer:
		run.addAsked(r)
	case Network:
		// One without a run was made while several were under way.
		if r.Run != run.ID && r.Run != "" && !run.parts[r.Run] || e.Allowed {
			break
		}
		e.Count = max(e.Count, 1)
		target := fmt.Sprint(e.Port, " ", e.Host)
		if i, seen := denied[target]; seen {
			run.Denied[i].Count += e.Count
		} else if len(denied) < maxDenied {
			denied[target] = len(run.Denied)
			run.Denied = append(run.Denied, e)
		}
	}
	return run.Exit == nil
}

// lastStart returns the offset of the last whole start record, or -1.
func lastStart(f *os.File, size int64) (int64, error) {
	kind := Start{}.Type()
	for to := size; ; {
		at, err := lastIndex(f, 0, to, `","type":"`+kind+`"`)
		if err != nil || at < 0 {
			return -1, err
		}
		line, start, err := lineAround(f, at, size)
		if to = start; errors.Is(err, errTorn) {
			continue
		}
		var l link
		if err == nil {
			l, err = parseLink(line)
		}
		if err != nil {
			return -1, unreadable(f, start, err)
		}
		// The pattern can also match inside an object that a record holds.
		if string(l.kind) == kind && !startsInBackground(line) {
			return start, nil
		}
	}
}
