package journal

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
)

// PublicKey returns the public half of the key at keyPath. A verifier needs
// only the .pub file.
func PublicKey(keyPath string) (ssh.PublicKey, error) {
	s, err := readKey(keyPath)
	if err == nil {
		return s.public, nil
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	line, err := os.ReadFile(keyPath + ".pub")
	if err != nil {
		return nil, err
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey(line) //nolint:dogsled // only the key matters
	if err != nil {
		return nil, fmt.Errorf("%s.pub: %w", keyPath, err)
	}
	return key, nil
}

// OwnKeys returns the keys that a user trusts without being told to: the one
// at keyPath, if it has been made.
func OwnKeys(keyPath string) ([]ssh.PublicKey, error) {
	key, err := PublicKey(keyPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return []ssh.PublicKey{key}, nil
}

// loadKey reads the signing key, making it on first use.
func loadKey(path string) (*fileSigner, error) {
	s, err := readKey(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := makeKey(path); err != nil {
			return nil, fmt.Errorf("cannot make the signing key: %w", err)
		}
		s, err = readKey(path)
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

func readKey(path string) (*fileSigner, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode().Perm()&0o077 != 0 {
		return nil, fault.New("other users may read or write the signing key %s", path).
			Hint("Give it mode 0600 with chmod.")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	parsed, _ := ssh.ParseRawPrivateKey(data)
	key, ok := parsed.(*ed25519.PrivateKey)
	if !ok {
		return nil, fault.New("the signing key %s is not an Ed25519 key in OpenSSH format without a passphrase", path).
			Hint("Restore it, or move it away to get a new one. A log cannot go on under a new key.")
	}
	return newFileSigner(key.Seed())
}

func makeKey(path string) error {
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
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
