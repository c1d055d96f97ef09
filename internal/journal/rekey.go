package journal

import (
	"golang.org/x/crypto/ssh"

	"cordon/internal/signing"
)

// Rekey says that the seal before this record was by another key. The log
// writes it by itself, so that a strong key does not lend its level to what a
// weak one vouched for.
type Rekey struct {
	// Key is the earlier key's fingerprint, Level that of its last seal with no
	// root for an attestation, and Records how many that seal covered.
	Key     string `json:"key"`
	Level   string `json:"level"`
	Records int64  `json:"records"`
}

// Type implements Event.
func (Rekey) Type() string { return "rekey" }

// newKey reports whether the last seal is by another key. The same key counts
// as another once it has moved, as from a file into an agent.
func (l *Log) newKey() bool {
	return !signing.Same(l.sealed.key, l.key.Public) || l.sealed.Level != string(l.key.Level)
}

// noteNewKey comes before each seal.
func (l *Log) noteNewKey() error {
	if !l.newKey() {
		return nil
	}
	if err := l.ensureHeader(); err != nil {
		return err
	}
	old := l.sealed
	level, _ := signing.Trust{}.Believe(old.key, signing.Level(old.Level), old.Attestation)
	return l.write("", Rekey{ssh.FingerprintSHA256(old.key), string(level), old.Records}, true)
}

func (r *Report) addEarlier(e Rekey) {
	const maxEarlier = 100
	if r.Earlier = append(r.Earlier, e); len(r.Earlier) > maxEarlier {
		r.Earlier = r.Earlier[1:]
	}
	if r.weakest == (Rekey{}) || !signing.Level(r.weakest.Level).Below(signing.Level(e.Level)) {
		r.weakest = e
	}
}
