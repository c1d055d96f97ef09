package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"cordon/internal/signing"
)

// fixture is a log's folder and the key that seals it.
type fixture struct {
	testing.TB
	dir, key string
}

func newFixture(t testing.TB) fixture {
	root := t.TempDir()
	return fixture{t, filepath.Join(root, "log"), filepath.Join(root, "keys", "seal")}
}

// sibling is another log under the same key.
func (f fixture) sibling() fixture { return fixture{f.TB, f.TempDir(), f.key} }

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) open() *Log {
	f.Helper()
	l, err := Open(f.dir, signing.Config{Own: f.key})
	f.must(err)
	return l
}

// run adds a sealed run of three records.
func (f fixture) run(id string) {
	f.Helper()
	l := f.open()
	f.must(l.Append(id, Start{Argv: []string{"make", id}, Backend: "native"}))
	f.must(l.Append(id, Network{Host: "example.test", Port: 443}))
	f.must(l.Append(id, Exit{}))
	f.must(l.Close())
}

// die drops a log as a killed process does.
func (f fixture) die(l *Log) {
	f.must(l.seal.Close())
	f.must(l.log.Close())
}

func (f fixture) verify() Report {
	f.Helper()
	trust, err := signing.Config{Own: f.key}.Trust()
	f.must(err)
	report, err := VerifyDir(f.dir, trust)
	f.must(err)
	return report
}

func (f fixture) intact() Report {
	f.Helper()
	report := f.verify()
	if report.Problem != nil {
		f.Fatalf("verify: %+v\n%s", *report.Problem, f.read(LogFile))
	}
	return report
}

func (f fixture) read(name string) []byte {
	f.Helper()
	data, err := os.ReadFile(filepath.Join(f.dir, name))
	f.must(err)
	return data
}

func (f fixture) write(name string, data []byte) {
	f.Helper()
	f.must(os.MkdirAll(f.dir, 0o700))
	f.must(os.WriteFile(filepath.Join(f.dir, name), data, 0o600))
}

func (f fixture) remove(name string) { f.must(os.Remove(filepath.Join(f.dir, name))) }

// edit rewrites the log's lines, which keep their newlines.
func (f fixture) edit(change func(lines [][]byte) [][]byte) {
	lines := bytes.SplitAfter(f.read(LogFile), []byte("\n"))
	f.write(LogFile, bytes.Join(change(lines[:len(lines)-1]), nil))
}

func (f fixture) replace(record int, from, to string) {
	f.edit(func(lines [][]byte) [][]byte {
		if !bytes.Contains(lines[record-1], []byte(from)) {
			f.Fatalf("record %d has no %q", record, from)
		}
		lines[record-1] = bytes.Replace(lines[record-1], []byte(from), []byte(to), 1)
		return lines
	})
}

func (f fixture) events() []Event {
	f.Helper()
	var events []Event
	for r, err := range Read(f.dir) {
		f.must(err)
		events = append(events, r.Event)
	}
	return events
}
