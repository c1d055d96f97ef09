package signing

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"cordon/internal/fault"
	"cordon/internal/fsx"
)

// ownPublic returns the public half of cordon's own key. A verifier needs only
// the .pub file.
func ownPublic(path string) (ssh.PublicKey, error) {
	s, err := readOwn(path)
	if errors.Is(err, fs.ErrNotExist) {
		return readPublic(path + ".pub")
	} else if err != nil {
		return nil, err
	}
	return s.public, nil
}

// loadOwn reads cordon's own key, making it on first use.
func loadOwn(path string) (*fileSigner, error) {
	s, err := readOwn(path)
	if errors.Is(err, fs.ErrNotExist) {
		// What the key before it sealed must still verify, and go on.
		if old, err := readPublic(path + ".pub"); err == nil && !exists(path) {
			if err := remember(path, old); err != nil {
				return nil, err
			}
		}
		if err := makeOwn(path); err != nil {
			return nil, fmt.Errorf("cannot make the signing key: %w", err)
		}
		s, err = readOwn(path)
	}
	if err != nil {
		return nil, err
	}
	// Checked every time, since whoever made the key may have died before this.
	want := ssh.MarshalAuthorizedKey(s.public)
	if have, _ := os.ReadFile(path + ".pub"); !bytes.HasPrefix(have, bytes.TrimSpace(want)) {
		err = publish(path+".pub", want, os.Rename)
	}
	return s, err
}

func readOwn(path string) (*fileSigner, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode().Perm()&0o077 != 0 {
		return nil, errOpenToOthers(path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	parsed, _ := ssh.ParseRawPrivateKey(data)
	key, ok := parsed.(*ed25519.PrivateKey)
	if !ok {
		return nil, fault.New("the signing key %s is not an Ed25519 key in OpenSSH format without a passphrase", path).
			Hint("Restore it, or move it away to get a new one.")
	}
	return newFileSigner(key.Seed())
}

func makeOwn(path string) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(key, "cordon")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// A link never replaces, so those who race here all end up with one key.
	if err := publish(path, pem.EncodeToMemory(block), os.Link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// publish makes data appear at path whole and durable, or not at all.
func publish(path string, data []byte, place func(from, to string) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := place(f.Name(), path); err != nil {
		return err
	}
	return fsx.SyncDir(filepath.Dir(path))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func errOpenToOthers(path string) error {
	return fault.New("other users may read or write the signing key %s", path).Hint("Give it mode 0600 with chmod.")
}
