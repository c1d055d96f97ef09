package journal

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"cordon/internal/signing"
	"cordon/internal/signing/signingtest"
	"cordon/internal/text"
)

// vectorKey is that of RFC 8032, section 7.1, test 1.
func vectorKey(t testing.TB) *signing.Key {
	f := newFixture(t)
	seed, _ := hex.DecodeString("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60")
	key, err := signing.Config{Own: f.key, Key: signingtest.Write(t, ed25519.NewKeyFromSeed(seed))}.Load()
	f.must(err)
	return key
}

func TestVector(t *testing.T) {
	const id = "000102030405060708090a0b0c0d0e0f"
	events := []Event{
		Header{1, id},
		Start{
			Argv: []string{"cat", "caf\xe9"}, Dir: "/src/app", PolicyDigest: "ab12",
			Backend: "native", Workspace: "review", Layers: map[string]string{"seccomp": "enforced"},
		},
		Network{Host: "example.test", Port: 443, Reason: "not allowed"},
		Exit{DurationMS: 12, Changes: 1},
		Apply{Digest: "cd34", Count: 1, Paths: []string{"a.go"}},
	}
	f, stored := newFixture(t), fixture{TB: t, dir: "testdata/v1"}
	l := &Log{dir: f.dir, key: vectorKey(t), id: id, now: func() time.Time { return time.Unix(1767225600, 0) }}
	f.must(l.open())
	for _, e := range events[1:4] {
		f.must(l.Append("r1", e))
	}
	f.must(l.Append("", events[4]))
	f.must(l.Close())

	docs, err := os.ReadFile("../../docs/log-format.md")
	f.must(err)
	for _, name := range []string{LogFile, SealFile} {
		if got := f.read(name); !bytes.Equal(got, stored.read(name)) || !bytes.Contains(docs, got) {
			t.Errorf("%s differs from testdata or from the docs:\n%s", name, got)
		}
	}
	if !bytes.Contains(docs, ssh.MarshalAuthorizedKey(l.key.Public)) {
		t.Error("the docs lack the vector's key")
	}
	if report, err := VerifyDir(stored.dir, signing.Keys(l.key.Public)); err != nil || report.Problem != nil || report.Records != 5 {
		t.Errorf("%+v, %v", report, err)
	}
	if got := stored.events(); !reflect.DeepEqual(got, events) {
		t.Errorf("read %#v", got)
	}
}

type laterEvent struct {
	Inner struct {
		A    string `json:"a"`
		Kind string `json:"type"`
	} `json:"inner"`
}

func (laterEvent) Type() string { return "approve" }

type laterExit struct {
	Code int `json:"code"`
	Peak int `json:"peak_memory"`
}

func (laterExit) Type() string { return "exit" }

func TestRecordsOfALaterRelease(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	var later laterEvent
	later.Inner.Kind = "start"
	f.must(errors.Join(l.Append("a", Start{}), l.Append("a", later), l.Append("a", laterExit{3, 9}), l.Close()))
	f.intact()
	if got := f.events()[2:]; !slices.Equal(got, []Event{Unknown{"approve"}, Exit{Code: 3}}) {
		t.Errorf("read %#v", got)
	}
	if run, err := LastRun(f.dir); err != nil || run.Exit.Code != 3 {
		t.Errorf("LastRun: %+v, %v", run, err)
	}
}

// reseal signs an edited statement with the log's own key.
func (f fixture) reseal(from, to string) {
	s, err := parseSeal(f.read(SealFile))
	f.must(err)
	key, err := signing.Config{Own: f.key}.Load()
	f.must(err)
	line := bytes.Replace(s.line, []byte(from), []byte(to), 1)
	signature, err := key.Sign(signedData(line))
	f.must(err)
	f.write(SealFile, append(armour(s.key, signature), line...))
}

func TestLongerSealOfALaterReleaseIsReplacedWhole(t *testing.T) {
	f := newFixture(t)
	f.run("a")
	f.reseal(`"level"`, `"a_member_from_the_future":true,"level"`)
	f.intact()
	f.run("b")
	f.intact()
}

func TestNewerVersionIsRefused(t *testing.T) {
	f := newFixture(t)
	f.run("a")
	f.replace(1, `"version":1`, `"version":2`)
	f.reseal(`"version":1`, `"version":2`)
	trust, err := signing.Config{Own: f.key}.Trust()
	f.must(err)
	_, openErr := Open(f.dir, signing.Config{Own: f.key})
	_, verifyErr := VerifyDir(f.dir, trust)
	_, readErr := LastRun(f.dir)
	for i, err := range []error{openErr, verifyErr, readErr} {
		if err == nil || !strings.Contains(err.Error(), "format version 2") {
			t.Errorf("call %d: %v", i, err)
		}
	}
}

func TestLargestArgv(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	want := Start{Argv: slices.Repeat([]string{strings.Repeat("\xff", 128<<10)}, 48)}
	f.must(l.Append("a", want))
	if err := l.Append("a", Start{Dir: strings.Repeat("x", MaxRecord)}); !errors.Is(err, errTooLong) {
		t.Errorf("past the limit: %v", err)
	}
	f.must(l.Close())
	f.must(f.open().Close())
	f.intact()
	if run, err := LastRun(f.dir); err != nil || !slices.Equal(run.Start.Argv, want.Argv) {
		t.Errorf("argv did not come back: %v", err)
	}
}

func TestLastRun(t *testing.T) {
	f := newFixture(t)
	if run, err := LastRun(f.dir); run != nil || err != nil {
		t.Fatalf("with no log: %v, %v", run, err)
	}
	l := f.open()
	defer f.die(l)
	f.must(errors.Join(l.Append("a", Start{}), l.Append("b", Start{Backend: "vm"})))
	for range 100 {
		f.must(errors.Join(
			l.Append("a", Network{Host: "other.test"}),
			l.Append("b", Network{Host: "no.test", Port: 80, Count: 2}),
			l.Append("b", Network{Host: "yes.test", Allowed: true})))
	}
	f.must(l.Append("a", Exit{Code: 1}))
	run, err := LastRun(f.dir)
	f.must(err)
	if run.ID != "b" || run.Start.Backend != "vm" || run.Exit != nil || !slices.Equal(run.Denied, []Network{{Host: "no.test", Port: 80, Count: 200}}) {
		t.Fatalf("%+v", run)
	}
	f.must(l.Append("b", Exit{Code: 2}))
	f.write(LogFile, append(f.read(LogFile), `{"seq":9,"prev":"0","type":"start","ti`...))
	if run, err := LastRun(f.dir); err != nil || run.Exit.Code != 2 {
		t.Fatalf("%+v, %v", run, err)
	}
}

func FuzzStringsSurvive(f *testing.F) {
	for _, s := range []string{"", "a\xffb", "\x00ff", "\x00", "\x1b[2J\u009b\u202e\x7f", "\ufffd\U000e0001", `\u0000`, "a\n\"b"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		want := Start{Argv: []string{s}, Dir: s, Layers: map[string]string{s: s}}
		line, err := encode(Head{}, time.Time{}, s, want)
		if err != nil || text.Escape(string(line)) != string(line) {
			t.Fatalf("%q, %v", line, err)
		}
		if r, err := Decode(line); err != nil || r.Run != s || !reflect.DeepEqual(r.Event, want) {
			t.Fatalf("%s: %#v, %v", line, r, err)
		}
	})
}

func FuzzRecord(f *testing.F) {
	for line := range bytes.Lines(fixture{TB: f, dir: "testdata/v1"}.read(LogFile)) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if r, err := Decode(line); err == nil && (r.Event == nil || !json.Valid(AppendInert(nil, line))) {
			t.Fatalf("accepted %q", line)
		}
	})
}

func FuzzSeal(f *testing.F) {
	good, key := fixture{TB: f, dir: "testdata/v1"}.read(SealFile), vectorKey(f).Public
	f.Add(good)
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, _, err := trustedSeal(data, signing.Keys(key)); (err == nil) != bytes.Equal(data, good) {
			t.Fatalf("%q: %v", data, err)
		}
	})
}
