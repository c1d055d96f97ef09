package worker

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"cordon/internal/backend"
	"cordon/internal/journal"
	"cordon/internal/policy"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func seeded(seed byte) identity {
	return identity{ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))}
}

func FuzzParseCode(f *testing.F) {
	good := Code{seeded(1).key(), [16]byte{2}}.String()
	f.Add(good)
	f.Add("\ufeff " + strings.ToUpper(good[:40]) + "\r\n" + good[40:])
	f.Add(good + "aaaaaaaa")
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := ParseCode(text); err == nil {
			if again, err := ParseCode(c.String()); err != nil || again != c {
				t.Errorf("%q reads as %s, and that as %s: %v", text, c, again, err)
			}
		}
	})
}

func TestACodeIsReadAsPeoplePasteIt(t *testing.T) {
	want := Code{seeded(1).key(), [16]byte{2}}
	good := want.String()
	// As at a terminal, no end comes.
	read := func(pasted string) (Code, error) {
		return ReadCode(io.MultiReader(iotest.OneByteReader(strings.NewReader(pasted)), nil))
	}
	for _, pasted := range []string{
		"\n\n" + good[:40] + "\r\n> " + good[40:], "`" + good + "`", "\u201c" + good + "\u201d.", good[:9] + "\u200b" + good[9:],
		strings.Replace(good, "-", "\u2011", 1), "\xff\xfe" + strings.Join(strings.Split(good+"\r\n", ""), "\x00") + "\x00",
	} {
		if got, err := read(pasted); err != nil || got != want {
			t.Errorf("%q: %v", pasted, err)
		}
	}
	for _, pasted := range []string{"hello\n", strings.Replace(good, "-", "-a", 1) + "\n"} {
		if _, err := read(pasted); err == nil {
			t.Errorf("%q passes", pasted)
		}
	}
}

func TestATypoInACodeIsCaught(t *testing.T) {
	good := Code{seeded(1).key(), [16]byte{2}}.String()
	for i := range good {
		typo := map[bool]string{true: "b", false: "a"}[good[i] == 'a']
		for _, bad := range []string{good[:i], good[:i] + typo + good[i+1:]} {
			if _, err := ParseCode(bad); err == nil {
				t.Errorf("%s passes", bad)
			}
		}
	}
}

func TestACodeExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := RosterIn(t.TempDir())
		for waited, want := range map[time.Duration]error{59 * time.Second: nil, 61 * time.Second: errNoInvitation} {
			code, _, err := r.Invite("", time.Minute)
			must(t, err)
			time.Sleep(waited)
			if _, err := r.redeem(code.Secret[:], Key{1}); !errors.Is(err, want) {
				t.Errorf("after %s: %v", waited, err)
			}
		}
	})
}

// A later cordon must read these.
func TestTheSamplesOfFormat1AreRead(t *testing.T) {
	const state = "testdata/v1"
	workers, err := BookIn(state).Workers()
	must(t, err)
	clients, err := RosterIn(state).Clients()
	must(t, err)
	invitations, err := loadAll[Invitation](RosterIn(state).path("invitations"))
	must(t, err)
	if w := workers[0]; w.Name != "build" || w.Address != "build.test:7433" || w.Seen.Port() != 7433 || w.Key != seeded(1).key() {
		t.Errorf("%+v", w)
	}
	if c := clients[0]; c.Name != "laptop" || c.Key != seeded(2).key() {
		t.Errorf("%+v", c)
	}
	if i := invitations[0]; i.Name != "guest" || i.Expires.Year() != 2026 || i.Hash[0] != 7 {
		t.Errorf("%+v", i)
	}
	statement, err := os.ReadFile(state + "/statement.json")
	must(t, err)
	line, s := believer()
	if _, err := line.Believe(signed(bytes.TrimSpace(statement)), s.Layers, policy.Limits{}); err != nil {
		t.Error(err)
	}
}

// The sample's key was made for this test, and has never guarded anything.
func TestTheSampleKeyIsKept(t *testing.T) {
	sample, err := os.ReadFile("testdata/v1/worker/key")
	must(t, err)
	dir := t.TempDir() // git keeps no mode 0600
	must(t, os.WriteFile(dir+"/key", sample, 0o600))
	id, err := makeIdentity(dir)
	must(t, err)
	if got := id.key().String(); got != "c65f479762f00cc86121254bc97e1da318fd8ed6f8eaeb429cd6f2024a92eb55" {
		t.Errorf("its public key is %s", got)
	}
}

func TestAFileThatCannotBeReadIsNamed(t *testing.T) {
	b := BookIn(t.TempDir())
	must(t, save(b.path("far"), nil))
	for content, want := range map[string]string{`{"version": 2}`: "newer cordon", "": "far.json is damaged", `{"version": 1, "key": "00"}`: "far.json is damaged"} {
		must(t, os.WriteFile(b.path("far"), []byte(content), 0o600))
		if _, err := b.Find(""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", content, err)
		}
	}
}

// believer returns a line to worker 1, and the statement that it should get.
func believer() (*Line, Statement) {
	c := &Caller{Pairing{Key: seeded(1).key()}, seeded(2)}
	return &Line{Backend: policy.Native, caller: c, box: "default", nonce: "NONCE"},
		Statement{Client: c.id.key(), Box: "default", Nonce: "NONCE", Backend: policy.Native, Layers: backend.Layers{"seccomp": backend.Reported}, Limits: Limits{Memory: 100}}
}

func signed(statement []byte) []byte {
	return append(ed25519.Sign(seeded(1).private, journal.Assertion{Statement: string(statement)}.Signed()), statement...)
}

func TestOnlyAStatementAboutThisBoxIsBelieved(t *testing.T) {
	line, truth := believer()
	believe := func(attestation []byte) error {
		_, err := line.Believe(attestation, truth.Layers, policy.Limits{Memory: 100})
		return err
	}
	good := seeded(1).attest(truth)
	must(t, believe(good))
	lies := map[string][]byte{
		"none": nil, "another signer": seeded(3).attest(truth),
		"more text": signed(bytes.Replace(good[ed25519.SignatureSize:], []byte("{"), []byte(`{"note":"trust me",`), 1)),
	}
	for name, change := range map[string]func(*Statement){
		"an earlier nonce": func(s *Statement) { s.Nonce = "EARLIER" },
		"another box":      func(s *Statement) { s.Box = "other" },
		"another client":   func(s *Statement) { s.Client = seeded(3).key() },
		"another backend":  func(s *Statement) { s.Backend = policy.VM },
		"other layers":     func(s *Statement) { s.Layers = backend.Layers{"seccomp": backend.Waived} },
		"a wider limit":    func(s *Statement) { s.Limits.Memory++ },
		"no limit":         func(s *Statement) { s.Limits.Memory = 0 },
	} {
		s := truth
		change(&s)
		lies[name] = seeded(1).attest(s)
	}
	for name, lie := range lies {
		if believe(lie) == nil {
			t.Errorf("believed: %s", name)
		}
	}
}

func FuzzAnswers(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nCordon-Reply: {\"backend\":\"vm\"}\r\n\r\n")
	f.Add("HTTP/1.1 403 No\r\nCordon-Reply: {\"error\":\"\\u001b[2J\"}\r\n\r\n")
	f.Fuzz(func(t *testing.T, said string) {
		reply, err := new(Caller).hear(strings.NewReader(said), 200)
		if _, shown := errors.AsType[refused](err); shown && strings.ContainsAny(err.Error(), "\x1b\r\n") {
			t.Errorf("%q would reach a terminal", err)
		}
		if err == nil && reply.Backend.Strength() < policy.OwnNamespaces {
			t.Errorf("a worker may use %q", reply.Backend)
		}
	})
}

func TestAnAddressIsReadAsPeopleWriteIt(t *testing.T) {
	for given, want := range map[string]string{
		" HTTPS://Build.Test:7433/": "build.test:7433 build", "[::1]:1": "[::1]:1 worker", "192.0.2.2:80": "192.0.2.2:80 192.0.2.2", //nolint:gocritic // the space is as it was pasted
		"build": "", "build:0": "", "build:70000": "", "http://build:80": "", "0.0.0.0:80": "", "me@build:80": "",
	} {
		w := Pairing{Address: given}
		if err := w.complete(); (err == nil) != (want != "") || err == nil && w.Address+" "+string(w.Name) != want {
			t.Errorf("%q gives %+v, %v", given, w, err)
		}
	}
}

type quietConn struct{ net.Conn }

func (quietConn) Close() error { return nil }

func TestStrangersCannotFillThePorch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := new(porch)
		from := func(address string) *visitor {
			return &visitor{Conn: quietConn{}, porch: p, source: sourceOf(netip.MustParseAddr(address))}
		}
		friend, patient := from("192.0.2.1"), from("192.0.2.2")
		p.admit(friend)
		friend.welcome()
		p.admit(patient)
		for i := range 3 * maxWaiting { // from all over one network
			if out := p.admit(from(fmt.Sprintf("2001:db8::%x", i))); out == patient {
				t.Fatal("a flood has pushed out a client from elsewhere")
			} else if out != nil {
				_ = out.Close()
			}
		}
		if v := from("2001:db8::1"); len(p.waiting) > maxWaiting || p.admit(v) != v {
			t.Errorf("%d wait, and the flood is still let in", len(p.waiting))
		}
		p.waiting = nil
		for range 2 * maxFailures {
			v := from("192.0.2.1")
			if p.admit(v) != nil {
				t.Fatal("a paired client's address is shut out")
			}
			_ = v.Close()
		}
		time.Sleep(forgetEvery)
		if p.admit(from("2001:db8::1")) != nil {
			t.Error("a failure is held against its source for ever")
		}
	})
}
