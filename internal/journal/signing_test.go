package journal

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"pgregory.net/rapid"

	"cordon/internal/signing"
	"cordon/internal/signing/signingtest"
	"cordon/internal/testenv"
)

// runWith adds a sealed run under another key, and returns trust in that key alone.
func (f fixture) runWith(c signing.Config) signing.Trust {
	f.Helper()
	c.Own = f.key
	l, err := Open(f.dir, c)
	f.must(err)
	f.must(errors.Join(l.Append("r", Exit{}), l.Close()))
	return signing.Keys(l.key.Public)
}

func (f fixture) verdict(log, seal []byte, trust signing.Trust) Report {
	f.Helper()
	report, err := VerifyStream(bytes.NewReader(log), bytes.NewReader(seal), trust)
	f.must(err)
	return report
}

func (f fixture) under(trust signing.Trust) Report {
	return f.verdict(f.read(LogFile), f.read(SealFile), trust)
}

func TestEveryKindOfKeySeals(t *testing.T) {
	keygen, agent := testenv.Program(t, "ssh-keygen"), signingtest.StartAgent(t)
	check := func(name string, level signing.Level, config func(t *testing.T) signing.Config) {
		t.Run(name, func(t *testing.T) {
			f, c := newFixture(t), config(t)
			f.runWith(c)
			trust := f.runWith(c)
			if r := f.under(trust); r.Problem != nil || r.Records != 3 || r.Level != string(level) || r.Claimed != "" {
				t.Fatalf("%+v", r)
			}
			log, seal := f.read(LogFile), f.read(SealFile)
			signers := signingtest.File(t, append([]byte("me "), ssh.MarshalAuthorizedKey(trust.Signers[0].Key)...))
			cmd := exec.Command("sh", "-c", `tail -n 1 seal | "$0" -Y verify -f "$1" -I me -n cordon-seal -s seal`, keygen, signers)
			cmd.Dir = f.dir
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("ssh-keygen: %v: %s", err, out)
			}
			for i := range seal {
				if seal[i] ^= 1 << (i % 8); f.verdict(log, seal, trust).Problem == nil {
					t.Fatalf("byte %d of the seal changed unseen", i)
				}
				seal[i] ^= 1 << (i % 8)
			}
		})
	}
	_, edwards, _ := ed25519.GenerateKey(nil)
	large, _ := rsa.GenerateKey(rand.Reader, 2048)
	for name, key := range map[string]crypto.Signer{"ed25519": edwards, "ecdsa": signingtest.NewECDSA(t), "rsa": large} {
		path := signingtest.Write(t, key)
		agent.Shell(`ssh-add "$1"`, path)
		check(name+" file", signing.File, func(*testing.T) signing.Config { return signing.Config{Key: path} })
		check(name+" agent", signing.Agent, func(*testing.T) signing.Config { return signing.Config{Key: path + ".pub", Agent: agent.Socket} })
	}
	// Nothing tells a token from a file behind an agent, so it is no hardware.
	for _, keyType := range []string{"EC:prime256v1", "rsa:2048"} {
		check("SoftHSM "+keyType, signing.Agent, func(t *testing.T) signing.Config {
			agent := signingtest.StartAgent(t)
			return signing.Config{Key: agent.AddSoftHSM(keyType), Agent: agent.Socket}
		})
	}
	check("FIDO", signing.Hardware, func(t *testing.T) signing.Config {
		socket, public := signingtest.ServeFIDO(t, 1)
		return signing.Config{Key: public, Agent: socket}
	})
}

func TestAClaimOfHardwareIsOnlyAClaim(t *testing.T) {
	f := newFixture(t)
	trust := f.runWith(signing.Config{})
	f.reseal(`"file"`, `"hardware"`)
	if r := f.under(trust); r.Problem != nil || r.Level != "agent" || r.Claimed != "hardware" {
		t.Fatalf("%+v", r)
	}
	if trust.AtLeast = signing.Hardware; f.under(trust).Problem == nil {
		t.Fatal("it passed for hardware")
	}
}

func TestANewKeyGoesOnAndLendsNoLevel(t *testing.T) {
	f := newFixture(t)
	old := f.runWith(signing.Config{})
	socket, public := signingtest.ServeFIDO(t, 1)
	trust := f.runWith(signing.Config{Key: public, Agent: socket})
	want := []Rekey{{ssh.FingerprintSHA256(old.Signers[0].Key), "file", 2}}
	if r := f.under(trust); r.Problem != nil || r.Level != "hardware" || !slices.Equal(r.Earlier, want) {
		t.Fatalf("%+v", r)
	}
	if trust.AtLeast = signing.Agent; !strings.Contains(f.under(trust).Problem.Reason, "up to record 2") {
		t.Fatal("the file's records passed for the token's")
	}
	f.must(os.Remove(public))
	f.intact()
	f.run("back to a shorter seal, with the token gone")
	if r := f.intact(); len(r.Earlier) != 2 || r.Earlier[1].Level != "hardware" {
		t.Fatalf("%+v", r)
	}
}

func TestWriterDiesBeforeItCutsTheFiller(t *testing.T) {
	f := newFixture(t)
	f.run("a")
	f.write(SealFile, append(f.read(SealFile), 0, 0, 0))
	if f.verify().Problem == nil {
		t.Fatal("bytes were added to the seal unseen")
	}
	f.must(f.open().Close())
	f.intact()
}

func TestAnOpenLogOutlivesAFailedSeal(t *testing.T) {
	f, agent, path := newFixture(t), signingtest.StartAgent(t), signingtest.Write(t, signingtest.NewECDSA(t))
	agent.Shell(`ssh-add "$1"`, path)
	l, err := Open(f.dir, signing.Config{Own: f.key, Key: path + ".pub", Agent: agent.Socket})
	f.must(err)
	defer f.die(l)
	// ECDSA's signatures vary in length, so these seals grow and shrink.
	for n := range int64(20) {
		f.must(errors.Join(l.Append("r", Exit{}), l.Seal()))
		if r := f.intact(); r.Records != n+2 {
			t.Fatalf("%+v", r)
		}
	}
	agent.Shell("ssh-add -D")
	f.must(l.Append("r", Exit{}))
	if l.Seal() == nil || f.intact().Pending != 1 {
		t.Fatal("sealed with no key")
	}
	agent.Shell(`ssh-add "$1"`, path)
	if f.must(l.Seal()); f.intact().Pending != 0 {
		t.Fatal("not sealed")
	}
}

func TestNoEditOfTheVectorVerifies(t *testing.T) {
	testenv.Seed(500)
	f, trust := fixture{TB: t, dir: "testdata/v1"}, signing.Keys(vectorKey(t).Public)
	good := [2][]byte{f.read(LogFile), f.read(SealFile)}
	rapid.Check(t, func(t *rapid.T) {
		files, which := good, rapid.IntRange(0, 1).Draw(t, "file")
		from := rapid.IntRange(0, len(good[which])).Draw(t, "from")
		to := min(len(good[which]), from+rapid.IntRange(0, 300).Draw(t, "cut"))
		files[which] = slices.Concat(good[which][:from], rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "put"), good[which][to:])
		if r := f.verdict(files[0], files[1], trust); (r.Problem == nil) != bytes.Equal(files[which], good[which]) {
			t.Fatalf("%+v", r)
		}
	})
}
