package signing

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"cordon/internal/signing/signingtest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestHardwareIsBelievedOnlyOnProof(t *testing.T) {
	root, otherRoot := signingtest.Issuer{}.Authority(t, "maker"), signingtest.Issuer{}.Authority(t, "maker")
	token, key, otherKey := root.Authority(t, "token"), signingtest.NewECDSA(t), signingtest.NewECDSA(t)
	public, err := ssh.NewPublicKey(key.Public())
	must(t, err)
	roots, err := ReadRoots(signingtest.File(t, root.Cert.Raw))
	must(t, err)
	type chain = []*x509.Certificate
	good, slot := token.Attest(t, key.Public()), signingtest.Issuer{Cert: token.Attest(t, otherKey.Public()), Key: otherKey}
	given := Trust{Roots: roots}
	for name, c := range map[string]struct {
		trust Trust
		chain chain
		level Level
		why   string
	}{
		"a whole chain":           {given, chain{good, token.Cert}, Hardware, "CN=maker"},
		"in the other order":      {given, chain{token.Cert, good}, Hardware, "CN=maker"},
		"no attestation":          {given, nil, Agent, "no proof"},
		"no root":                 {Trust{}, chain{good, token.Cert, root.Cert}, Agent, "no root"},
		"a root of its own":       {given, chain{otherRoot.Attest(t, key.Public()), otherRoot.Cert}, Agent, "does not chain"},
		"a missing link":          {given, chain{good}, Agent, "does not chain"},
		"that of another key":     {given, chain{slot.Cert, token.Cert}, Agent, "another key"},
		"issued by a slot's key":  {given, chain{slot.Attest(t, key.Public()), slot.Cert, token.Cert}, Agent, "does not chain"},
		"an ordinary certificate": {given, chain{root.Issue(t, &x509.Certificate{}, key.Public())}, Agent, "not a PIV"},
		"expired":                 {Trust{Roots: roots, At: time.Now().AddDate(1, 0, 0)}, chain{good, token.Cert}, Agent, "expired"},
		"junk":                    {given, chain{{Raw: []byte("junk")}}, Agent, "cannot be read"},
		"too long":                {given, chain{good, good, good, good, good, good, token.Cert}, Agent, "at most"},
	} {
		var der [][]byte
		for _, cert := range c.chain {
			der = append(der, cert.Raw)
		}
		if level, why := c.trust.Believe(public, Hardware, der); level != c.level || !strings.Contains(why, c.why) {
			t.Errorf("%s: %s: %s", name, level, why)
		}
	}
	if level, _ := given.Believe(public, "Hardware", nil); level != File {
		t.Errorf("an unknown level is believed as %s", level)
	}
}
