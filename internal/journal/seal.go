package journal

import (
	"bytes"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"cordon/internal/fault"
	"cordon/internal/signing"
)

const (
	sigMagic    = "SSHSIG"
	sigHash     = "sha512"
	armourBegin = "-----BEGIN SSH SIGNATURE-----\n"
	armourEnd   = "-----END SSH SIGNATURE-----\n"
	maxSeal     = 64 << 10
)

// statement is what a seal signs.
type statement struct {
	Version int    `json:"version"`
	Log     string `json:"log"`
	Head
	Time  string `json:"time"`
	Level string `json:"level"`
	// Attestation is the chain of certificates that proves the level.
	Attestation [][]byte `json:"attestation,omitempty"`
}

// sigBlob is an SSH signature after its magic, as OpenSSH's PROTOCOL.sshsig
// has it.
type sigBlob struct {
	Version   uint32
	Key       []byte
	Namespace string
	Reserved  string
	Hash      string
	Signature []byte
}

// seal is a parsed seal file. Nothing in it counts until its signature has
// been checked.
type seal struct {
	statement
	file, line []byte
	key        ssh.PublicKey
	signature  *ssh.Signature
}

// signedData is what the key itself signs for a statement's line.
func signedData(line []byte) []byte {
	digest := sha512.Sum512(line)
	return append([]byte(sigMagic), ssh.Marshal(struct {
		Namespace, Reserved, Hash string
		Digest                    []byte
	}{signing.Namespace, "", sigHash, digest[:]})...)
}

func makeSeal(key *signing.Key, id string, head Head, now time.Time) (*seal, error) {
	s := &seal{statement: statement{Version, id, head, now.UTC().Format(timeLayout), string(key.Level), key.Attestation}, key: key.Public}
	line, err := json.Marshal(s.statement)
	if err != nil {
		return nil, err
	}
	s.line = append(line, '\n')
	if s.signature, err = key.Sign(signedData(s.line)); err != nil {
		return nil, err
	}
	s.file = append(armour(s.key, s.signature), s.line...)
	return s, nil
}

func armour(key ssh.PublicKey, signature *ssh.Signature) []byte {
	blob := ssh.Marshal(sigBlob{1, key.Marshal(), signing.Namespace, "", sigHash, ssh.Marshal(signature)})
	out := []byte(armourBegin)
	for row := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, append([]byte(sigMagic), blob...)), 70) {
		out = append(append(out, row...), '\n')
	}
	return append(out, armourEnd...)
}

var (
	errNoSeal  = errors.New("the seal is missing")
	errBadSeal = errors.New("the seal is malformed")
	errForged  = errors.New("the seal's signature does not match what it says")
)

func readSeal(f io.ReaderAt) ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(f, 0, maxSeal+1))
}

func parseSeal(data []byte) (*seal, error) {
	if len(data) == 0 {
		return nil, errNoSeal
	}
	armoured, line, _ := bytes.Cut(data, []byte(armourEnd))
	raw, err := base64.StdEncoding.AppendDecode(nil, bytes.TrimPrefix(armoured, []byte(armourBegin)))
	var blob sigBlob
	if err != nil || len(data) > maxSeal || ssh.Unmarshal(bytes.TrimPrefix(raw, []byte(sigMagic)), &blob) != nil {
		return nil, errBadSeal
	}
	s := &seal{file: data, line: line, signature: new(ssh.Signature)}
	if s.key, err = ssh.ParsePublicKey(blob.Key); err != nil || ssh.Unmarshal(blob.Signature, s.signature) != nil {
		return nil, errBadSeal
	}
	// Only one spelling is accepted, so no byte of the file can change unseen.
	if !bytes.Equal(append(armour(s.key, s.signature), line...), data) {
		return nil, errBadSeal
	}
	if json.Unmarshal(line, &s.statement) != nil || s.Version < 1 || s.Records < 0 || s.Size < s.Records {
		return nil, errBadSeal
	}
	return s, nil
}

// check has a signature checked, and words the verdict for a seal.
func (s *seal) check(check func(ssh.PublicKey, []byte, *ssh.Signature) error) error {
	err := check(s.key, signedData(s.line), s.signature)
	if errors.Is(err, signing.ErrForged) {
		return errForged
	}
	return err
}

func checkVersion(version int) error {
	if version > Version {
		return fault.New("the log has format version %d, and this cordon reads up to %d", version, Version).
			Hint("Use a newer cordon.")
	}
	return nil
}
