// Package signingtest makes keys, agents and attestations for tests.
package signingtest

import (
	"crypto"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
)

// Write saves a private key, with its public half in a .pub file beside it.
func Write(t testing.TB, key crypto.Signer) (path string) {
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	public, err := ssh.NewPublicKey(key.Public())
	must(t, err)
	path = File(t, pem.EncodeToMemory(block))
	must(t, os.WriteFile(path+".pub", ssh.MarshalAuthorizedKey(public), 0o600))
	return path
}

// File saves data in a folder of its own.
func File(t testing.TB, data []byte) (path string) {
	path = filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
