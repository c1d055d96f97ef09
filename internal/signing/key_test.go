package signing

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"cordon/internal/fault"
	"cordon/internal/signing/signingtest"
)

func TestAKeyThatCannotSignIsRefusedWithTheFix(t *testing.T) {
	agent := signingtest.StartAgent(t)
	absent, open, confirmed := signingtest.Write(t, signingtest.NewECDSA(t)), signingtest.Write(t, signingtest.NewECDSA(t)), signingtest.Write(t, signingtest.NewECDSA(t))
	must(t, os.Chmod(open, 0o644))
	agent.Shell(`ssh-add -c "$1"`, confirmed)
	small, err := rsa.GenerateKey(rand.Reader, 1024)
	must(t, err)
	untouched, fido := signingtest.ServeFIDO(t, 0)
	other := signingtest.File(t, signingtest.PEM(signingtest.Issuer{}.Authority(t, "maker").Attest(t, signingtest.NewECDSA(t).Public())))
	for want, c := range map[string]Config{
		"SSH_AUTH_SOCK is not set": {Key: absent + ".pub"},
		"cannot reach":             {Key: absent + ".pub", Agent: agent.Socket + "-gone"},
		"does not have":            {Key: absent + ".pub", Agent: agent.Socket},
		"did not sign":             {Key: confirmed + ".pub", Agent: agent.Socket},
		"does not count":           {Key: fido, Agent: untouched},
		"no such file":             {Key: absent + "-gone"},
		"other users may read":     {Key: open},
		"under 2048 bits":          {Key: signingtest.Write(t, small)},
		"neither a private key":    {Key: signingtest.File(t, []byte(vector+"\n"+vector))},
		"for another key":          {Key: absent + ".pub", Attestation: other},
		"a private key in a file":  {Key: absent, Attestation: other},
		"seal.key is not":          {Attestation: other},
	} {
		c.Own = t.TempDir() + "/own"
		if _, err := c.Load(); err == nil || !strings.Contains(err.Error(), want) || fault.HintOf(err) == "" {
			t.Errorf("want %q with a hint, got %v", want, err)
		}
		if keys, err := (Config{Own: c.Own}).PublicKeys(); len(keys) > 0 || err != nil {
			t.Errorf("%s: the key is now trusted: %v", want, err)
		}
	}
}

func TestAKeyUnderAPassphraseSignsThroughTheAgent(t *testing.T) {
	agent, path := signingtest.StartAgent(t), signingtest.Write(t, signingtest.NewECDSA(t))
	agent.Shell(`ssh-add "$1"; ssh-keygen -p -a 1 -N passphrase -f "$1"`, path)
	if key, err := (Config{Own: t.TempDir() + "/own", Key: path, Agent: agent.Socket}).Load(); err != nil || key.Level != Agent {
		t.Fatal(key, err)
	}
}

func TestWeakAndPaddedSignaturesDoNotCount(t *testing.T) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	s, err := ssh.NewSignerFromKey(private)
	must(t, err)
	for algorithm, want := range map[string]error{ssh.KeyAlgoRSA: ErrForged, ssh.KeyAlgoRSASHA256: nil} {
		signature, err := s.(ssh.AlgorithmSigner).SignWithAlgorithm(rand.Reader, nil, algorithm)
		must(t, err)
		if err := Check(s.PublicKey(), nil, signature); !errors.Is(err, want) {
			t.Errorf("%s: %v", algorithm, err)
		}
		if signature.Rest = []byte{0}; Check(s.PublicKey(), nil, signature) == nil {
			t.Errorf("%s: a byte was added unseen", algorithm)
		}
	}
}
