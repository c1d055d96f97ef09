package signing

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"cordon/internal/fault"
	"cordon/internal/text"
)

// Level says where a key is kept.
type Level string

// The levels, weakest first.
const (
	File     Level = "file"     // in a file that the user's account can read
	Agent    Level = "agent"    // in an ssh-agent, which signs for that account
	Hardware Level = "hardware" // in a token that does not give it up
)

// rank is -1 for what is no level.
func (l Level) rank() int { return slices.Index([]Level{File, Agent, Hardware}, l) }

// Below reports whether l is weaker than other.
func (l Level) Below(other Level) bool { return l.rank() < other.rank() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Level) UnmarshalText(b []byte) error {
	if *l = Level(strings.ToLower(string(b))); l.rank() < 0 {
		return fmt.Errorf("%q is not a level: use file, agent or hardware", b)
	}
	return nil
}

// maxChain bounds the certificates of an attestation, and maxChainBytes their
// size, so that a seal has room for them.
const maxChain, maxChainBytes = 6, 32 << 10

// Believe returns the level that a verifier may take from a seal's claim, and
// for a claim of Hardware the proof or what is wrong with it. The two lower
// levels are the signer's word.
func (t Trust) Believe(key ssh.PublicKey, claimed Level, attestation [][]byte) (level Level, why string) {
	switch {
	case claimed.rank() < 0:
		return File, "this cordon does not know that level"
	case claimed != Hardware:
		return claimed, ""
	case isSecurityKey(key):
		return Hardware, "the key is of a FIDO type, and its signature reports a touch; the token itself is not attested"
	case len(attestation) == 0:
		return Agent, "it brings no proof"
	case t.Roots == nil:
		return Agent, "no root was given for its PIV attestation"
	}
	leaf, others, err := parseAttestation(attestation, key)
	if err != nil {
		return Agent, err.Error()
	}
	chains, err := leaf.Verify(x509.VerifyOptions{
		Roots: t.Roots, Intermediates: others, CurrentTime: t.At, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	if err != nil {
		return Agent, "its PIV attestation does not chain to a root that was given: " + err.Error()
	}
	return Hardware, "a PIV attestation of this key chains to " + chains[0][len(chains[0])-1].Subject.String()
}

func isSecurityKey(key ssh.PublicKey) bool {
	return key.Type() == ssh.KeyAlgoSKED25519 || key.Type() == ssh.KeyAlgoSKECDSA256
}

// parseAttestation finds the certificate that attests key. A root may certify
// other things too, so it must carry the firmware's version, as a token's does.
func parseAttestation(chain [][]byte, key ssh.PublicKey) (leaf *x509.Certificate, others *x509.CertPool, err error) {
	if len(chain) > maxChain || len(slices.Concat(chain...)) > maxChainBytes {
		return nil, nil, fmt.Errorf("an attestation has at most %d certificates and %s", maxChain, text.Size(maxChainBytes))
	}
	others = x509.NewCertPool()
	for _, der := range chain {
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, nil, fmt.Errorf("the attestation cannot be read: %w", err)
		}
		if public, err := ssh.NewPublicKey(cert.PublicKey); err == nil && Same(public, key) {
			leaf = cert
		} else {
			others.AddCert(cert)
		}
	}
	if leaf == nil {
		return nil, nil, errors.New("the attestation is for another key")
	}
	firmware := asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 41482, 3, 3}
	if leaf.IsCA || !slices.ContainsFunc(leaf.Extensions, func(e pkix.Extension) bool { return e.Id.Equal(firmware) }) {
		return nil, nil, errors.New("the key's certificate is not a PIV attestation")
	}
	return leaf, others, nil
}

func readAttestation(path string, k *Key) ([][]byte, error) {
	if k.Level == File {
		return nil, fault.Usage("seal.attestation is set, and seal.key is a private key in a file").Hint("set seal.key to the token's public key")
	}
	certs, err := readCertificates(path)
	if err != nil {
		return nil, err
	}
	var chain [][]byte
	for _, cert := range certs {
		chain = append(chain, cert.Raw)
	}
	if _, _, err := parseAttestation(chain, k.Public); err != nil {
		return nil, fault.Usage("%s: %w", path, err).Hint("it must hold the attestation of the key's slot, and the token's certificate from slot f9")
	}
	return chain, nil
}

// ReadRoots reads the certificates to which an attestation must chain. It
// returns nil for no files: the system's roots never count.
func ReadRoots(paths ...string) (roots *x509.CertPool, err error) {
	for _, path := range paths {
		certs, err := readCertificates(path)
		if err != nil {
			return nil, err
		}
		if roots == nil {
			roots = x509.NewCertPool()
		}
		for _, cert := range certs {
			roots.AddCert(cert)
		}
	}
	return roots, nil
}

// readCertificates takes PEM or DER.
func readCertificates(path string) ([]*x509.Certificate, error) {
	der, _, err := readSmall(path)
	if err != nil {
		return nil, fault.Usage("cannot read the certificates: %w", err).Hint("name a file of certificates, in PEM or DER, that you can read")
	}
	if rest := text.UTF8(der); bytes.Contains(rest, []byte("-----BEGIN")) {
		der = nil
		for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				der = append(der, block.Bytes...)
			}
		}
	}
	certs, err := x509.ParseCertificates(der)
	if err != nil || len(certs) == 0 {
		return nil, fault.Usage("%s does not hold X.509 certificates in PEM or DER", path).Hint("name the certificate of the token maker's attestation authority")
	}
	return certs, nil
}
