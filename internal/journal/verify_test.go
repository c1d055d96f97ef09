package journal

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cordon/internal/fault"
	"cordon/internal/signing"
	"cordon/internal/sys/unix"
)

func TestTamperingIsNamedAndNeverLaundered(t *testing.T) {
	cases := []struct {
		name    string
		tamper  func(f fixture)
		record  int64
		reason  string
		refused bool // by the next Open
	}{
		{"edit", func(f fixture) { f.replace(3, ":443", ":444") }, 3, "changed", false},
		{"edit that changes the size", func(f fixture) { f.replace(3, ":443", ":80") }, 3, "changed", true},
		{"edit of two neighbours", func(f fixture) { f.replace(2, "make", "bake"); f.replace(3, ":443", ":444") }, 2, "changed", false},
		{"edit of the last record", func(f fixture) { f.replace(7, `"code":0`, `"code":1`) }, 7, "seal", true},
		{"removal", func(f fixture) { f.edit(func(l [][]byte) [][]byte { return slices.Delete(l, 2, 3) }) }, 3, "missing", true},
		{"removal of the first record", func(f fixture) { f.edit(func(l [][]byte) [][]byte { return l[1:] }) }, 1, "missing", true},
		{"reordering", func(f fixture) {
			f.edit(func(l [][]byte) [][]byte { l[2], l[3] = l[3], l[2]; return l })
		}, 3, "out of order", false},
		{"cut-off tail", func(f fixture) { f.edit(func(l [][]byte) [][]byte { return l[:4] }) }, 5, "ends there", true},
		{"emptied log", func(f fixture) { f.write(LogFile, nil) }, 1, "ends there", true},
		{"repeated record", func(f fixture) { f.edit(func(l [][]byte) [][]byte { return append(l, l[6]) }) }, 8, "no seal", true},
		{"missing log", func(f fixture) { f.remove(LogFile) }, 1, "log.jsonl is missing", true},
		{"missing seal", func(f fixture) { f.remove(SealFile) }, 1, "seal is missing", true},
		{"emptied seal", func(f fixture) { f.write(SealFile, nil) }, 1, "seal is missing", true},
		{"edited seal", func(f fixture) {
			f.write(SealFile, bytes.Replace(f.read(SealFile), []byte(`"level":"file"`), []byte(`"level":"card"`), 1))
		}, 1, "signature", true},
		{"another log's seal", func(f fixture) {
			other := f.sibling()
			other.run("a")
			f.write(SealFile, other.read(SealFile))
		}, 1, "another log", true},
		{"log and seal under another key", func(f fixture) {
			other := newFixture(f)
			other.run("a")
			f.write(SealFile, other.read(SealFile))
			f.write(LogFile, other.read(LogFile))
		}, 1, "not trusted", true},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t)
			f.run("a")
			f.run("b")
			f.intact()
			c.tamper(f)
			for _, when := range []string{"at first", "after the next run"} {
				if p := f.verify().Problem; p == nil || p.Record != c.record || !strings.Contains(p.Reason, c.reason) {
					t.Fatalf("%s: got %+v, want record %d: %s", when, p, c.record, c.reason)
				}
				if !c.refused {
					f.run("c")
				} else if _, err := Open(f.dir, signing.Config{Own: f.key}); !errors.Is(err, ErrBroken) || !strings.Contains(fault.HintOf(err), "cordon rm") {
					t.Fatalf("Open: %v", err)
				}
			}
		})
	}
}

func TestEveryFlippedByteIsFound(t *testing.T) {
	f := newFixture(t)
	f.run("a")
	trust, err := signing.Config{Own: f.key}.Trust()
	f.must(err)
	for _, name := range []string{LogFile, SealFile} {
		good := f.read(name)
		file, err := os.OpenFile(filepath.Join(f.dir, name), os.O_WRONLY, 0)
		f.must(err)
		put := func(b byte, at int) {
			_, err := file.WriteAt([]byte{b}, int64(at))
			f.must(err)
		}
		for i, b := range good {
			want := int64(1)
			if name == LogFile {
				want += int64(bytes.Count(good[:i], []byte("\n")))
			}
			for _, mask := range []byte{0x01, 0x20, 0x80} {
				put(b^mask, i)
				report, err := VerifyDir(f.dir, trust)
				if err != nil || report.Problem == nil || report.Problem.Record != want {
					t.Fatalf("%s, byte %d ^ %#x: got %+v, %v; want record %d", name, i, mask, report.Problem, err, want)
				}
			}
			put(b, i)
		}
		f.must(file.Close())
	}
	f.intact()
}

func TestForgedRecordThatChainsIsNeverAttested(t *testing.T) {
	f := newFixture(t)
	f.run("a")
	l := f.open()
	f.must(l.Close())
	forged, err := encode(l.Head(), time.Now(), "", Apply{Count: 1})
	f.must(err)
	f.write(LogFile, slices.Concat(f.read(LogFile), forged, []byte("\n")))
	if p := f.verify().Problem; p == nil || p.Record != 5 {
		t.Fatalf("got %+v, want record 5", p)
	}
	f.run("b")
	if got := f.intact().Stretches; !slices.Equal(got, []Stretch{{5, 5}}) {
		t.Fatalf("unattested: %v", got)
	}
}

func TestLiveWriterDoesNotSealTampering(t *testing.T) {
	t.Run("its own records are cut", func(t *testing.T) {
		f := newFixture(t)
		l := f.open()
		defer f.die(l)
		f.must(l.Append("a", Start{}))
		f.edit(func(l [][]byte) [][]byte { return l[:1] })
		if err := l.Append("a", Exit{}); !errors.Is(err, ErrBroken) {
			t.Fatal(err)
		}
	})
	t.Run("a sealed run that it never saw is cut", func(t *testing.T) {
		f := newFixture(t)
		l := f.open()
		defer f.die(l)
		f.run("b")
		f.edit(func(l [][]byte) [][]byte { return l[:1] })
		f.must(l.Append("a", Exit{}))
		if err := l.Seal(); !errors.Is(err, ErrBroken) || f.verify().Problem == nil {
			t.Fatal(err)
		}
	})
}

func TestVerifyWithoutALog(t *testing.T) {
	f := newFixture(t)
	if _, err := VerifyDir(f.dir, signing.Trust{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no folder: %v", err)
	}
	f.write(SealFile, nil)
	f.must(unix.Mkfifo(filepath.Join(f.dir, LogFile), 0o600))
	if _, err := VerifyDir(f.dir, signing.Trust{}); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a FIFO: %v", err)
	}
}

func TestOverlappingStretchesCountOnce(t *testing.T) {
	var r Report
	for _, s := range []Stretch{{2, 3}, {6, 7}, {6, 8}, {11, 10}} {
		r.addUnattested(s)
	}
	if r.Unattested != 5 || !slices.Equal(r.Stretches, []Stretch{{2, 3}, {6, 8}}) {
		t.Fatalf("%+v", r)
	}
}
