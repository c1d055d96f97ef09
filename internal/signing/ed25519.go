package signing

import (
	"crypto/ed25519"
	"crypto/sha512"

	"filippo.io/edwards25519"
	"golang.org/x/crypto/ssh"
)

// fileSigner signs as RFC 8032, section 5.1.6, lays out, and gives the same
// bytes as crypto/ed25519. That package first builds tables of multiples of
// the base point, which cost far more than the two signatures of a run. This
// uses the same constant-time arithmetic without them.
type fileSigner struct {
	secret *edwards25519.Scalar
	prefix []byte
	point  ed25519.PublicKey
	public ssh.PublicKey
}

// newFileSigner derives the public key rather than take it from the key file:
// signing under a wrong one would give the secret away.
func newFileSigner(seed []byte) (*fileSigner, error) {
	h := sha512.Sum512(seed)
	secret, err := edwards25519.NewScalar().SetBytesWithClamping(h[:32])
	if err != nil {
		return nil, err
	}
	s := &fileSigner{secret: secret, prefix: h[32:], point: timesBase(secret)}
	s.public, err = ssh.NewPublicKey(s.point)
	return s, err
}

func (s *fileSigner) key(own string) *Key {
	return &Key{Public: s.public, Level: File, sign: s.sign, own: own, repeats: true}
}

func (s *fileSigner) sign(message []byte) (*ssh.Signature, error) {
	nonce, err := hashToScalar(s.prefix, message)
	if err != nil {
		return nil, err
	}
	commitment := timesBase(nonce)
	challenge, err := hashToScalar(commitment, s.point, message)
	if err != nil {
		return nil, err
	}
	proof := edwards25519.NewScalar().MultiplyAdd(challenge, s.secret, nonce)
	return &ssh.Signature{Format: ssh.KeyAlgoED25519, Blob: append(commitment, proof.Bytes()...)}, nil
}

func timesBase(x *edwards25519.Scalar) []byte {
	return new(edwards25519.Point).ScalarMult(x, edwards25519.NewGeneratorPoint()).Bytes()
}

func hashToScalar(parts ...[]byte) (*edwards25519.Scalar, error) {
	h := sha512.New()
	for _, part := range parts {
		h.Write(part)
	}
	return edwards25519.NewScalar().SetUniformBytes(h.Sum(nil))
}
