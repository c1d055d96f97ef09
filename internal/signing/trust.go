package signing

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"cordon/internal/fsx"
)

// Namespace keeps a seal's signature from serving as any other.
const Namespace = "cordon-seal"

// Trust is what a verifier brings. Nothing in it comes from the evidence.
type Trust struct {
	Signers []Signer
	// Roots are those of PIV attestations.
	Roots *x509.CertPool
	// At is when keys and certificates must be valid; zero means now. A seal's
	// own time will not do, since whoever holds the key chooses it.
	At time.Time
	// AtLeast is the weakest level that passes.
	AtLeast Level
}

// Keys trusts exactly these keys, at any time.
func Keys(keys ...ssh.PublicKey) (t Trust) {
	for _, key := range keys {
		t.Signers = append(t.Signers, Signer{Key: key})
	}
	return t
}

// Find returns the first signer that lets key make seals.
func (t Trust) Find(key ssh.PublicKey) (Signer, error) {
	at, why := t.At, ""
	if at.IsZero() {
		at = time.Now()
	}
	for _, s := range t.Signers {
		if !Same(s.Key, key) {
			continue
		}
		if why = s.objection(at); why == "" {
			return s, nil
		}
		why = fmt.Sprintf(": %s %s", s.Source, why)
	}
	return Signer{}, fmt.Errorf("the seal was made with the key %s, which is %w%s", ssh.FingerprintSHA256(key), ErrStranger, why)
}

// Trust returns what a user trusts without being told to: cordon's own key,
// the configured one, and each that has sealed for them.
func (c Config) Trust() (Trust, error) {
	keys, err := c.PublicKeys()
	return Keys(keys...), err
}

// PublicKeys returns the keys of Trust.
func (c Config) PublicKeys() (keys []ssh.PublicKey, err error) {
	if own, err := ownPublic(c.Own); err == nil {
		keys = append(keys, own)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// A key that cannot be read has either never sealed, or is remembered.
	if c.Key != "" {
		if public, _, err := readKeyFile(c.Key); err == nil {
			keys = append(keys, public)
		}
	}
	entries, err := os.ReadDir(keyring(c.Own))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".pub") {
			key, err := readPublic(filepath.Join(keyring(c.Own), e.Name()))
			if err != nil {
				return nil, err
			}
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// keyring is the folder with a .pub file for each configured key that has sealed.
func keyring(own string) string { return own + ".d" }

func remember(own string, key ssh.PublicKey) error {
	path := filepath.Join(keyring(own), fmt.Sprintf("%.16x.pub", sha256.Sum256(key.Marshal())))
	if have, err := readPublic(path); err == nil && Same(have, key) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := fsx.Replace(path, ssh.MarshalAuthorizedKey(key), 0o600); err != nil {
		return err
	}
	return errors.Join(fsx.SyncDir(filepath.Dir(path)), fsx.SyncDir(filepath.Dir(own)))
}

func readPublic(path string) (ssh.PublicKey, error) {
	signers, err := readSigners(path)
	if err != nil {
		return nil, err
	}
	return signers[0].Key, nil
}
