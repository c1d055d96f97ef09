// Package signing holds the keys that make seals, and a verifier's trust in
// them. A key is cordon's own file, another file, or lives in an ssh-agent.
package signing

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/crypto/ssh"

	"cordon/internal/fault"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
)

// maxFile bounds each file of keys or certificates.
const maxFile = 1 << 20

// Config says which key seals.
type Config struct {
	// Own is the path of the key that cordon makes for itself.
	Own string
	// Key, if set, is used in its place: a private key, or a file that gives
	// the public half of a key in the agent.
	Key string
	// Agent is the socket of the ssh-agent.
	Agent string
	// Attestation is a file with the PIV attestation of Key.
	Attestation string
}

// Key makes seals.
type Key struct {
	Public ssh.PublicKey
	// Level is what its seals claim, and Attestation the certificates, in DER,
	// that they bring as proof.
	Level       Level
	Attestation [][]byte

	sign func(data []byte) (*ssh.Signature, error)
	own  string
	// repeats says that signing is cheap and gives the same bytes each time.
	repeats bool
}

// Load returns a key that is known to sign, and that Config.Trust knows from
// then on.
func (c Config) Load() (*Key, error) {
	if c.Key == "" {
		if c.Attestation != "" {
			return nil, fault.Usage("seal.attestation is set, and seal.key is not").Hint("set seal.key to the public key that it attests")
		}
		s, err := loadOwn(c.Own)
		if err != nil {
			return nil, err
		}
		return s.key(c.Own), nil
	}
	public, private, err := readKeyFile(c.Key)
	if err != nil {
		return nil, err
	}
	k := &Key{Public: public, Level: File, own: c.Own}
	if private == nil {
		k.Level, k.sign = Agent, agentKey{c.Agent, c.Key, public}.sign
	} else if k, err = fileKey(private, c.Own); err != nil {
		return nil, err
	}
	if c.Attestation != "" {
		if k.Attestation, err = readAttestation(c.Attestation, k); err != nil {
			return nil, err
		}
	}
	if k.Attestation != nil || isSecurityKey(public) {
		k.Level = Hardware
	}
	if err := k.Try(); err != nil {
		return nil, err
	}
	return k, remember(c.Own, public)
}

// Try makes a signature that is good for nothing else. To ask an agent for its
// keys would not do: it lists one whose card is gone or whose owner will say no.
func (k *Key) Try() error {
	if k.repeats {
		return nil
	}
	_, err := k.Sign([]byte("cordon: trial signature " + rand.Text()))
	return err
}

// NeedsAgent reports whether the configured key lives in the agent.
func (c Config) NeedsAgent() bool {
	_, private, err := readKeyFile(c.Key)
	return err == nil && private == nil
}

// Sign signs data. It returns no signature that a verifier would refuse.
func (k *Key) Sign(data []byte) (*ssh.Signature, error) {
	signature, err := k.sign(data)
	if err != nil || k.repeats {
		return signature, err
	}
	if err := Check(k.Public, data, signature); err != nil {
		return nil, fault.New("the sealing key %s gave a signature that does not count: %w", ssh.FingerprintSHA256(k.Public), err).
			Hint("a FIDO key must ask for a touch, and an agent must sign with SHA-2 for an RSA key")
	}
	return signature, nil
}

// Errors of Check and Key.Recognise.
var (
	ErrForged   = errors.New("the signature does not match")
	ErrStranger = errors.New("not trusted here")
)

// Recognise checks that a signature is by this key, or by one that has sealed
// for this user before.
func (k *Key) Recognise(by ssh.PublicKey, data []byte, signature *ssh.Signature) error {
	if !Same(by, k.Public) {
		trust, err := Config{Own: k.own}.Trust()
		if err != nil {
			return err
		}
		if _, err := trust.Find(by); err != nil {
			return err
		}
	} else if k.repeats {
		// To sign again and compare spares the tables that verifying would build.
		want, err := k.sign(data)
		if err == nil && subtle.ConstantTimeCompare(ssh.Marshal(want), ssh.Marshal(signature)) != 1 {
			return ErrForged
		}
		return err
	}
	return Check(by, data, signature)
}

// Check verifies a signature, by a key and an algorithm that are fit for seals.
func Check(key ssh.PublicKey, data []byte, signature *ssh.Signature) error {
	if err := checkKind(key); err != nil {
		return err
	}
	if signature.Format == ssh.KeyAlgoRSA || len(signature.Rest) > 0 && !isSecurityKey(key) || key.Verify(data, signature) != nil {
		return ErrForged
	}
	return nil
}

// Same reports whether a and b are one key.
func Same(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

func checkKind(key ssh.PublicKey) error {
	switch key.Type() {
	case ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoSKED25519, ssh.KeyAlgoSKECDSA256:
		return nil
	case ssh.KeyAlgoRSA:
		if plain, ok := key.(ssh.CryptoPublicKey); ok && plain.CryptoPublicKey().(*rsa.PublicKey).N.BitLen() >= 2048 {
			return nil
		}
		return errors.New("an RSA key of under 2048 bits cannot seal")
	}
	return fmt.Errorf("a key of the type %s cannot seal", key.Type())
}

func fileKey(private any, own string) (*Key, error) {
	if key, ok := private.(*ed25519.PrivateKey); ok {
		s, err := newFileSigner(key.Seed())
		if err != nil {
			return nil, err
		}
		return s.key(own), nil
	}
	s, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return nil, err
	}
	algorithm := s.PublicKey().Type()
	if algorithm == ssh.KeyAlgoRSA {
		algorithm = ssh.KeyAlgoRSASHA512
	}
	return &Key{Public: s.PublicKey(), Level: File, own: own, sign: func(data []byte) (*ssh.Signature, error) {
		return s.(ssh.AlgorithmSigner).SignWithAlgorithm(rand.Reader, data, algorithm)
	}}, nil
}

// readKeyFile reads seal.key. The private half is nil if only an agent can
// have it: for a public key, and for a private one under a passphrase.
func readKeyFile(path string) (public ssh.PublicKey, private any, err error) {
	const fix = "set seal.key to a private key in a file, or to the .pub file of a key in your ssh-agent"
	data, mode, err := readText(path)
	if err != nil {
		return nil, nil, fault.Usage("cannot read the sealing key: %w", err).Hint(fix)
	}
	private, err = ssh.ParseRawPrivateKey(data)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		public, private = locked.PublicKey, nil
	} else if err == nil {
		if mode.Perm()&0o077 != 0 {
			return nil, nil, errOpenToOthers(path)
		}
		s, err := ssh.NewSignerFromKey(private)
		if err != nil {
			return nil, nil, fault.Usage("%s: %w", path, err).Hint(fix)
		}
		public = s.PublicKey()
	} else if signers, err := ParseSigners(path, data); err == nil && len(signers) == 1 {
		public, private = signers[0].Key, nil
	} else {
		return nil, nil, fault.Usage("%s is neither a private key that cordon can read nor one public key", path).Hint(fix)
	}
	if err := checkKind(public); err != nil {
		return nil, nil, fault.Usage("%s: %w", path, err).Hint("use a plain Ed25519, ECDSA or RSA key, as `ssh-keygen -t ed25519` makes")
	}
	return public, private, nil
}

// readText reads a small file as UTF-8. It may be a pipe, as from <(ssh-add -L).
func readText(path string) ([]byte, os.FileMode, error) {
	data, mode, err := readSmall(path)
	return text.UTF8(data), mode, err
}

func readSmall(path string) ([]byte, os.FileMode, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, 0, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, 0, err
	}
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if len(data) > maxFile {
		return nil, 0, fmt.Errorf("%s is over the limit of 1 MB", path)
	}
	return data, info.Mode(), err
}
