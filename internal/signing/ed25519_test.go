package signing

import (
	"bytes"
	"crypto/ed25519"
	"math/rand/v2"
	"testing"
)

func TestSignerAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for size := range 300 {
		seed, message := make([]byte, ed25519.SeedSize), make([]byte, size)
		_, _ = random.Read(seed)
		_, _ = random.Read(message)
		s, err := newFileSigner(seed)
		if err != nil {
			t.Fatal(err)
		}
		key := ed25519.NewKeyFromSeed(seed)
		got, err := s.sign(message)
		if err != nil || !s.point.Equal(key.Public()) || !bytes.Equal(got.Blob, ed25519.Sign(key, message)) {
			t.Fatalf("seed %x, message %x: %v", seed, message, err)
		}
	}
}
