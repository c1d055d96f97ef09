// Package worker lends one machine to paired clients, and is how a client calls it.
//
// Each side has an Ed25519 key and pins the other's, so no certificate authority
// and no clock has a say. A worker gives each client a link, over which package
// carry does the rest.
package worker

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/text"
)

// Key is a public key. It is spelled in hex.
type Key [ed25519.PublicKeySize]byte

func (k Key) String() string { return hex.EncodeToString(k[:]) }

// MarshalText implements encoding.TextMarshaler.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Key) UnmarshalText(b []byte) error {
	raw, err := hex.DecodeString(string(b))
	if err != nil || len(raw) != len(k) {
		return errors.New("a key is 64 digits of hex")
	}
	*k = Key(raw)
	return nil
}

// signed reports whether k has made signature, with identity.sign.
func (k Key) signed(purpose, subject, signature string) bool {
	raw, err := hex.DecodeString(signature)
	return err == nil && ed25519.Verify(k[:], []byte(purpose+"\n"+subject), raw)
}

// identity is one side's own key.
type identity struct{ private ed25519.PrivateKey }

func (id identity) key() Key { return Key(id.private.Public().(ed25519.PublicKey)) }

func (id identity) sign(purpose, subject string) string {
	return hex.EncodeToString(ed25519.Sign(id.private, []byte(purpose+"\n"+subject)))
}

func readIdentity(dir string) (identity, error) {
	path := filepath.Join(dir, "key")
	data, err := os.ReadFile(path)
	if err != nil {
		return identity{}, err
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&0o077 != 0 {
		return identity{}, fault.New("other users can read or change %s", path).Hint("run `chmod 600` on it; if one may have read it, remove it and pair again")
	}
	if block, _ := pem.Decode(text.UTF8(data)); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if private, ok := parsed.(ed25519.PrivateKey); ok {
			return identity{private}, nil
		}
	}
	return identity{}, fault.New("%s holds no Ed25519 key", path).Hint("restore it, or remove it and pair again")
}

// makeIdentity makes the key if there is none. Of several at once, one wins.
func makeIdentity(dir string) (identity, error) {
	if id, err := readIdentity(dir); !errors.Is(err, fs.ErrNotExist) {
		return id, err
	}
	_, private, _ := ed25519.GenerateKey(nil)
	der, err := x509.MarshalPKCS8PrivateKey(private)
	draft := filepath.Join(dir, "key."+rand.Text())
	if err = errors.Join(err, os.MkdirAll(dir, 0o700)); err == nil {
		err = fsx.Replace(draft, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600)
	}
	if err != nil {
		return identity{}, err
	}
	defer os.Remove(draft)
	if err := os.Link(draft, filepath.Join(dir, "key")); err != nil && !errors.Is(err, fs.ErrExist) {
		return identity{}, err
	}
	return readIdentity(dir)
}

// tls returns what both sides use. The certificate only carries the key, which the
// handshake proves; the caller compares that with its pin.
func (id identity) tls() (*tls.Config, error) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, id.private.Public(), id.private)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true, NextProtos: []string{"http/1.1"},
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: id.private}},
		ClientAuth:   tls.RequireAnyClientCert,
	}, err
}

// keyOf returns the key of the other end of a connection.
func keyOf(state tls.ConnectionState) (Key, error) {
	if len(state.PeerCertificates) == 1 {
		if public, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); ok {
			return Key(public), nil
		}
	}
	return Key{}, errors.New("its certificate is not one of cordon's")
}
