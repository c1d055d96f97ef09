package journal

import (
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"slices"
)

// assertionPrefix keeps a worker's signature from serving as any other.
const assertionPrefix = "cordon-worker-statement\n"

// Assertion is what a worker has said of a box. The supervisor has checked who said
// it, and that it is about this box, but cannot check that it is true.
type Assertion struct {
	Worker  string `json:"worker"`
	Address string `json:"address"`
	// Key is the worker's Ed25519 key, and Signature its signature, both in hex.
	Key string `json:"key"`
	// Statement is JSON, kept as the very text that was signed.
	Statement string `json:"statement"`
	Signature string `json:"signature"`
}

// Type implements Event.
func (Assertion) Type() string { return "assertion" }

// Signed returns the bytes that the signature covers.
func (a Assertion) Signed() []byte { return []byte(assertionPrefix + a.Statement) }

// Check verifies the signature. Whose key it is, is for the reader to know.
func (a Assertion) Check() error {
	key, badKey := hex.DecodeString(a.Key)
	signature, badSignature := hex.DecodeString(a.Signature)
	if badKey != nil || badSignature != nil || len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, a.Signed(), signature) {
		return errors.New("the worker's signature does not match its statement")
	}
	return nil
}

// addAssertion checks one, and notes its key.
func (r *Report) addAssertion(line []byte) error {
	const mostKeys = 100
	e, err := decodeAs[Assertion](line)
	if err != nil {
		return err
	}
	a := e.(Assertion)
	if err := a.Check(); err != nil {
		return err
	}
	if r.Assertions++; len(r.WorkerKeys) < mostKeys && !slices.Contains(r.WorkerKeys, a.Key) {
		r.WorkerKeys = append(r.WorkerKeys, a.Key)
	}
	return nil
}
